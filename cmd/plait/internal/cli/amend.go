package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/user"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

// signed sends an answer in the login's name, unless it has another.
func signed(ctx context.Context, runs *starter.Client, id string, signal plait.AnswerSignal) error {
	if login, err := user.Current(); err == nil && signal.By == "" {
		named := signal
		named.By = login.Username
		// A run or a worker of the first release takes no name.
		if err := runs.Answer(ctx, id, named); !errors.Is(err, starter.ErrRefused) || !strings.Contains(err.Error(), `"by"`) {
			return err
		}
	}
	return runs.Answer(ctx, id, signal)
}

// draft is an approval or a review as the person at the terminal has amended it so far.
// Its edits are as an answer gives them, without the bound parameters.
type draft struct {
	ask plait.Ask
	plait.Amendment
}

const reviewHelp = `  y                     send all that is marked + or ~
  n [REASON]            send nothing, and tell the model why
  d STEP…               drop changes, such as d 2 3.1; a loop's own step drops all of it
  e STEP NAME=VALUE     set an argument; NAME= takes it out, and {…} replaces them all
  r [STEP…]             restore changes to what was planned, or all of them`

func (d *draft) show(a *app) {
	whole := plait.Amendment{Drop: d.Drop, Edits: map[string]json.RawMessage{}}
	if d.ask.Kind != plait.AskChanges {
		screen.Edited(a.stderr, d.ask, editor{d.ask.Arguments, d.ask.Bound}.whole(d.Arguments))
		return
	}
	for _, change := range d.ask.Changes {
		if edit := d.Edits[change.Step]; edit != nil {
			whole.Edits[change.Step] = editor{change.Arguments, change.Bound}.whole(edit)
		}
	}
	screen.Review(a.stderr, d.ask, whole)
}

// amendment is nil if nothing was changed.
func (d *draft) amendment() *plait.Amendment {
	if len(d.Arguments)+len(d.Drop)+len(d.Edits) == 0 {
		return nil
	}
	return &d.Amendment
}

// covered finds the changes that a word names: a step, with or without its "task-", or a whole loop.
func (d *draft) covered(word string) ([]plait.Change, error) {
	step := "task-" + strings.TrimPrefix(word, "task-")
	changes := slices.DeleteFunc(slices.Clone(d.ask.Changes), func(c plait.Change) bool { return c.Step != step && !strings.HasPrefix(c.Step, step+".") })
	if len(changes) == 0 {
		return nil, fmt.Errorf("%q is not among the changes; name one such as %s", text.Clip(word, 40), d.ask.Changes[0].Step)
	}
	return changes, nil
}

// mark drops the changes that the words name, or else restores them.
func (d *draft) mark(words string, drop bool) error {
	names, marked := strings.Fields(strings.ReplaceAll(words, ",", " ")), map[string]bool{}
	if len(names) == 0 && drop {
		return fmt.Errorf("say which, as in: d %s", d.ask.Changes[0].Step)
	}
	for _, word := range names {
		changes, err := d.covered(word)
		if err != nil {
			return err
		}
		for _, change := range changes {
			marked[change.Step] = true
		}
	}
	named := func(step string) bool { return marked[step] || len(names) == 0 }
	d.Drop = slices.DeleteFunc(d.Drop, named)
	maps.DeleteFunc(d.Edits, func(step string, _ json.RawMessage) bool { return named(step) })
	for _, change := range d.ask.Changes {
		if drop && marked[change.Step] {
			d.Drop = append(d.Drop, change.Step)
		}
	}
	return nil
}

// edit changes the arguments of the approval, or of the changes that the first word names.
func (d *draft) edit(words string) error {
	if d.ask.Kind != plait.AskChanges {
		arguments, err := editor{d.ask.Arguments, d.ask.Bound}.apply(d.Arguments, words)
		if err == nil {
			d.Arguments = arguments
		}
		return err
	}
	word, rest, _ := strings.Cut(words, " ")
	if word == "" || strings.ContainsAny(word, "={") {
		return fmt.Errorf("say which change first, as in: e %s NAME=VALUE", d.ask.Changes[0].Step)
	}
	changes, err := d.covered(word)
	edits := map[string]json.RawMessage{}
	maps.Copy(edits, d.Edits)
	for i := 0; err == nil && i < len(changes); i++ {
		if step := changes[i].Step; len(changes) == 1 || !slices.Contains(d.Drop, step) {
			edits[step], err = editor{changes[i].Arguments, changes[i].Bound}.apply(edits[step], strings.TrimSpace(rest))
		}
	}
	if err == nil {
		d.Edits, d.Drop = edits, slices.DeleteFunc(d.Drop, func(step string) bool { return edits[step] != nil })
	}
	return err
}
