package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait/internal/serve/embedded"
)

const listenHelp = "serve /healthz and /metrics on this address, such as 127.0.0.1:9090"

func (a *app) devCommand() *cobra.Command {
	how := connection{Options: embedded.Options{Host: true, UI: true}, local: true, loud: true}
	var listen string
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run the embedded Temporal server, its Web UI and a worker",
		Long: `Run the embedded Temporal server, its Web UI and a worker, until Ctrl-C.
Other commands in this directory then use them. They listen on loopback only,
and have no authentication.`,
		Example: "  plait dev\n  plait dev --port 7300 --ui-port 8300",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.work(command.Context(), how, "", listen) },
	}
	command.Flags().IntVar(&how.Port, "port", 7233, "port of the Temporal server")
	command.Flags().IntVar(&how.UIPort, "ui-port", 8233, "port of the Web UI")
	command.Flags().StringVar(&listen, "listen", "", listenHelp)
	return command
}

func (a *app) workerCommand() *cobra.Command {
	var stateDir, listen string
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker for any Temporal server",
		Long: `Run a worker until it is told to stop. Running calls then get 30 seconds.
The server is the one in TEMPORAL_ADDRESS or TEMPORAL_PROFILE, else the embedded one.`,
		Example: "  TEMPORAL_ADDRESS=temporal:7233 plait worker --trust --listen :9090",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if stateDir != "" && !usesCluster() {
				return usagef("--state-dir needs TEMPORAL_ADDRESS or TEMPORAL_PROFILE; the embedded server's workers all use .plait")
			}
			return a.work(command.Context(), connection{loud: true}, stateDir, listen)
		},
	}
	command.Flags().StringVar(&stateDir, "state-dir", "", "state directory, which a task queue's workers share (default .plait in --dir)")
	command.Flags().StringVar(&listen, "listen", "", listenHelp)
	return command
}

// work is a standing worker.
func (a *app) work(ctx context.Context, how connection, stateDir, listen string) error {
	ctx, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	b, err := a.connect(ctx, how)
	if err != nil {
		return err
	}
	b.options.StateDir = stateDir
	if b.link != nil {
		for _, mark := range []string{a.taskQueue, standingMark(a.taskQueue)} {
			release, err := b.link.Serve(mark)
			if err != nil {
				return err
			}
			a.later(release)
		}
	}
	if err := b.monitor(ctx, listen); err != nil {
		return err
	}
	fatal := make(chan error, 1)
	w, err := b.startWorker(a.taskQueue, temporalworker.Options{OnFatalError: func(err error) { fatal <- err }})
	if err != nil {
		return err
	}
	a.later(w.Stop)
	a.sayf("Temporal  %s\nWorker    task queue %s", b.address, a.taskQueue)
	if how.UI {
		a.sayf("Web UI    %s", b.link.UIURL())
	}
	select {
	case err = <-fatal:
	case err = <-b.failed():
	case <-ctx.Done():
		a.sayf("Stopping. Running calls get 30 seconds; signal again to quit now.")
	}
	return err
}

// monitor serves health and metrics. A worker is healthy while it is not
// stopping and can reach Temporal.
func (b *backend) monitor(ctx context.Context, address string) error {
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return usagef("--listen: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	b.options.Metrics = registry
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		asking, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if ctx.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		} else if _, err := b.client.CheckHealth(asking, &client.CheckHealthRequest{}); err != nil {
			http.Error(w, "Temporal is unreachable", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 5 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends only when closed
	b.later(func() { server.Close() })
	b.sayf("Health    http://%s/healthz and /metrics", listener.Addr())
	return nil
}
