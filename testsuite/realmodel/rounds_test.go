//go:build realmodel

package realmodel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/model/provider"
	"github.com/plait-run/plait/internal/model/wire"
	"github.com/plait-run/plait/testsuite"
)

// A locker's number is in prose, so the model must read one result before it can make the next call.
var lockers = []struct {
	owner  string
	number int
	holds  string
}{{"Ada", 42, "violin"}, {"Bo", 17, "kettle"}, {"Chen", 88, "compass"}, {"Dara", 63, "lantern"}, {"Eli", 29, "trumpet"}, {"Femi", 71, "helmet"}}

var lockerTools = []bfclFunction{
	{"read_note", "Read the note that a person left.", json.RawMessage(`{"type":"object","properties":{"person":{"type":"string"}},"required":["person"]}`)},
	{"open_locker", "Say what is in a locker.", json.RawMessage(`{"type":"object","properties":{"number":{"type":"integer"}},"required":["number"]}`)},
}

const maxModelCalls = 4

func useLockers(_ context.Context, arguments json.RawMessage) (any, error) {
	var given struct {
		Person string
		Number int
	}
	if err := json.Unmarshal(arguments, &given); err != nil {
		return nil, err
	}
	for _, l := range lockers {
		if strings.EqualFold(given.Person, l.owner) {
			return fmt.Sprintf("I left your present in locker %d.", l.number), nil
		} else if given.Number == l.number {
			return "It holds a " + l.holds + ".", nil
		}
	}
	return nil, errors.New("there is no such note or locker")
}

// TestDependentRounds reports how Plait and a tool loop do on work of two rounds, and how much of their prompts the server's cache held.
func TestDependentRounds(t *testing.T) {
	if *bfclDir == "" {
		t.Skip("it is part of the benchmark, which -bfcl turns on")
	}
	report := func(way func(t *testing.T, input string) (string, plait.Usage)) func(*testing.T) {
		return func(t *testing.T) {
			var right, calls, tokens int
			before := uncached(t)
			for _, l := range lockers {
				answer, usage := way(t, fmt.Sprintf("Read the note that %s left. What is in the locker that it names?", l.owner))
				t.Logf("%s: %s", l.holds, answer)
				if strings.Contains(strings.ToLower(answer), l.holds) {
					right++
				}
				calls, tokens = calls+usage.ModelCalls, tokens+usage.InputTokens
			}
			fmt.Printf("%s: of %d cases, %d right, in %d model calls; of %d prompt tokens, %d were not cached\n",
				t.Name(), len(lockers), right, calls, tokens, uncached(t)-before)
		}
	}
	t.Run("grammar", report(roundsWithPlait))
	t.Run("native", report(roundsWithToolCalling))
}

func roundsWithPlait(t *testing.T, input string) (string, plait.Usage) {
	h := harness(t, provider.New(provider.Config{BaseURL: serverURL(t), Grammar: wire.GrammarLlamaCpp}))
	h.Agents[0].Controls.MaxReplans = new(maxModelCalls - 2)
	for _, f := range lockerTools {
		h.Fakes = append(h.Fakes, (&testsuite.Tool{ToolSpec: f.read()}).Does(useLockers))
	}
	result, err := h.Run(t.Context(), plait.Request{Input: input})
	require.NoError(t, err)
	t.Logf("%s%s", result.Plan, result.Message)
	return result.FinalAnswer, result.Usage
}

func roundsWithToolCalling(t *testing.T, input string) (_ string, usage plait.Usage) {
	messages := []chatMessage{{Role: "user", Content: input}}
	for choice := "required"; usage.ModelCalls < maxModelCalls; choice = "auto" {
		reply, called, tokens := chat(t, messages, lockerTools, choice)
		usage.ModelCalls, usage.InputTokens = usage.ModelCalls+1, usage.InputTokens+tokens.Input
		if !called {
			return reply.Content, usage
		}
		messages = append(messages, reply)
		for _, made := range reply.Calls {
			result, err := useLockers(t.Context(), json.RawMessage(made.Function.Arguments))
			if err != nil {
				result = err
			}
			messages = append(messages, chatMessage{Role: "tool", CallID: made.ID, Content: fmt.Sprint(result)})
		}
	}
	return "", usage
}
