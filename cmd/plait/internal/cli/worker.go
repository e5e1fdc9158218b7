package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/view/screen"
)

const listenHelp = "serve /healthz and /metrics on this address, such as 127.0.0.1:9090"

func (a *app) devCommand() *cobra.Command {
	config := backend.Config{Hosting: backend.Hosting{Host: true, UI: true}, Local: true}
	var listen string
	var httpPort int
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run the embedded Temporal server, its Web UI, a worker and the console",
		Long: `Run the embedded Temporal server, its Web UI, a worker, and the HTTP API with its
console, until Ctrl-C. Other commands in this directory then use them. They listen
on loopback only, and have no authentication.`,
		Example: "  plait dev\n  plait dev --port 7300 --ui-port 8300",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.work(command.Context(), config, listen, func() (net.Listener, error) {
				return devListener(httpPort, command.Flags().Changed("http-port"))
			})
		},
	}
	command.Flags().IntVar(&config.Hosting.Port, "port", 7233, "port of the Temporal server")
	command.Flags().IntVar(&config.Hosting.UIPort, "ui-port", 8233, "port of the Web UI")
	command.Flags().IntVar(&httpPort, "http-port", 8575, "port of the HTTP API and the console; the default gives way to a free one")
	command.Flags().StringVar(&listen, "listen", "", listenHelp)
	return command
}

func (a *app) workerCommand() *cobra.Command {
	var stateDir, listen string
	var tuning tuning
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker for any Temporal server",
		Long: `Run a worker until it is told to stop. Running calls then get 30 seconds.
The server is the one in TEMPORAL_ADDRESS or TEMPORAL_PROFILE, else the embedded one.`,
		Example: "  TEMPORAL_ADDRESS=temporal:7233 plait worker --trust --listen :9090",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if stateDir != "" && !backend.UsesCluster() {
				return usagef("--state-dir needs TEMPORAL_ADDRESS or TEMPORAL_PROFILE; the embedded server's workers all use .plait")
			}
			config := backend.Config{StateDir: stateDir}
			if err := tuning.apply(&config); err != nil {
				return err
			}
			return a.work(command.Context(), config, listen, nil)
		},
	}
	tuning.addFlags(command)
	command.Flags().StringVar(&stateDir, "state-dir", "", "state directory, which a task queue's workers share unless they have a --store (default .plait in --dir)")
	command.Flags().StringVar(&listen, "listen", "", listenHelp)
	return command
}

// work is a standing worker. With listenHTTP it serves the HTTP API too, on a port that
// it takes after all others.
func (a *app) work(ctx context.Context, config backend.Config, listen string, listenHTTP func() (net.Listener, error)) error {
	working, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	registry := prometheus.NewRegistry()
	if config.Console = backend.Console(a.stderr); listen != "" {
		config.Metrics = registry
	}
	if err := a.dial(working, config); err != nil {
		return err
	}
	if err := a.monitor(working, listen, registry); err != nil {
		return err
	}
	if err := a.backend.Stand(); err != nil {
		return err
	}
	a.sayf("Temporal  %s\nWorker    task queue %s", a.backend.Address, a.taskQueue)
	if name := a.storeName(); name != "" {
		a.sayf("Store     %s", name)
	}
	if v := config.Deployment.Version; v.BuildID != "" {
		a.sayf("Version   it gets new runs after: temporal worker deployment set-current-version --deployment-name %s --build-id %s", screen.Quote(v.DeploymentName), screen.Quote(v.BuildID))
	}
	if listenHTTP != nil {
		listener, err := listenHTTP()
		if err != nil {
			return err
		}
		a.sayHTTP(listener)
		var serving sync.WaitGroup
		defer serving.Wait()
		serving.Go(func() {
			if err := a.answerHTTP(working, listener, a.backend.Client(), nil); err != nil {
				a.fail(err)
			}
		})
	}
	if config.Hosting.UI {
		a.sayf("Web UI    %s", a.backend.UIURL())
	}
	if <-working.Done(); ctx.Err() == nil {
		a.sayf("Stopping. Running calls get 30 seconds; signal again to quit now.")
	}
	return ctx.Err()
}

// monitor serves health and metrics. A worker is healthy while it is not
// stopping and can reach Temporal.
func (a *app) monitor(ctx context.Context, address string, registry *prometheus.Registry) error {
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return usagef("--listen: %w", err)
	}
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		asking, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if ctx.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		} else if a.backend.Ping(asking) != nil {
			http.Error(w, "Temporal is unreachable", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 5 * time.Second}
	go server.Serve(listener)                                          //nolint:errcheck // it ends only when closed
	a.closers = slices.Insert(a.closers, 0, func() { server.Close() }) // it answers until the worker has stopped
	a.sayf("Health    http://%s/healthz and /metrics", listener.Addr())
	return nil
}
