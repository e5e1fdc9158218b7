package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/eval"
	"github.com/plait-run/plait/internal/eval/dataset"
	"github.com/plait-run/plait/internal/eval/score"
	"github.com/plait-run/plait/internal/model/provider"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

type evalFlags struct {
	eval.Evaluation
	reading dataset.Options

	timeout         string
	limit           int
	minAccuracy     float64
	skipBad, dryRun bool
}

func (a *app) evalCommand() *cobra.Command {
	f := evalFlags{Evaluation: eval.Evaluation{Rule: score.Default}}
	command := &cobra.Command{
		Use:   "eval DATASET [-a AGENT]",
		Short: "Score an agent on questions with expected answers",
		Long: `Ask an agent each question in a JSON, JSON Lines, CSV or TSV file, and report its
accuracy, latency and cost. Each row has a question and an answer, or a list of
answers of which any counts. A writes column lists the calls that a row must make,
and no others: [{"tool": "refund", "arguments": {"id": 7}}]. Tools are real, so give
--simulate unless the writes are to be sent.

The same command again resumes: it reuses finished runs and carries on open ones,
until the questions, the agent, the model or the timeout change.`,
		Example: `  plait eval questions.csv -a support --limit 10
  plait eval tickets.jsonl -a support --simulate
  plait eval questions.json -a research --match contains --tolerance 1%
  plait eval questions.jsonl -a support --fresh --min-accuracy 90% --json > report.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return a.evaluate(command.Context(), args[0], f) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	a.agentFlag(command, &f.Request.Agent)
	addContextFlag(command, &f.Request.Context)
	flags.StringVar(&f.Request.Model, "model", "", "provider/model to use in place of the agent's")
	flags.BoolVar(&f.Request.Simulate, "simulate", false, "make the reads, and score the writes without sending them")
	flags.StringVar(&f.timeout, "timeout", "", "deadline of each run, such as 90s or 10m")
	flags.IntVar(&f.Concurrency, "concurrency", 4, "runs at once")
	flags.IntVar(&f.limit, "limit", 0, "ask only the first `N` questions")
	flags.Func("match", "`exact` (the default), or contains: the answer has the expected words in it", oneOf(&f.Rule.Match, score.Exact, score.Contains))
	flags.Func("tolerance", "how far a number may be off, as a `share` such as 1% (default 0.1%, and whole numbers equal)", func(s string) (err error) {
		f.Rule.WholeExact = false
		f.Rule.Tolerance, err = score.ParseFraction(s)
		return err
	})
	flags.Func("min-accuracy", "exit 1 below this `share`, such as 0.9 or 90%", func(s string) (err error) {
		f.minAccuracy, err = score.ParseFraction(s)
		return err
	})
	flags.Func("id", "`name` of the evaluation, which begins its run ids (default: a hash)", func(s string) error {
		f.ID = s
		return eval.CheckID(s)
	})
	flags.BoolVar(&f.Fresh, "fresh", false, "start over, and reuse no run")
	flags.BoolVar(&f.RetryFailed, "retry-failed", false, "ask again where an earlier run failed")
	flags.StringVar(&f.reading.Question, "question-column", "", "column or key that holds the question")
	flags.StringVar(&f.reading.Answer, "answer-column", "", "column or key that holds the expected answer")
	flags.StringVar(&f.reading.Writes, "writes-column", "", "column or key that holds the expected writes")
	flags.StringVar(&f.reading.ID, "id-column", "", "column or key that names a row")
	flags.Func("decimal", "`point` or comma: the dataset's decimal mark, where that is in doubt", oneOf(&f.reading.Decimal, dataset.Point, dataset.Comma))
	flags.BoolVar(&f.skipBad, "skip-bad-rows", false, "name the bad rows and go on without them")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the rows as they were read, and run nothing")
	return command
}

func oneOf[T ~string](target *T, a, b T) func(string) error {
	return func(s string) error {
		if *target = T(s); *target != a && *target != b {
			return fmt.Errorf("give %s or %s", a, b)
		}
		return nil
	}
}

func (a *app) evaluate(ctx context.Context, path string, f evalFlags) (err error) {
	if f.Concurrency < 1 || f.Concurrency > plait.MaxConcurrency {
		return usagef("--concurrency must be from 1 to %d", plait.MaxConcurrency)
	} else if f.limit < 0 {
		return usagef("--limit cannot be negative")
	} else if f.Request.Controls.TimeoutSeconds, err = parseTimeout(f.timeout); err != nil {
		return err
	}
	set, err := a.readDataset(path, f)
	if err != nil {
		return err
	}
	f.Rows = set.Rows[:min(cmp.Or(f.limit, len(set.Rows)), len(set.Rows))]
	if f.dryRun {
		return a.show(f.Rows, func() { printRows(a, f.Rows) })
	}
	if err := a.identify(ctx, &f.Evaluation, set.Rows); err != nil {
		return err
	}
	if err := a.vetWrites(ctx, path, &f, set); err != nil {
		return err
	}
	report, err := a.runEvaluation(ctx, f.Evaluation)
	if err != nil {
		return err
	}
	report.Dataset, report.Skipped = path, set.Bad
	if err := a.show(report, func() { report.Print(a.stdout) }); err != nil {
		return err
	}
	for _, advice := range report.Advice() {
		a.sayf("%s", advice)
	}
	if report.Accuracy < f.minAccuracy {
		return fmt.Errorf("the accuracy, %s, is below --min-accuracy %.10g%%", eval.Percent(report.Correct, report.Total), 100*f.minAccuracy)
	}
	return nil
}

func (a *app) readDataset(path string, f evalFlags) (*dataset.Set, error) {
	set, err := dataset.Read(path, f.reading)
	if err != nil {
		return nil, usagef("%w", err)
	}
	for _, note := range set.Notes {
		a.sayf("%s: %s", screen.Quote(path), note)
	}
	return set, a.passOver(set.Bad, len(set.Rows), f.skipBad)
}

// passOver names the bad rows, and fails unless the good ones are to go on without them.
func (a *app) passOver(bad []*dataset.Problem, good int, skip bool) error {
	for _, problem := range bad {
		a.sayf("%v", problem)
	}
	if good == 0 {
		return usagef("no row can be used, so nothing was run")
	} else if len(bad) > 0 && !skip {
		return usagef("%s, so nothing was run; mend the file, or give --skip-bad-rows", outline.Count(len(bad), "bad row"))
	}
	return nil
}

func printRows(a *app, rows []dataset.Row) {
	cells := make([][]string, len(rows))
	for i, row := range rows {
		expected := strings.Join(row.Expected, " | ")
		if row.Writes != nil {
			expected = outline.Join("; ", expected, "writes "+fmt.Sprint(row.Writes))
		}
		cells[i] = []string{strconv.Itoa(row.Line), row.ID, expected, row.Question}
	}
	screen.Table(a.stdout, []string{"LINE", "ID", "EXPECTED", "QUESTION"}, cells)
}

// identify pins the agent as it is now, and names the evaluation after it and all of rows.
func (a *app) identify(ctx context.Context, e *eval.Evaluation, rows []dataset.Row) error {
	e.Request.Agent = cmp.Or(e.Request.Agent, spec.DefaultAgent)
	first := e.Request
	first.Input = rows[0].Question
	if err := spec.CheckRequest(first); err != nil {
		return err
	}
	h, err := a.inspector()
	if err != nil {
		return err
	}
	load := func(name string) (*agentfile.File, error) { return h.Load(name, "") }
	file, err := load(e.Request.Agent)
	switch {
	case err == nil:
	case e.ID != "": // another worker may have the file, or its variables, or the agent in code
		return nil
	case backend.UsesCluster() || a.taskQueue != plait.DefaultTaskQueue:
		return fmt.Errorf("%w\nTo evaluate an agent that only the workers can load, name the evaluation with --id", err)
	default:
		return err
	}
	e.Request.Pins.SpecDigest = file.Digest
	if e.ID == "" {
		setup, err := eval.Setup(load, e.Request, provider.DefaultModel(os.Getenv))
		if err != nil {
			return err
		}
		e.ID = eval.DefaultID(rows, e.Request, setup)
	}
	if a.onTerminal() && !a.trust && !backend.UsesCluster() {
		return a.confirmInline(ctx, e.Request, false)
	}
	return nil
}

// vetWrites counts as bad the rows whose writes no run could make, and warns if the runs can really write.
func (a *app) vetWrites(ctx context.Context, path string, f *evalFlags, set *dataset.Set) error {
	request, names := f.Request, slices.ContainsFunc(f.Rows, func(row dataset.Row) bool { return len(row.Writes) > 0 })
	if request.Simulate && !names {
		return nil
	}
	tools, err := a.toolbox(ctx, request.Agent)
	if err != nil { // the first run says so, unless it is only this machine that cannot load them
		if names {
			a.sayf("warning: the agent's tools cannot be listed here, so the names in the writes were not checked")
		}
		if !request.Simulate {
			a.sayf("warning: any write that the agent allows will really be sent; --simulate sends none")
		}
		return nil
	}
	known := len(set.Bad)
	f.Rows = slices.DeleteFunc(f.Rows, func(row dataset.Row) bool {
		err := tools.Check(row.Writes)
		if err != nil {
			set.Bad = append(set.Bad, &dataset.Problem{File: path, Line: row.Line, Row: row.Number, Message: err.Error()})
		}
		return err != nil
	})
	if err := a.passOver(set.Bad[known:], len(f.Rows), f.skipBad); err != nil {
		return err
	}
	if unattended := tools.Unattended(); len(unattended) > 0 && !request.Simulate {
		a.sayf("warning: these runs can really write, with %s; --simulate sends nothing", text.Line(strings.Join(unattended, ", "), 300))
	}
	return nil
}

func (a *app) toolbox(ctx context.Context, name string) (eval.Toolbox, error) {
	h, err := a.inspector()
	if err != nil {
		return nil, err
	}
	file, err := h.Load(name, "")
	if err != nil {
		return nil, err
	}
	agent, _, err := h.Inspect(ctx, file)
	if err != nil {
		return nil, err
	}
	return eval.ToolboxOf(agent), nil
}

var errTerminated = errors.New("terminated")

func (a *app) runEvaluation(ctx context.Context, e eval.Evaluation) (*eval.Report, error) {
	if err := a.connect(ctx, backend.Config{}); err != nil {
		return nil, err
	}
	ctx, stop := interruptible(ctx, eval.ErrInterrupted, errTerminated)
	defer stop()
	runs := &evalRuns{backend: a.backend, Reader: a.backend.History()}
	var err error
	if runs.Client, err = a.backend.Runner(e.ID); err != nil {
		return nil, err
	}
	a.sayf("Evaluation %s: %s, %d at a time", e.ID, outline.Count(len(e.Rows), "question"), min(e.Concurrency, len(e.Rows)))
	progress := eval.NewProgress(a.stderr, len(e.Rows))
	e.Observe = progress.Add
	report, err := e.Run(ctx, runs)
	done := progress.Stop()
	if err == nil {
		return report, nil
	}
	again := "The same command"
	if e.Fresh {
		again += " without --fresh"
	}
	if blocked, ok := errors.AsType[*eval.Blocked](err); !ok || blocked.Cause.Code != plait.CodeRequestConflict && blocked.Cause.Code != plait.CodeSpecChanged {
		a.sayf("Stopped with %d of %d done. %s resumes.", done, len(e.Rows), again)
	}
	switch {
	case errors.Is(err, eval.ErrInterrupted):
		return nil, &exitError{code: exitCancelled}
	case errors.Is(err, errTerminated):
		return nil, &exitError{code: 128 + int(syscall.SIGTERM)}
	}
	return nil, err
}

// evalRuns also carries on the runs that an earlier command left on another queue.
type evalRuns struct {
	*starter.Client
	history.Reader
	backend *backend.Backend
}

func (r *evalRuns) Adopt(ctx context.Context, id string) error {
	run, err := r.backend.Find(ctx, id)
	if err == nil && run.Open {
		_, err = run.Follower(ctx)
	}
	return err
}
