// Package demo is an agent that needs no key and no network. Its model is
// scripted, and its tools read a small made-up data set.
package demo

import (
	_ "embed"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/jsonx"
	"github.com/plait-run/plait/worker"
)

const orderID = "A-1042"

// Question is what the demo asks.
const Question = "Order " + orderID + " must not be late. Which warehouse should ship it, and at what cost?"

// Notice says what in the demo is real.
const Notice = "Only the model's replies are scripted (and model-written). " +
	"The workflow, the tool calls and the figures are real, over a small made-up data set."

//go:embed warehouses.json
var embedded []byte

// Options are a worker's options for the demo agent.
func Options() worker.Options { return options(load(), 18*time.Millisecond) }

// Request asks the demo's question.
func Request() plait.Request { return plait.Request{Agent: "demo", Input: Question} }

func load() *company {
	var data company
	if err := jsonx.Strict(embedded, &data); err != nil {
		panic(err)
	}
	return &data
}

// options takes the time between the words of a reply.
func options(data *company, pace time.Duration) worker.Options {
	agent := plait.Agent{
		Name: "demo", Description: "Finds the best warehouse for an order.",
		Model: "scripted/demo", Builtin: []string{"calculator"},
	}
	tools := data.tools()
	for _, tool := range tools {
		agent.GoTools = append(agent.GoTools, tool.Spec().Name)
	}
	return worker.Options{Agents: []plait.Agent{agent}, Tools: tools, Models: map[string]plait.Model{"scripted": model{pace}}}
}
