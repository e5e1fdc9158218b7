// Package demo is an agent that needs no key and no network. Its model is
// scripted, and its tools read a small made-up data set.
package demo

import (
	_ "embed"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/worker"
)

const orderID = "A-1042"

// Question is what the demo asks.
const Question = "Order " + orderID + " must not be late. Where should it ship from, and at what cost?"

// Notice says what in the demo is real.
const Notice = "Only the model's replies are scripted (model-written): the workflow, the tools\n" +
	"and the figures are real. The data set is made up, and each look-up in it\n" +
	"pauses for 0.2 s, as a remote service would."

// pace slows the demo down to where its parallel steps can be seen.
type pace struct{ word, lookup time.Duration }

//go:embed warehouses.json
var embedded []byte

// Options are a worker's options for the demo agent.
func Options() worker.Options {
	return options(load(), pace{word: 16 * time.Millisecond, lookup: 200 * time.Millisecond})
}

// Request asks the demo's question.
func Request() plait.Request { return plait.Request{Agent: "demo", Input: Question} }

func load() *company {
	var data company
	if err := jsonx.Strict(embedded, &data); err != nil {
		panic(err)
	}
	return &data
}

func options(data *company, p pace) worker.Options {
	agent := plait.Agent{
		Name: "demo", Description: "Finds the best warehouse for an order.",
		Model: "scripted/demo", Builtin: []string{"calculator"},
	}
	tools := data.tools()
	for i, tool := range tools {
		tools[i] = remote{tool, p.lookup}
		agent.GoTools = append(agent.GoTools, tool.Spec().Name)
	}
	return worker.Options{
		Agents: []plait.Agent{agent, bookingAgent}, Tools: append(tools, data.bookTool()),
		Models: map[string]plait.Model{"scripted": model{p.word, script}, "booking": model{p.word, bookingScript}},
	}
}
