package embedded

import (
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/csrf"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"
)

// startUI serves Temporal's Web UI. It mounts ui-server's routes itself,
// because that package's own server exits the process when its port is busy.
func startUI(port int, temporalAddress string, logTo io.Writer) (*http.Server, error) {
	listener, err := listen(port, "--ui-port")
	if err != nil {
		return nil, err
	}
	handler, err := uiHandler(temporalAddress, logTo)
	if err != nil {
		listener.Close()
		return nil, fmt.Errorf("start the Web UI: %w", err)
	}
	server := &http.Server{
		Addr:              listener.Addr().String(),
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          log.New(logTo, "", log.LstdFlags),
	}
	go func() { _ = server.Serve(listener) }() // it returns when the server is closed
	return server, nil
}

func uiHandler(temporalAddress string, logTo io.Writer) (http.Handler, error) {
	settings, err := config.NewConfigProviderWithRefresh(&config.Config{
		TemporalGRPCAddress:  temporalAddress,
		EnableUI:             true,
		DefaultNamespace:     namespace,
		CORS:                 config.CORS{CookieInsecure: true},
		DisableNewsFetch:     true,
		NotifyOnNewVersion:   false,
		BatchActionsDisabled: true, // they need Temporal's worker service
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err == nil {
		assets, err = fs.Sub(assets, "local")
	}
	if err != nil {
		return nil, err
	}
	e := echo.New()
	e.Logger.SetOutput(logTo)
	e.Use(localOnly, middleware.Recover(), middleware.Secure(),
		csrf.EnsureTokenCookie(false), middleware.CSRFWithConfig(csrf.MiddlewareConfig(settings, false)))
	route.SetHealthRoute(e)
	route.SetRenderRoute(e, "/")
	if err := route.SetAPIRoutes(e, settings, nil); err != nil {
		return nil, err
	}
	return e, route.SetUIRoutes(e, "", assets, settings)
}

// localOnly keeps out a web page that points its own name at loopback: the UI
// has no login, and it can start and approve runs.
func localOnly(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		switch (&url.URL{Host: c.Request().Host}).Hostname() {
		case loopback, "localhost", "::1":
			return next(c)
		}
		return c.String(http.StatusForbidden, "Open the Web UI at 127.0.0.1 or localhost.\n")
	}
}
