package rig

import (
	"fmt"
	"strings"
	"time"
)

const (
	// RunesPerToken is how a reply is cut into tokens.
	RunesPerToken = 4
	// InputTokens is reported for every call, so that totals are easy to predict.
	InputTokens = 100
)

// Reply is what a model does with a call: a [Text], [Stream], [Raw] or [ReplyFunc].
type Reply interface{ reply() }

// Part is a stretch of a [Stream]: a [Text], [Pause] or [*Gate].
type Part interface{ part() }

// Text is model output. As a whole reply, it comes without delay.
type Text string

// Pause is a silence in a stream.
type Pause time.Duration

// ReplyFunc chooses a reply from the request.
type ReplyFunc func(Call) Reply

// Stream is a paced reply. Tokens are due at fixed times after the call's
// start, or after the last gate, so that a slow machine does not stretch it.
type Stream struct {
	Parts                []Part
	FirstToken, PerToken time.Duration
	// FinishReason is "stop" when empty.
	FinishReason string
	// Cut ends the response after the parts, with no end marker.
	Cut bool
}

// Say is an unpaced stream of parts.
func Say(parts ...Part) Stream { return Stream{Parts: parts} }

func (Text) reply()      {}
func (Stream) reply()    {}
func (Raw) reply()       {}
func (ReplyFunc) reply() {}
func (Text) part()       {}
func (Pause) part()      {}
func (*Gate) part()      {}

// Plan numbers steps from 1 and adds join().
func Plan(steps ...string) Text { return PlanFrom(1, steps...) }

// PlanFrom is [Plan] for a later round, whose ids start at first.
func PlanFrom(first int, steps ...string) Text {
	var plan strings.Builder
	for i, step := range steps {
		fmt.Fprintf(&plan, "%d. %s\n", first+i, step)
	}
	fmt.Fprintf(&plan, "%d. join()\n", first+len(steps))
	return Text(plan.String())
}

// Finish is a joiner's answer.
func Finish(answer string) Text { return Text("Thought: Done.\nAction: Finish(" + answer + ")") }

// Replan is a joiner's call for another plan.
func Replan(reason string) Text { return Text("Thought: Not yet.\nAction: Replan(" + reason + ")") }

// Refusal is a provider's error response.
func Refusal(status int, code, message string) Raw {
	return Raw{Status: status, Body: fmt.Sprintf(`{"error":{"code":%s,"message":%s}}`, encode(code), encode(message))}
}

// Script sets a model's replies, one per call. The last one repeats.
func (s *Server) Script(model string, replies ...Reply) {
	s.locked(func() { s.scripts[model] = replies })
}

func (s *Server) nextReply(call Call) Reply {
	var reply Reply = Refusal(404, "model_not_found", "no script for this model")
	s.locked(func() {
		if script := s.scripts[call.Name]; len(script) > 0 {
			reply = script[0]
			s.scripts[call.Name] = script[min(1, len(script)-1):]
		}
	})
	for {
		choose, ok := reply.(ReplyFunc)
		if !ok {
			return reply
		}
		reply = choose(call)
	}
}
