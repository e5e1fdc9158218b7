package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

type runFlags struct {
	request                                 plait.Request
	id, approval, timeout, planFile         string
	interactive, headless, planOnly, detach bool
	offline                                 bool
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run [-a AGENT] INPUT",
		Short: "Run an agent and print its answer",
		Long: `Run an agent and print its answer. An INPUT of - is read from standard input.

Ctrl-C cancels the run. Killing this command does not: the same command with the
same --id, or plait watch, carries the run on.`,
		Example: `  plait run "Which is larger, 2^40 or 10^12?"
  plait run -a support --id ticket-42 "Refund order 7"
  plait run -a research --plan-only "Compare the vendors" > vendors.plan
  plait run -a research --plan vendors.plan "Compare the vendors"`,
		RunE: func(command *cobra.Command, args []string) error {
			if err := a.completeRequest(&f, args); err != nil {
				return err
			}
			return a.run(command.Context(), f)
		},
	}
	flags := command.Flags()
	a.agentFlag(command, &f.request.Agent)
	addContextFlag(command, &f.request.Context)
	flags.StringVar(&f.request.Session, "session", "", "session whose earlier turns the planner sees")
	flags.StringVar((*string)(&f.request.IfBusy), "if-busy", "", "reject (the default), wait or proceed, when the session has an open run")
	_ = command.RegisterFlagCompletionFunc("if-busy", cobra.FixedCompletions([]string{"reject", "wait", "proceed"}, cobra.ShellCompDirectiveNoFileComp))
	flags.StringVar(&f.request.Workspace, "workspace", "", "directory inside the project for file tools and hooks")
	flags.BoolVar(&f.planOnly, "plan-only", false, "print the plan and run nothing")
	flags.StringVar(&f.planFile, "plan", "", "run the plan in this file, with no planner call")
	f.addFlags(command)
	return command
}

// addFlags adds those that a fork takes too.
func (f *runFlags) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.id, "id", "", "request id: a run with the same id is carried on, never repeated")
	flags.StringVar(&f.request.Model, "model", "", "provider/model to use in place of the agent's")
	flags.StringVar(&f.approval, "approval", "", "ask, auto or deny, for tools that are not reads")
	flags.BoolVar(&f.interactive, "interactive", false, "let the run wait for a person (the default on a terminal)")
	flags.BoolVar(&f.headless, "headless", false, "never wait for a person")
	flags.StringVar(&f.timeout, "timeout", "", "deadline of the run, such as 90s or 10m")
	flags.BoolVar(&f.offline, "offline", false, "reject the agent unless every tool has declared that it uses no network")
	flags.BoolVar(&f.request.Simulate, "simulate", false, "make the reads, and list the writes without sending them")
	flags.BoolVar(&f.detach, "detach", false, "print the id and return once the request is accepted")
	_ = command.RegisterFlagCompletionFunc("approval", cobra.FixedCompletions(approvalModes, cobra.ShellCompDirectiveNoFileComp))
}

var approvalModes = []string{"ask", "auto", "deny"}

func (a *app) completeRequest(f *runFlags, args []string) (err error) {
	r := &f.request
	if len(args) == 0 && f.planFile == "" {
		return usagef(`give a question, such as: plait run "What is 17%% of 2,340?"`)
	}
	if r.Input = strings.Join(args, " "); r.Input == "-" {
		if r.Input, err = a.readText("-"); err != nil {
			return err
		}
		r.Input = strings.TrimRight(r.Input, "\r\n")
	}
	if f.planFile != "" {
		if r.Plan, err = a.readText(f.planFile); err != nil {
			return err
		} else if strings.TrimSpace(r.Plan) == "" {
			return spec.Errorf(plait.CodePlanInvalid, "%s is empty; write a plan in it, or leave out --plan", f.planFile)
		}
	}
	if f.planOnly {
		r.Mode = plait.ModePlan
	}
	return a.applyRunFlags(f)
}

func (a *app) applyRunFlags(f *runFlags) (err error) {
	r := &f.request
	if f.interactive && f.headless {
		return usagef("give --interactive or --headless, not both")
	}
	if f.offline {
		r.Controls.Offline = &f.offline
	}
	r.Approval, r.Interactive = plait.Approval(f.approval), f.interactive || !f.headless && a.onTerminal()
	r.Stream = screen.IsTerminal(a.stderr)
	if r.Controls.TimeoutSeconds, err = parseTimeout(f.timeout); err != nil {
		return err
	}
	return spec.CheckRequest(*r)
}

