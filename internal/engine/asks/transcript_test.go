package asks_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/sys/transcript"
)

func TestTranscripts(t *testing.T) {
	transcript.Play(t, func() func(transcript.Event) {
		return (&player{desk: new(asks.Desk), cases: map[string]*asks.Case{}}).play
	})
}

type player struct {
	transcript.Event
	desk     *asks.Desk
	run      protocol.Admission
	admitted bool
	steps    []string
	cases    map[string]*asks.Case
}

func (p *player) play(e transcript.Event) {
	p.Event = e
	p.desk.OnAsk = func(ask protocol.Question, open bool) {
		e.Say("%s %s: %s %s", map[bool]string{true: "opened", false: "closed"}[open], ask.AskID, ask.Step, ask.Kind)
	}
	if err := p.apply(append(e.Args, "")[0]); err != nil {
		e.Say("refused: %v", err)
	}
}

func (p *player) apply(step string) error {
	switch d := p.desk; p.Verb {
	case "recorded": // step kind [no] [answer=]
		p.run.Script = append(p.run.Script, plait.Decision{Step: step, Kind: plait.AskKind(p.Args[1]), Proceed: !p.Has("no"), Answer: p.Option("answer")})
	case "admit":
		p.run.Interactive, p.run.Denied, p.run.Approval, p.admitted = !p.Has("headless"), p.Has("denied"), plait.Approval(p.Option("approval")), true
		d.Configure(&p.run)
		return d.Admit()
	case "mode":
		if err := d.CheckMode(plait.Approval(step), p.admitted); err != nil {
			return err
		}
		d.Approval = plait.Approval(step)
		for _, step := range p.steps {
			if decision, ok := d.ByMode(p.cases[step]); ok {
				p.settle(step, decision)
			}
		}
	case "send": // step [tool=mode]
		ask, refusal := d.Recheck(p.enter(step), spec.Policy{Approval: plait.Approval(p.Option("tool"))})
		p.judged(step, plait.AskApproval, ask, refusal)
	case "question":
		ask, refusal := d.Judge(step, spec.Policy{}, true)
		p.judged(step, plait.AskQuestion, ask, refusal)
	case "pause":
		p.judged(step, plait.AskRetry, true, nil)
	case "answer", "approve", "deny":
		signal := plait.AnswerSignal{Step: step, AskID: p.Option("id"), Approve: new(p.Verb == "approve")}
		if p.Verb == "answer" {
			signal.Answer, signal.Approve = &p.Args[1], nil
		}
		settled, err := d.Answered(signal)
		for _, ask := range settled {
			if outer, _, nested := strings.Cut(ask.Step, "/"); nested {
				d.Hide(p.cases[outer], []protocol.Question{ask})
			} else {
				p.settle(ask.Step, asks.Decide(ask, signal, protocol.Value{}))
			}
		}
		return err
	case "contest":
		d.Contest(step)
	case "retry":
		signal, decision := plait.RetrySignal{Step: step, ExpectedFailedAttempt: p.Number(p.Option("attempt"))}, asks.Decision{Proceed: !p.Has("skip")}
		if p.Has("arguments") {
			signal.Arguments = json.RawMessage(p.Option("arguments"))
			decision.Value.JSON = signal.Arguments
		}
		_, err := d.Retried(signal)
		if err == nil {
			p.settle(step, decision)
		}
		return err
	case "sub-agent": // step, then the steps in it that wait for approval
		var waiting []protocol.Question
		for _, inner := range p.Args[1:] {
			waiting = append(waiting, protocol.Question{Ask: plait.Ask{Step: inner, AskID: "its-own", Kind: plait.AskApproval}, Nth: 1})
		}
		d.Relay(p.enter(step), waiting)
	case "end":
		d.Leave(p.cases[step])
	case "decisions":
		for _, decision := range d.Decisions {
			p.Say("%s", strings.TrimSpace(strings.Join([]string{decision.Step, string(decision.Kind), map[bool]string{true: "yes", false: "no"}[decision.Proceed], string(decision.Value.JSON)}, " ")))
		}
	case "continue-as-new":
		p.desk = transcript.RoundTrip(p, d)
		p.desk.Configure(&p.run)
		for _, step := range p.steps {
			p.cases[step] = transcript.RoundTrip(p, p.cases[step])
			p.desk.Enter(step, p.cases[step])
		}
	default:
		p.Fatalf("unknown event %q", p.Verb)
	}
	return nil
}

func (p *player) enter(step string) *asks.Case {
	if !slices.Contains(p.steps, step) {
		p.steps, p.cases[step] = append(p.steps, step), new(asks.Case)
		p.desk.Enter(step, p.cases[step])
	}
	return p.cases[step]
}

func (p *player) judged(step string, kind plait.AskKind, ask bool, refusal *plait.Error) {
	switch {
	case refusal != nil:
		p.Say("fails: %s", refusal.Code)
	case !ask:
		p.Say("sent")
	default:
		question := plait.Ask{Kind: kind, FailedAttempt: p.Number(p.Option("attempt")), Choices: strings.Fields(strings.ReplaceAll(p.Option("choices"), ",", " "))}
		if strings.HasPrefix(step, "task-") {
			question.Tool = "tool"
		}
		if decision, recorded := p.desk.Open(p.enter(step), protocol.Question{Ask: question}); recorded {
			p.settle(step, decision)
		}
	}
}

func (p *player) settle(step string, decision asks.Decision) {
	p.Say("-> %s: %s", step, p.desk.Settle(p.cases[step], decision))
}
