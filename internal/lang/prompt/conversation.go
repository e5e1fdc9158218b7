package prompt

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/plait-run/plait"
)

// Round is a plan that has run, and what the model said of it.
type Round struct {
	Tasks []Task
	// End is the plan's last line, and Note what came of evaluating it.
	End, Note string
	// NextID numbers the step after End.
	NextID int
	// Replanned means that the model answered the results with Replan(Reason).
	Replanned bool
	Reason    string
}

// Conversation is the prompt of a model that both plans and answers. It begins
// with the whole of the prompt before it, unless results had to be clipped further.
// With last set, it asks for an answer and no more steps.
func (w *Writer) Conversation(story Story, rounds []Round, last bool) (Prompt, error) {
	p := Prompt{System: w.planner}
	var errs []error
	say := func(role, name string, data any) {
		content, err := w.render(name, data)
		p.Messages, errs = append(p.Messages, plait.Message{Role: role, Content: content}), append(errs, err)
	}
	say("user", "planner.turn", story)
	for i, allowance := range allowances(rounds) {
		told := struct {
			Round
			Shown   []Shown
			Omitted int
			Last    bool
		}{Round: rounds[i], Last: last && i == len(rounds)-1}
		whole := len(told.Tasks) * allowance / max(told.size(), 1)
		shown, err := story.show(choose(told.Tasks, min(max(whole, allowance/leastTask, shownItems), shownTasks)), allowance, true)
		if err != nil {
			return p, err
		}
		told.Shown, told.Omitted, told.End = shown, len(told.Tasks)-len(shown), ClipText(told.End, messageBytes)
		say("assistant", "round.steps", told)
		say("user", "round.results", told)
		if told.Replanned {
			say("assistant", "round.replan", told)
			say("user", "round.again", told)
		}
	}
	p.Prefix = len(p.Messages)
	return p, errors.Join(errs...)
}

const (
	// leastTask is the allowance that makes one more of a round's tasks worth showing.
	leastTask = resultBytes / shownTasks
	// leastRound is what an old round keeps, while there are not too many.
	leastRound = 2000
	// frameBytes is about what the prompt puts around a result.
	frameBytes = 40
)

// size is the allowance with which nothing of a round is clipped.
func (r Round) size() (bytes int) {
	for _, task := range r.Tasks {
		bytes += task.size() + len(task.Source) + frameBytes
		if task.Loop != nil {
			bytes += min(len(task.Loop.Failures), shownItems) * leastTask
		}
	}
	return bytes
}

// allowances says how many bytes each round may take. It goes through the run
// from its start, so that the answer changes only at a round that does not fit.
// Then the oldest give way until half of the budget is free for those to come.
func allowances(rounds []Round) []int {
	var allowed []int
	total := 0
	for _, round := range rounds {
		size := round.size()
		if total+size > resultBytes {
			for i, had := range allowed {
				least := min(had, leastRound, resultBytes/4/len(allowed))
				allowed[i] = max(had-max(total+size-resultBytes/2, 0), least)
				total -= had - allowed[i]
			}
			size = min(size, resultBytes-total)
		}
		allowed, total = append(allowed, size), total+size
	}
	return allowed
}

// Call is the start of the task's line: its number and its tool.
func (s Shown) Call() string {
	call, _, _ := strings.Cut(s.Source, "(")
	return strings.Replace(call, ". ", ", ", 1)
}

var ownTag = regexp.MustCompile(`(?i)<(/?)(\s*(?:result|text)\b)`)

// turnMark starts one of a chat template's own tokens. A local server reads them inside
// a message too, where they would end the turn and begin one of the model's.
var turnMark = regexp.MustCompile(`<[|｜][\w▁]+[|｜]?>|<\w+\|>|<(?:start|end)_of_turn>|\[/?INST\]`)

func unmarked(text string) string {
	return turnMark.ReplaceAllStringFunc(text, func(mark string) string { return fmt.Sprintf(`\u%04x`, mark[0]) + mark[1:] })
}

// untagged keeps text from holding a tag of the prompt's. The escapes are
// JSON's, so a model that copies them into an argument sends the original.
func untagged(text string) string {
	return ownTag.ReplaceAllStringFunc(unmarked(text), func(tag string) string {
		if rest, closes := strings.CutPrefix(tag, "</"); closes {
			return `<\/` + rest
		}
		return `\u003c` + tag[1:]
	})
}

// quoted shows a person's or a model's text so that none of its lines can pass for the prompt's own.
func quoted(text string) string {
	if text = untagged(text); strings.ContainsAny(text, "\n\r\v\f\u0085\u2028\u2029") {
		return "<text>" + text + "</text>"
	}
	return text
}
