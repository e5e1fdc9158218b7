package testsuite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	temporaltest "go.temporal.io/sdk/testsuite"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

func Example() {
	order := testsuite.NewTool("order", plait.EffectRead, "id").Returns(map[string]any{"total": 40})
	model := new(testsuite.Model).
		Planner("1. order(7)\n2. calculator(\"${1.total} * 1.2\")\n3. join()").
		Joiner("Action: Finish(It comes to 48.)")

	harness := testsuite.Harness{Model: model, Fakes: []plait.Tool{order}}
	result, err := harness.Run(context.Background(), plait.Request{Input: "What is order 7 with tax?"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, result.FinalAnswer)
	fmt.Printf("%s %s\n", order.Calls()[0].Arguments, result.Tasks[1].Output)
	// Output:
	// ok It comes to 48.
	// {"id":7} 48
}

func ExampleHarness_approval() {
	refund := testsuite.NewTool("refund", plait.EffectWrite, "order")
	result, err := testsuite.Harness{
		Model: new(testsuite.Model).Planner("1. refund(7)").Joiner("Action: Finish(The refund was not approved.)"),
		Fakes: []plait.Tool{refund},
		OnAsk: func(ask plait.Ask) plait.Decision {
			fmt.Printf("%s %s\n", ask.Prompt, ask.Arguments)
			return plait.Decision{Proceed: false}
		},
	}.Run(context.Background(), plait.Request{Input: "Refund order 7", Interactive: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Tasks[0].FailureCode, len(refund.Calls()))
	// Output:
	// Call refund? {"order":7}
	// denied 0
}

// The week passes at once, as nothing is at work.
func ExampleHarness_signals() {
	result, err := testsuite.Harness{
		Before: func(env *temporaltest.TestWorkflowEnvironment) {
			env.RegisterDelayedCallback(func() {
				env.SignalWorkflow(plait.SignalCancel, plait.CancelSignal{Reason: "nobody answered"})
			}, 7*24*time.Hour)
		},
	}.Run(context.Background(), plait.Request{Plan: "1. ask_user(\"Which order?\")\n2. finish($1)", Interactive: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Message)
	// Output: the run was cancelled: nobody answered
}

func ExampleModel_Queue() {
	model := new(testsuite.Model).Joiner("Action: Finish(2)").Queue(plait.RolePlanner,
		testsuite.Fail(&plait.ModelError{Reason: plait.ReasonRateLimit, RetryAfter: time.Minute}),
		testsuite.Text("1. no_such_tool()"),
		testsuite.Text("1. calcul", "ator(\"1 + 1\")"))
	result, err := testsuite.Harness{Model: model}.Run(context.Background(), plait.Request{Input: "What is 1 + 1?"})
	if err != nil {
		log.Fatal(err)
	}
	for _, attempt := range result.Calls[0].Attempts {
		fmt.Printf("%d %s %q\n", attempt.Number, attempt.Variant, attempt.Reason)
	}
	// Output:
	// 1 original "rate_limit"
	// 2 original "output_invalid"
	// 3 repair ""
}

func ExampleReplay() {
	frozen, err := os.ReadFile("../internal/runtime/recording/testdata/v1.json") // from plait freeze
	if err != nil {
		log.Fatal(err)
	}
	result, err := testsuite.Replay(context.Background(), frozen, testsuite.ReplayOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, result.FinalAnswer)
	// Output: ok Zoë got 42.50 back.
}
