// Package cli is the commands of plait. They parse flags and print.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/starter"
)

// The exit codes.
const (
	exitFailed    = 1
	exitUsage     = 2
	exitCancelled = 130
)

// Main runs the command line of this process, and returns its exit code.
func Main(join backend.Join) int {
	// Left alone, the SDK would hash the whole executable, which takes 300 ms.
	temporalworker.SetBinaryChecksum("plait " + version())
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, join: join}
	return a.execute(context.Background(), os.Args[1:])
}

// exitError ends the program with a code. Without a cause, all has been said.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

func usagef(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

func (a *app) execute(ctx context.Context, args []string) int {
	ctx, a.fail = context.WithCancelCause(ctx)
	defer a.fail(nil)
	defer a.close() // last, as stopping a worker can take 30 seconds
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	err = cmp.Or(context.Cause(ctx), err)
	exit, explicit := errors.AsType[*exitError](err)
	if explicit && exit.cause == nil {
		return exit.code
	}
	a.sayf("plait: %s", text.Safe(err.Error()))
	refusal, refused := errors.AsType[*plait.Error](err)
	if refused && a.json {
		_ = a.printJSON(protocol.Rejected("", refusal)) // the cause is on stderr already
	}
	switch {
	case explicit:
		return exit.code
	case !a.parsed:
		a.sayf("Run `%s --help` for usage.", command.CommandPath())
		return exitUsage
	case refused || errors.Is(err, starter.ErrNotFound) || errors.Is(err, starter.ErrRefused) || errors.Is(err, backend.ErrUnusable) || errors.As(err, new(home.Refusal)):
		return exitUsage
	default:
		return exitFailed
	}
}

// exitFor is the exit that a finished run calls for, or nil.
func exitFor(result plait.Result) error {
	switch {
	case result.FailureCode == plait.CodeCancelled:
		return &exitError{code: exitCancelled}
	case result.Status == plait.StatusRejected:
		return &exitError{code: exitUsage}
	case result.Status == plait.StatusError:
		return &exitError{code: exitFailed}
	default:
		return nil
	}
}
