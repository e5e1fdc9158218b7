package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plait-run/plait"
)

// Reply is what a model said. One of its fields is set.
type Reply struct {
	Plan    *Plan
	Verdict *Verdict
}

const mixedReply = "the reply has both calls and an action; write only steps, and wait for their results, or only Action: Finish(the answer)"

// acting is an action that a reply has begun, outside its reasoning and its steps.
type acting struct {
	// line is where its line starts.
	line, at int
	// mention marks one that opens and closes within a line of prose, which may only talk of it.
	mention bool
	// steps counts those before it, and late says that something before it was meant as a call.
	steps int
	late  bool
	// afterEnd says that the plan had its last line already.
	afterEnd bool
}

// danglingLabel is "Action:" with its verb on a later line.
var danglingLabel = regexp.MustCompile("(?i)\\baction[ \t*_`]*:[\\s*_`]*$")

// watchForAction looks at src[s.at:end], which is outside any step. An answer
// may hold what looks like steps, so none is streamed after an action.
func (s *Stream) watchForAction(h head, src string, end int) {
	d, line := s.draft, s.at
	if !s.env.Answers || h.numbered && s.env.isStep(h) || d.action != nil && !d.action.mention {
		return
	}
	if from := max(line-40, 0); !h.numbered && h.opens() {
		if label := danglingLabel.FindStringIndex(src[from:line]); label != nil {
			line = from + label[0]
		}
	}
	a, found := findAction(src[line:end])
	if !found {
		return
	}
	at := line + int(a.at)
	mention := isWordy(src[line:at]) && unclosed(src[at:end]) == 0
	if d.action == nil || !mention {
		d.action, s.held = &acting{line, at, mention, len(d.steps), d.calls(), d.ended}, true
	}
}

// insideAction reports whether the end of src lies between an action's parentheses.
func (d *draft) insideAction(src string) bool {
	return d.action != nil && unclosed(src[d.action.at:]) > 0
}

// calls reports whether anything so far was meant as a call.
func (d *draft) calls() bool { return len(d.steps)+len(d.flaws) > 0 }

// Reply is [Stream.Close] where [Env.Answers] may be set. It refuses a reply that
// would only have the same model asked the same again. In the last round it must finish.
func (s *Stream) Reply(role plait.Role, last bool) (Reply, *Defect) {
	reply, defect := s.reply(last)
	switch {
	case defect != nil:
		return Reply{}, defect
	case role == plait.RolePlanner && reply.Verdict != nil && reply.Verdict.Replan:
		return Reply{}, newDefect(plait.CodePlanInvalid, "", flaw{nowhere, noStep, "write the steps themselves, and not Replan"})
	case role == plait.RoleJoiner && reply.Plan != nil && len(reply.Plan.Steps) == 0 && !reply.Plan.End.Finish:
		return Reply{}, newDefect(plait.CodeOutputInvalid, "", flaw{nowhere, noAction, "with nothing more to call, write Action: Finish(the answer)"})
	}
	return reply, nil
}

// reply never takes a reply with calls as an answer, nor what an answer holds as a call.
func (s *Stream) reply(last bool) (Reply, *Defect) {
	whole, defect := s.Close()
	text, a := s.lines.String(), s.draft.action
	s.restart = s.restart || s.held
	switch {
	case a == nil && (!s.env.Answers || s.draft.hasWritten() || !acts(withoutReasoning(text))):
	case a != nil && defect == nil && a.mention && len(whole.Steps) > a.steps && unclosed(text[a.at:]) == 0:
	case a == nil || !a.late:
		return s.env.verdict(text, last)
	case defect == nil && len(whole.Steps) == a.steps && s.draft.standsBy(whole):
	default:
		// The answer came too soon. Reads can run without it, but a write may not have been meant.
		whole, defect = Parse(text[:a.line], s.env)
		if defect == nil && (slices.ContainsFunc(whole.Steps, s.env.writes) || s.env.hasCalls(text[a.at:])) {
			defect = newDefect(plait.CodePlanInvalid, text, flaw{pos(a.at), badAction, mixedReply})
		}
	}
	switch {
	case last && s.draft.hasWritten():
		return Reply{}, newDefect(plait.CodeReplanLimitExceeded, text, flaw{nowhere, noReplanLeft, noRoundLeft})
	case last && defect != nil:
		return s.env.verdict(text, last)
	case defect != nil:
		return Reply{}, defect
	}
	return Reply{Plan: &whole}, nil
}

// standsBy reports whether a plan is what the model meant, though an action follows its steps.
func (d *draft) standsBy(whole Plan) bool {
	switch {
	case !d.ended || d.discussed:
		return false
	case d.action.afterEnd || d.action.mention:
		return true
	}
	// The action is a direct finish. Unless it takes a result, it is a guess at one.
	return len(whole.End.Uses)+len(whole.End.Watches) > 0
}

var answerReference = regexp.MustCompile(`\$\{(?:\$|(?:\w+\()+\$)?(\d+)[^{}\n]*\}|\$(\d+)(?:\.[a-z_]|\[)|^\$(\d+)$`)

// Unfilled finds fault with an answer that seems to refer to a step, since a person would read the reference.
// So it does with one that is a call, which the model may think that it has made.
func (e Env) Unfilled(answer string) *Defect {
	if h := readHead(answer, 0); h.opens() && e.isTool(h.name) && strings.HasSuffix(answer, ")") {
		return newDefect(plait.CodeOutputInvalid, "", flaw{nowhere, strayCall,
			"a call does not run inside Action: Finish(...); write it as a numbered step. If it is the answer itself, give the same answer again"})
	}
	for _, match := range answerReference.FindAllStringSubmatch(answer, -1) {
		if slices.Contains(e.Earlier, parseID(match[1]+match[2]+match[3])) {
			return newDefect(plait.CodeOutputInvalid, "", flaw{nowhere, malformedRef,
				"a reference such as " + quote(match[0]) + " is not filled in inside Action: Finish(...); write the value itself. If it is no reference, give the same answer again"})
		}
	}
	return nil
}

// hasWritten reports whether the draft has a step or a call, sound or not.
func (d *draft) hasWritten() bool { return len(d.ids) > 0 || d.native }

// escapedPrice follows the prompt's rule for a step's strings, in an answer that is no string.
var escapedPrice = regexp.MustCompile(`(^|[^\\])\\(\$\d)`)

func (e Env) verdict(text string, last bool) (Reply, *Defect) {
	verdict, note, defect := readVerdict(text, last)
	if defect == nil && e.hasCalls(note) {
		defect = newDefect(plait.CodeOutputInvalid, text, flaw{nowhere, badAction, mixedReply})
	}
	if defect != nil {
		return Reply{}, defect
	}
	if verdict.Literal == "" {
		verdict.Text = escapedPrice.ReplaceAllString(verdict.Text, "$1$2")
	}
	return Reply{Verdict: &verdict}, nil
}

func (e Env) writes(step Step) bool { return !e.Tools[step.Tool].Read }

// hasCalls reports whether the lines after the first hold anything meant as a call.
func (e Env) hasCalls(text string) bool {
	_, rest, _ := strings.Cut(text, "\n")
	e.Answers = false
	s := NewStream(e)
	s.Write(rest + "\n")
	return s.draft.calls() || s.step != nil
}
