package protocol

import (
	"slices"

	"github.com/plait-run/plait"
)

// ResolveInput asks what a step comes to, now that its inputs exist.
type ResolveInput struct {
	Run Run `json:"run"`
	ID  int `json:"id"`
	Binding
	Loop bool `json:"loop,omitempty"`
	// Only resolves one unit, in place of selecting them.
	Only *int `json:"only,omitempty"`
	// Test asks whether that unit runs at all.
	Test bool `json:"test,omitempty"`
	// Detail asks for each unit's arguments.
	Detail bool `json:"detail,omitempty"`
	// Limit is the most units that the run has room for, of its MaxTasks.
	Limit    int `json:"limit"`
	MaxTasks int `json:"max_tasks,omitempty"`
	// Earlier asks which write each unit is, and whether it is among these.
	Earlier *Earlier `json:"earlier,omitempty"`
}

// Resolved is a step's units, or why it has none.
type Resolved struct {
	Error *plait.Error `json:"error,omitempty"`
	// Length is that of the loop's list.
	Length int   `json:"length,omitempty"`
	Items  []int `json:"items,omitempty"`
	// Units pairs with Items when details were asked for.
	Units []Unit `json:"units,omitempty"`
}

// Leave takes out the units with these numbers, which ascend.
func (r *Resolved) Leave(items []int) {
	all := *r
	r.Items, r.Units = nil, nil
	for i, item := range all.Items {
		if _, left := slices.BinarySearch(items, item); left {
			continue
		}
		if r.Items = append(r.Items, item); all.Units != nil {
			r.Units = append(r.Units, all.Units[i])
		}
	}
}

// Unit is one call with its arguments resolved.
type Unit struct {
	// Code is that of Error, unless it is invalid_arguments.
	Code      plait.Code `json:"code,omitempty"`
	Error     string     `json:"error,omitempty"`
	Arguments Value      `json:"arguments,omitzero"`
	Diff      Value      `json:"diff,omitzero"`
	// Unbound is Arguments without the bound parameters, if the tool has any.
	Unbound Value `json:"unbound,omitzero"`
	// Example is what the call gives if it is simulated.
	Example Value `json:"example,omitzero"`
	// Why is what makes ask_if ask. The workflow sets it.
	Why string `json:"-"`
	// Question and Choices are those of ask_user.
	Question Value    `json:"question,omitzero"`
	Choices  []string `json:"choices,omitempty"`
	// Digest and Key, the idempotency key, are set for a single unit.
	Digest string `json:"digest,omitempty"`
	Key    string `json:"key,omitempty"`
	// Write is set for a single unit too. Repeats is the same write in an earlier round.
	Write   Write  `json:"write,omitzero"`
	Repeats *Write `json:"repeats,omitempty"`
	// Identity is set in a fork. It is the print that a call of any tool would have.
	Identity string `json:"identity,omitempty"`
}

// Free is the arguments as a person may give them and a model may see them.
func (u Unit) Free() Value {
	if u.Unbound.IsZero() {
		return u.Arguments
	}
	return u.Unbound
}

// GatherInput builds a loop's list. Elements are keyed by number, from 1.
type GatherInput struct {
	Run      Run                   `json:"run"`
	Length   int                   `json:"length"`
	Elements Packed[map[int]Value] `json:"elements"`
	Inline   int                   `json:"inline"`
}

// FinishInput evaluates finish(value), or a join's note.
type FinishInput struct {
	Run Run `json:"run"`
	Binding
	// Answer checks the value against the agent's output schema.
	Answer bool `json:"answer,omitempty"`
}

// Finished is the value, or why it cannot be the answer.
type Finished struct {
	Value   Value  `json:"value,omitzero"`
	Problem string `json:"problem,omitempty"`
}