// readText reads a file, or standard input for "-". Text over the limit is cut
// just past it, so that it is refused without being read whole.
func (a *app) readText(path string) (string, error) {
	source := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", usagef("%w", err)
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, plait.MaxTextBytes+8))
	if err != nil {
		return "", usagef("reading %s: %w", path, err)
	}
	if len(data) > plait.MaxTextBytes+len("\uFEFF\r\n") {
		return "", spec.Errorf(plait.CodeInvalidRequest, "%s is over the limit of 1 MiB; put large data in a file that a tool can read", path)
	}
	if !utf8.Valid(data) {
		return "", usagef("%s is not UTF-8 text; save it as UTF-8", path)
	}
	return strings.TrimPrefix(string(data), "\uFEFF"), nil
}

// parseTimeout takes a duration or a number of seconds, and rounds up.
func parseTimeout(flag string) (*int, error) {
	if flag == "" {
		return nil, nil
	}
	if _, err := strconv.ParseFloat(flag, 64); err == nil {
		flag += "s"
	}
	timeout, err := time.ParseDuration(flag)
	if err != nil || timeout < 0 {
		return nil, usagef("--timeout takes a duration such as 90s or 10m")
	}
	return new(int(math.Ceil(timeout.Seconds()))), nil
}

func (a *app) connectToRun(ctx context.Context, f runFlags) error {
	if err := a.connect(ctx, backend.Config{}); err != nil {
		return err
	}
	if f.detach && !a.backend.Standing() {
		return usagef("--detach needs a worker that stays: start `plait dev` or `plait worker` first")
	}
	return nil
}

func (a *app) confirmsInline(f runFlags) bool {
	return a.onTerminal() && !f.headless && a.backend.Embedded() && !a.trust
}

func isUnconfirmed(code plait.Code) bool {
	return code == plait.CodeNotConfirmed || code == plait.CodeEnvironmentChanged
}

func (a *app) run(ctx context.Context, f runFlags) error {
	if err := a.connectToRun(ctx, f); err != nil {
		return err
	}
	// A rejection is final for its id, so a person is asked first where it can be foreseen.
	asks := a.confirmsInline(f)
	if asks && (f.id != "" || !a.backend.Standing()) {
		if err := a.confirmInline(ctx, f.request, f.id != ""); err != nil {
			return err
		}
	}
	result, err := a.launch(ctx, cmp.Or(f.id, starter.NewID()), f)
	if err == nil && f.id == "" && result.FailureCode == plait.CodeInvalidRequest && strings.Contains(result.Message, `"stream"`) {
		f.request.Stream = false // a worker of the first release does not know the field
		result, err = a.launch(ctx, starter.NewID(), f)
	}
	if err == nil && isUnconfirmed(result.FailureCode) && asks && f.id == "" {
		if err := a.confirmInline(ctx, f.request, true); err != nil {
			return err
		}
		result, err = a.launch(ctx, starter.NewID(), f)
	}
	if err != nil {
		return err
	}
	err = a.conclude(result)
	if f.id != "" && result.Status == plait.StatusRejected && result.FailureCode != plait.CodeRequestConflict {
		a.sayf("An id keeps its first answer. Once this is mended, run again with another --id.")
	}
	return err
}

// launch starts a run, or finds it, and unless detached follows it to its end.
func (a *app) launch(ctx context.Context, id string, f runFlags) (plait.Result, error) {
	runs, err := a.clientFor(ctx, id, f.id != "")
	if err != nil {
		return plait.Result{}, err
	}
	return a.launchOn(ctx, runs, id, f)
}

func (a *app) launchOn(ctx context.Context, runs *starter.Client, id string, f runFlags) (plait.Result, error) {
	start := func(ctx context.Context) (plait.Result, error) {
		result, err := runs.Start(ctx, id, f.request)
		if result.FailureCode == plait.CodeRequestConflict && !f.interactive && !f.headless {
			// The same command may have been given with, or without, a terminal.
			f.request.Interactive = !f.request.Interactive
			return runs.Start(ctx, id, f.request)
		}
		return result, err
	}
	if f.detach {
		return start(ctx)
	}
	return a.follow(ctx, following{runs: runs, id: id, start: start, asks: !f.headless})
}

func (a *app) clientFor(ctx context.Context, id string, mayExist bool) (*starter.Client, error) {
	if mayExist {
		if run, err := a.backend.Find(ctx, id); err == nil {
			return run.Follower(ctx)
		} else if !errors.Is(err, starter.ErrNotFound) && len(id) <= 200 {
			return nil, err
		}
	}
	return a.backend.Runner(id)
}
