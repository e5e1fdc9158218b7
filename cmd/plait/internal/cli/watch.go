package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "watch ID",
		Short: "Follow a run to its end, and carry it on if its command is gone",
		Long: `Follow a run to its end and print its answer. On a terminal, its questions and
approvals are asked inline. Ctrl-C stops watching and leaves the run open.`,
		Example: "  plait watch ticket-42",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			run, err := a.find(ctx, args[0])
			if err != nil {
				return err
			}
			runs, err := run.Follower(ctx)
			if err != nil {
				return err
			}
			result, err := a.follow(ctx, following{runs: runs, id: args[0], asks: true})
			if err != nil {
				return err
			}
			return a.conclude(result)
		},
	}
}

// following is a run to follow.
type following struct {
	runs *starter.Client
	id   string
	// start is set when the run is this command's own, which Ctrl-C cancels.
	start func(context.Context) (plait.Result, error)
	asks  bool
	// answers, if set, is sent the answer so far whenever it changes.
	answers chan string
}

type outcome struct {
	result plait.Result
	err    error
}

// watch starts the run if it is ours, and reports on it until it ends.
func (f following) watch(ctx context.Context, interval time.Duration, update func(plait.Result)) outcome {
	if f.start != nil {
		if result, err := f.start(ctx); err != nil || result.Status.Done() {
			return outcome{result, err}
		}
	}
	if f.answers != nil {
		go f.listen(ctx)
	}
	result, err := f.runs.Watch(ctx, f.id, starter.WatchOptions{Interval: interval}, update)
	return outcome{result, err}
}

// listen follows the answer. An error only ends the preview, as the result has all of it.
func (f following) listen(ctx context.Context) {
	answer := ""
	for event := range f.runs.Showing(starter.Detail{}).Events(ctx, f.id, 0) {
		switch event.Type {
		case starter.EventAnswerDelta:
			answer += event.Text
		case starter.EventAnswerReset:
			answer = ""
		default:
			continue
		}
		select {
		case f.answers <- answer:
		case <-ctx.Done():
		}
	}
}

// follow shows a run's progress, asks its questions and obeys signals, until it ends.
func (a *app) follow(ctx context.Context, f following) (plait.Result, error) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f.runs = a.showing(f.runs, starter.Detail{Answer: starter.All, Steps: screen.StatusDetail.Steps})
	interval := time.Second
	if screen.IsTerminal(a.stderr) {
		interval, f.answers = 150*time.Millisecond, make(chan string)
	}
	updates, ended := make(chan plait.Result, 1), make(chan outcome, 1)
	go func() {
		ended <- f.watch(ctx, interval, func(result plait.Result) {
			select {
			case updates <- result:
			default: // the next one is newer
			}
		})
	}()

	progress := screen.NewProgress(a.stderr)
	talk := &dialogue{app: a, following: f, progress: progress, enabled: f.asks && a.onTerminal(), settled: map[string]bool{}}
	var shown *plait.Result
	for cancelled := false; ; {
		select {
		case result := <-updates:
			if shown = nil; !talk.update(ctx, result) {
				shown = &result
				progress.Update(result)
			}
		case answer := <-f.answers:
			if progress.Say(answer); shown != nil {
				progress.Update(*shown)
			}
		case line, ok := <-talk.replies():
			talk.reply(ctx, line, ok)
		case end := <-ended:
			talk.drop("")
			if end.err == nil && end.result.Status != plait.StatusRejected {
				progress.Finish(end.result)
			} else {
				progress.Clear()
			}
			return end.result, end.err
		case received := <-signals:
			talk.drop("")
			progress.Clear()
			if received != os.Interrupt || f.start == nil || cancelled {
				return plait.Result{}, a.leave(f.id, received)
			}
			cancelled, talk.enabled = true, false
			a.sayf("\nCancelling. Press Ctrl-C again to leave without waiting.")
			go a.cancelOwn(ctx, f)
		}
	}
}

// cancelOwn keeps trying, as Ctrl-C may come before the run exists.
func (a *app) cancelOwn(ctx context.Context, f following) {
	for errors.Is(f.runs.Cancel(ctx, f.id, plait.CancelSignal{Reason: "interrupted"}), starter.ErrNotFound) {
		time.Sleep(50 * time.Millisecond)
	}
}

func (a *app) leave(id string, received os.Signal) error {
	a.sayf("\nThe run is still open. `plait watch %s` carries it on.", screen.Quote(id))
	if received == os.Interrupt {
		return &exitError{code: exitCancelled}
	}
	return &exitError{code: 128 + int(syscall.SIGTERM)}
}

// conclude prints a run's result and returns its exit.
func (a *app) conclude(result plait.Result) error {
	screen.Simulation(a.stderr, result)
	if result.FailureCode != "" {
		a.sayf("plait: %s: %s", result.FailureCode, text.Safe(result.Message))
		if hash := lastEnvelope(result); hash != "" && a.backend != nil { // a replay has no worker
			a.sayf("Provider error %.12s: %s.", hash, a.logHint())
		}
	}
	var err error
	switch {
	case a.json:
		err = a.printJSON(result)
	case result.Status == plait.StatusRunning:
		err = a.print(result.RequestID)
	case result.Termination == plait.TerminationPlannerComplete:
		err = a.print(strings.TrimSuffix(result.Plan, "\n"))
	case result.Status == plait.StatusOK:
		err = a.print(result.FinalAnswer)
	}
	if err != nil {
		return fmt.Errorf("printing the result: %w", err)
	}
	return exitFor(result)
}

// lastEnvelope is the hash of the provider error that a run failed on, if any.
func lastEnvelope(result plait.Result) string {
	for _, call := range slices.Backward(result.Calls) {
		if n := len(call.Attempts); n > 0 && call.Attempts[n-1].Failure != nil {
			return call.Attempts[n-1].Failure.EnvelopeSHA256
		}
	}
	return ""
}
