package starter_test

import (
	"context"
	"fmt"
	"log"

	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
)

// A rejected or failed run is a Result. The error is for not getting one.
func ExampleClient_Run() {
	c, err := client.Dial(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	// Asking again with the same id starts nothing, and gets the same answer.
	result, err := starter.New(c, starter.Options{}).Run(context.Background(), "ticket-42", plait.Request{Agent: "support", Input: "Refund order 7"})
	switch {
	case err != nil:
		log.Print(err)
	case result.Status != plait.StatusOK:
		log.Printf("%s: %s", result.FailureCode, result.Message)
	default:
		fmt.Println(result.FinalAnswer)
	}
}

// An id that Temporal could not take is rejected before any call to it.
func ExampleClient_Start_rejected() {
	c, err := client.NewLazyClient(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	result, err := starter.New(c, starter.Options{}).Start(context.Background(), "", plait.Request{Input: "Refund order 7"})
	fmt.Println(result.Status, result.FailureCode, err)
	fmt.Println(result.Message)
	// Output:
	// rejected invalid_request <nil>
	// the request id must be 1 to 200 bytes of printable text
}

// Follow an interactive run, and approve its refunds.
func ExampleClient_Watch() {
	c, err := client.Dial(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	ctx, runs, id := context.Background(), starter.New(c, starter.Options{}), starter.NewID()

	if _, err := runs.Start(ctx, id, plait.Request{Agent: "support", Input: "Refund order 7", Interactive: true}); err != nil {
		log.Print(err)
		return
	}
	result, err := runs.Watch(ctx, id, starter.WatchOptions{}, func(now plait.Result) {
		for _, ask := range now.Waiting {
			if ask.Kind != plait.AskApproval {
				continue
			}
			answer := plait.AnswerSignal{Step: ask.Step, AskID: ask.AskID, Approve: new(ask.Tool == "refund")}
			if err := runs.Answer(ctx, id, answer); err != nil {
				log.Print(err) // starter.ErrRefused, if someone else has answered
			}
		}
	})
	fmt.Println(result.Status, result.FinalAnswer, err)
}
