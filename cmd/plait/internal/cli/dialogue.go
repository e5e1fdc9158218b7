package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

func (a *app) onTerminal() bool { return screen.IsTerminal(a.stdin) && screen.IsTerminal(a.stderr) }

// typed returns the lines that the person types from now on. What was typed
// ahead is discarded, so that it cannot approve something unseen.
func (a *app) typed() <-chan string {
	if a.lines == nil {
		lines := make(chan string)
		a.lines = lines
		go func() {
			defer close(lines)
			scanner := bufio.NewScanner(a.stdin)
			scanner.Buffer(nil, plait.MaxTextBytes)
			for scanner.Scan() {
				lines <- scanner.Text()
			}
		}()
	}
	for {
		select {
		case _, open := <-a.lines:
			if open {
				continue
			}
		case <-time.After(30 * time.Millisecond):
		}
		return a.lines
	}
}

// agrees asks a yes-or-no question on the terminal. The default is no.
func (a *app) agrees(question string) bool {
	lines := a.typed()
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	reply := strings.ToLower(strings.TrimSpace(<-lines))
	return reply == "y" || reply == "yes"
}

// dialogue asks a run's open asks inline, one at a time. The run goes on
// meanwhile, and anyone else may settle an ask first.
type dialogue struct {
	*app
	following
	progress screen.Progress
	enabled  bool

	// open is the ask on screen, or all the approvals of one loop.
	open []plait.Ask
	// settled holds the asks answered here, which a stale update may still show.
	settled map[string]bool
	// each is the loop that the person chose to go through one by one.
	each string
	// draft is the ask on screen, as the person has amended it.
	draft draft
}

// askKey changes when an ask becomes Always, as an "all" may have missed it.
func askKey(ask plait.Ask) string { return fmt.Sprintln(ask.Step, ask.AskID, ask.Always) }

// loopOf is the step of the loop that an ask belongs to, or "".
func loopOf(ask plait.Ask) string {
	if dot := strings.LastIndex(ask.Step, "."); ask.Kind == plait.AskApproval && dot > strings.LastIndex(ask.Step, "/") {
		return ask.Step[:dot]
	}
	return ""
}

// update reports whether a question is on screen.
func (d *dialogue) update(ctx context.Context, result plait.Result) bool {
	if len(d.open) > 0 {
		same := func(ask plait.Ask) bool { return ask.Step == d.open[0].Step && ask.AskID == d.open[0].AskID }
		if result.Truncated || slices.ContainsFunc(result.Waiting, same) {
			return true
		}
		d.drop("That was settled elsewhere.")
	}
	if !d.enabled || len(d.unsettled(result)) == 0 {
		return false
	}
	if result.Truncated { // a person must see all of what they approve
		var err error
		if result, err = d.runs.Showing(starter.Detail{Asks: starter.All}).Status(ctx, d.id); err != nil {
			if damage, ok := errors.AsType[*plait.Error](err); ok {
				d.enabled = false
				d.progress.Clear()
				d.sayf("What the run asks cannot be shown: %s\n`plait status %s` says how to settle it.", text.Safe(damage.Message), screen.Quote(d.id))
			}
			return false
		}
	}
	asks := d.unsettled(result)
	if len(asks) == 0 {
		return false
	}
	d.progress.Clear()
	d.typed()
	d.open, d.draft = asks[:1], draft{ask: asks[0]}
	if loop := loopOf(asks[0]); loop != "" && loop != d.each {
		d.open = slices.DeleteFunc(asks, func(ask plait.Ask) bool { return loopOf(ask) != loop })
	}
	if len(d.open) > 1 {
		screen.Asks(d.stderr, d.open)
	} else if d.open[0].Kind == plait.AskChanges {
		d.draft.show(d.app)
	} else {
		screen.Ask(d.stderr, d.open[0])
	}
	d.prompt()
	return true
}

func (d *dialogue) unsettled(result plait.Result) []plait.Ask {
	return slices.DeleteFunc(slices.Clone(result.Waiting), func(ask plait.Ask) bool { return d.settled[askKey(ask)] })
}

func (d *dialogue) prompt() {
	switch ask := d.open[0]; {
	case len(d.open) > 1:
		fmt.Fprintf(d.stderr, "Approve all %d? [y]es, [n]o REASON, [e]ach in turn: ", len(d.open))
	case ask.Kind == plait.AskApproval && ask.Always: // "all" would not spare the person the next such call
		fmt.Fprint(d.stderr, "Approve? [y]es, [n]o REASON, [e]dit NAME=VALUE: ")
	case ask.Kind == plait.AskApproval:
		fmt.Fprint(d.stderr, "Approve? [y]es, [n]o REASON, [e]dit NAME=VALUE, [a]ll for the rest of this run: ")
	case ask.Kind == plait.AskChanges:
		fmt.Fprint(d.stderr, "Approve? [y]es, [n]o REASON, [d]rop STEP, [e]dit STEP NAME=VALUE, [?]: ")
	case ask.Kind == plait.AskRetry:
		fmt.Fprint(d.stderr, "[r]etry, [s]kip this step, [c]ancel the run: ")
	default:
		fmt.Fprint(d.stderr, "> ")
	}
}

