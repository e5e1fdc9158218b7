package rig

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// Answer is what the stock joiner says.
const Answer = "the answer"

// Stock scripts the models "planner" and "joiner" for a run of one search, and adds these tools:
//
//	echo(value)           returns value
//	search(query)         returns "<query>"
//	nap(text, seconds)    returns text after a wait
//	broken()              fails
//	send(text, seconds?)  a write; returns "sent"
func (s *Server) Stock() {
	s.Script("planner", Plan(`search("x")`))
	s.Script("joiner", Finish(Answer))
	wait := func(ctx context.Context, call Call) error {
		return Sleep(ctx, time.Duration(Arg[float64](call, "seconds")*float64(time.Second)))
	}
	s.SetTool("echo", Tool{[]string{"value"}, true, func(_ context.Context, call Call) (any, error) {
		if text := Arg[string](call, "value"); text != "" {
			return text, nil
		}
		return Arg[json.RawMessage](call, "value"), nil
	}})
	s.SetTool("search", Tool{[]string{"query:string"}, true, func(_ context.Context, call Call) (any, error) {
		return "<" + Arg[string](call, "query") + ">", nil
	}})
	s.SetTool("nap", Tool{[]string{"text:string", "seconds:number"}, true, func(ctx context.Context, call Call) (any, error) {
		return Arg[string](call, "text"), wait(ctx, call)
	}})
	s.SetTool("broken", Tool{nil, true, func(context.Context, Call) (any, error) {
		return nil, errors.New("the widget is missing")
	}})
	s.SetTool("send", Tool{[]string{"text:string", "seconds:number?"}, false, func(ctx context.Context, call Call) (any, error) {
		return "sent", wait(ctx, call)
	}})
}

// GatedTool adds a tool with no arguments, which returns its own name once the gate is open.
func (s *Server) GatedTool(name string, readOnly bool) *Gate {
	gate := NewGate()
	s.SetTool(name, Tool{ReadOnly: readOnly, Run: func(ctx context.Context, _ Call) (any, error) { return name, gate.Wait(ctx) }})
	return gate
}
