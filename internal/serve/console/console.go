// Package console is the web pages of the person who approves: what waits, the
// list of runs, each run with its asks and its report, and its fork. It keeps no state, and
// works without its script, which only keeps a page up to date.
package console

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/internal/view/report"
	"github.com/plait-run/plait/starter"
)

const (
	home   = "/console/"
	policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

var (
	//go:embed pages/*.html
	pageFiles embed.FS
	//go:embed static
	static embed.FS

	pages = template.Must(template.New("").Funcs(template.FuncMap{"line": line, "link": RunLink}).ParseFS(pageFiles, "pages/*.html"))
)

// runs is what one caller can do. Each method holds them to their token.
type runs interface {
	Find(ctx context.Context, filter starter.Filter) (starter.Page, error)
	Look(ctx context.Context, id string, detail starter.Detail) (plait.Result, error)
	Answer(ctx context.Context, id string, signal plait.AnswerSignal) error
	Retry(ctx context.Context, id string, signal plait.RetrySignal) error
	PreviewFork(ctx context.Context, request plait.Request) (plait.ForkPreview, error)
	Start(ctx context.Context, id string, request plait.Request) (access.Started, error)
}

type gated struct{ access.Runs }

// Look takes a result with a damaged value too, which is then marked as truncated.
func (g gated) Look(ctx context.Context, id string, detail starter.Detail) (plait.Result, error) {
	reader, err := g.Reader(ctx, id)
	if err != nil {
		return plait.Result{}, err
	}
	result, err := reader.Showing(detail).Status(ctx, id)
	if damage, ok := errors.AsType[*plait.Error](err); ok && damage.Code == plait.CodeStorageFailed && result.Truncated {
		err = nil
	}
	return g.Veil(result), err
}

// New serves the console under /console/, and leads there from the root.
func New(gate *access.Gate) http.Handler {
	return (&console{gate.Tokens, func(caller access.Caller) runs { return gated{gate.For(caller)} }, time.Now}).handler()
}

type console struct {
	tokens *access.Tokens
	runsOf func(access.Caller) runs
	now    func() time.Time
}

func (c *console) handler() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /{$}", http.RedirectHandler(home, http.StatusFound))
	routes.Handle("GET /console/{$}", c.signedIn((*visit).inbox))
	routes.Handle("GET /console/runs", c.signedIn((*visit).list))
	routes.Handle("GET /console/run", c.signedIn((*visit).show))
	routes.Handle("POST /console/run", c.signedIn((*visit).decide))
	routes.Handle("GET /console/fork", c.signedIn((*visit).fork))
	routes.Handle("POST /console/fork", c.signedIn((*visit).fork))
	routes.HandleFunc("POST /console/sign-in", c.signIn)
	routes.HandleFunc("POST /console/sign-out", c.signOut)
	routes.Handle("GET /console/static/{file}", http.StripPrefix(home, http.FileServerFS(static)))
	routes.HandleFunc("GET /console/static/report.css", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/css; charset=utf-8")
		fmt.Fprint(w, report.Stylesheet())
	})
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		c.visit(w, r).trouble(http.StatusNotFound, "There is no such page", "The API is under /v1, and /openapi.json describes it.")
	})
	guarded := http.NewCrossOriginProtection().Handler(routes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

// visit is one request.
type visit struct {
	*console
	w      http.ResponseWriter
	r      *http.Request
	caller access.Caller
	runs   runs
}

func (c *console) visit(w http.ResponseWriter, r *http.Request) *visit {
	return &visit{console: c, w: w, r: r}
}

// frame is what every page has around its own part.
type frame struct {
	Title, Tab string
	// User is the token's name, and Inside says that the visitor may go further.
	User   string
	Inside bool
	// Live is the address from which the script keeps the page up to date, if it can change.
	Live string
	Page any
}

func (v *visit) render(status int, name string, f frame) error {
	var page bytes.Buffer
	f.User, f.Inside = v.caller.Name, v.runs != nil
	if err := pages.ExecuteTemplate(&page, name+".html", f); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = page.WriteTo(v.w) // the visitor may have left
	return nil
}

func (v *visit) trouble(status int, title, advice string) {
	again := ""
	if status >= http.StatusInternalServerError {
		again = v.r.URL.RequestURI()
	}
	if err := v.render(status, "trouble", frame{Title: title, Page: struct{ Advice, Again string }{advice, again}}); err != nil {
		http.Error(v.w, title, status)
	}
}

// fail says what went wrong. Temporal's own errors can name hosts, so they are not shown.
func (v *visit) fail(err error) {
	switch {
	case errors.Is(err, access.ErrForbidden):
		v.trouble(http.StatusForbidden, "Your token may not do this", sentence(err, access.ErrForbidden))
	case errors.Is(err, starter.ErrNotFound):
		v.trouble(http.StatusNotFound, "There is no such run", "Its id may be mistyped, it may have expired, or it may be of an agent that your token does not cover.")
	case errors.Is(err, errUnconfirmed):
		v.trouble(http.StatusServiceUnavailable, "The run has not confirmed your decision", "It may still take effect. Look at the run again before you decide anew.")
	case errors.Is(err, starter.ErrNoWorker):
		v.trouble(http.StatusServiceUnavailable, "No worker answered", "The run is safe, but it needs a worker to show it. Start one with plait dev or plait worker.")
	default:
		v.trouble(http.StatusServiceUnavailable, "The runs cannot be read just now", "Temporal may be unreachable. plait list, run beside the server, says why.")
	}
}

// line is a short text from outside. The templates escape markup; this spells out what would reorder text.
func line(s any) string { return text.Line(fmt.Sprint(s), 600) }

// RunLink is the path of a run's page.
func RunLink(id string) string { return home + "run?id=" + url.QueryEscape(id) }