// replies is nil, and so never ready, unless a question is on screen.
func (d *dialogue) replies() <-chan string {
	if len(d.open) == 0 {
		return nil
	}
	return d.lines
}

func (d *dialogue) drop(why string) {
	if len(d.open) > 0 {
		d.open = nil
		d.sayf("\n%s", why)
	}
}

var errUnclear = errors.New("that is not one of the options")

func (d *dialogue) reply(ctx context.Context, line string, ok bool) {
	if !ok {
		d.enabled = false
		d.drop("No more input. Settle this from another terminal; `plait status " + screen.Quote(d.id) + "` says how.")
		return
	}
	amended, err := d.amend(strings.TrimSpace(line))
	if !amended {
		err = d.send(ctx, strings.TrimSpace(line))
	}
	if err != nil {
		d.sayf("%s", text.Safe(err.Error()))
	} else if amended {
		d.draft.show(d.app)
	}
	if err != nil || amended {
		d.prompt()
		return
	}
	for _, ask := range d.open {
		d.settled[askKey(ask)] = true
	}
	d.open = nil
}

func abbreviates(word, option string) bool {
	return word != "" && strings.HasPrefix(option, strings.ToLower(word))
}

// amend takes a line that changes the draft and sends nothing, and reports whether it was one.
func (d *dialogue) amend(line string) (bool, error) {
	word, rest, _ := strings.Cut(line, " ")
	switch kind := d.open[0].Kind; {
	case len(d.open) > 1 || kind != plait.AskApproval && kind != plait.AskChanges:
	case abbreviates(word, "edit"):
		return true, d.draft.edit(strings.TrimSpace(rest))
	case kind != plait.AskChanges:
	case abbreviates(word, "drop") || abbreviates(word, "restore"):
		return true, d.draft.mark(rest, abbreviates(word, "drop"))
	case word == "?" || abbreviates(word, "help"):
		return true, errors.New(reviewHelp)
	}
	return false, nil
}

func (d *dialogue) send(ctx context.Context, line string) error {
	ask := d.open[0]
	chose := func(option string) bool { return abbreviates(line, option) }
	// Only a no takes more words: "yes, but only half" must not pass for a yes.
	word, reason, _ := strings.Cut(line, " ")
	denied := abbreviates(strings.TrimRight(word, ",:"), "no")
	answer := plait.AnswerSignal{Step: ask.Step, AskID: ask.AskID}
	switch {
	case ask.Kind == plait.AskQuestion && line != "":
		if n, err := strconv.Atoi(line); err == nil && n >= 1 && n <= len(ask.Choices) && !slices.Contains(ask.Choices, line) {
			line = ask.Choices[n-1]
		}
		answer.Answer = &line
		return signed(ctx, d.runs, d.id, answer)
	case ask.Kind == plait.AskRetry && (chose("retry") || chose("skip")):
		return d.runs.Retry(ctx, d.id, plait.RetrySignal{Step: ask.Step, ExpectedFailedAttempt: ask.FailedAttempt, Skip: chose("skip")})
	case ask.Kind == plait.AskRetry && chose("cancel"):
		return d.runs.Cancel(ctx, d.id, plait.CancelSignal{Reason: "given up at " + ask.Step})
	case ask.Kind != plait.AskApproval && ask.Kind != plait.AskChanges:
		return errUnclear
	case chose("yes") || denied || len(d.open) > 1 && chose("all"):
		if answer.Approve, answer.Reason = new(!denied), strings.TrimSpace(reason); len(d.open) > 1 {
			answer.Step, answer.AskID = loopOf(ask), ""
		} else if !denied {
			answer.Amendment = d.draft.amendment()
		}
		return signed(ctx, d.runs, d.id, answer)
	case chose("all") && d.draft.amendment() != nil: // the mode would approve the call as it was planned
		return errors.New("approve the edit with y first")
	case chose("all") && ask.Kind == plait.AskApproval:
		if err := d.runs.SetApproval(ctx, d.id, plait.ApprovalSignal{Mode: plait.ApprovalAuto}); err != nil || !ask.Always {
			return err
		}
		answer.Approve = new(true)
		return signed(ctx, d.runs, d.id, answer)
	case len(d.open) > 1 && chose("each"):
		d.each, d.open = loopOf(ask), nil
		return nil
	default:
		return errUnclear
	}
}
