package worker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/worker"
)

func ExampleNewTool() {
	type refund struct {
		Order int `json:"order" jsonschema:"the order's number"`
	}
	tool := worker.NewTool("refund", "Refunds an order.", plait.EffectIdempotent, func(ctx context.Context, in refund) (string, error) {
		return fmt.Sprintf("refunded order %d under key %s", in.Order, plait.IdempotencyKey(ctx)), nil
	})
	fmt.Printf("%s\n", tool.Spec().InputSchema)

	// A worker sets the key. A test can too.
	result, err := tool.Call(plait.WithIdempotencyKey(context.Background(), "k1"), json.RawMessage(`{"order": 7}`))
	fmt.Println(string(result), err)
	// Output:
	// {"type":"object","properties":{"order":{"type":"integer","description":"the order's number"}},"required":["order"],"additionalProperties":false}
	// "refunded order 7 under key k1" <nil>
}

func ExampleTune() {
	options := worker.Tune(temporalworker.Options{MaxConcurrentActivityTaskPollers: 2})
	fmt.Println(options.MaxConcurrentActivityTaskPollers, options.WorkerStopTimeout)
	// Output: 2 30s
}

// A worker for the agent files of the current directory, until Ctrl-C.
func ExampleNew() {
	c, err := client.Dial(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	w, err := worker.New(c, worker.Options{})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := w.Run(ctx); err != nil {
		log.Print(err)
	}
}

// The codec goes to the client, for history, and to the worker, for its state directory.
func ExampleNew_codec() {
	codec := converter.NewZlibCodec(converter.ZlibCodecOptions{AlwaysEncode: true}) // yours would encrypt
	c, err := client.Dial(worker.WithCodec(client.Options{}, codec))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	w, err := worker.New(c, worker.Options{Codec: codec})
	if err == nil {
		err = w.Run(context.Background())
	}
	log.Print(err)
}

// Plait beside an activity of your own, with an agent that is defined in code.
func ExampleRegister() {
	c, err := client.Dial(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	own := temporalworker.New(c, "shop", worker.Tune(temporalworker.Options{}))
	own.RegisterActivity(SendInvoice)
	w, err := worker.Register(own, c, worker.Options{
		Agents: []plait.Agent{{Name: "clerk", Model: "openai/gpt-6-luna", Builtin: []string{"calculator"}}},
	})
	if err == nil {
		err = w.Run(context.Background())
	}
	log.Print(err)
}

func SendInvoice(_ context.Context, order int) error {
	log.Printf("sending the invoice of order %d", order)
	return nil
}
