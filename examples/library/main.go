// Command library adds Plait to a Temporal worker of its own, gives an agent a
// Go function as a tool, and follows a run.
//
// Start `plait dev`, or set TEMPORAL_ADDRESS, and run it. With PLAIT_MODEL and
// that provider's key a model writes the plan. Without, it runs a fixed one.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/worker"
)

type item struct {
	Name string `json:"name" jsonschema:"what to count, such as bolts"`
}

func countStock(_ context.Context, in item) (int, error) {
	count, ok := map[string]int{"bolts": 120, "nuts": 45}[in.Name]
	if !ok {
		return 0, fmt.Errorf("the shop has no %q", in.Name)
	}
	return count, nil
}

const fixedPlan = `1. stock("bolts")
2. stock("nuts")
3. calculator("${1} - ${2}")
4. finish("There are ${3} more bolts than nuts.")`

func run(ctx context.Context, c client.Client) error {
	// Your own workflows and activities can be registered on this worker too.
	own := temporalworker.New(c, "shop", worker.Tune(temporalworker.Options{}))
	w, err := worker.Register(own, c, worker.Options{
		Tools:  []plait.Tool{worker.NewTool("stock", "Counts an item in stock.", plait.EffectRead, countStock)},
		Agents: []plait.Agent{{Name: "clerk", GoTools: []string{"stock"}, Builtin: []string{"calculator"}}},
	})
	if err != nil {
		return err
	}
	defer w.Stop()
	if err := w.Start(); err != nil {
		return err
	}

	request := plait.Request{Agent: "clerk", Input: "How many more bolts than nuts are there?"}
	if os.Getenv("PLAIT_MODEL") == "" {
		request.Plan = fixedPlan
	}
	runs, id := starter.New(c, starter.Options{TaskQueue: "shop"}), starter.NewID()
	if _, err := runs.Start(ctx, id, request); err != nil {
		return err
	}
	result, err := runs.Watch(ctx, id, starter.WatchOptions{}, func(now plait.Result) { log.Printf("%s: %d tasks", now.Status, len(now.Tasks)) })
	if err != nil {
		return err
	}
	if result.Status != plait.StatusOK {
		return fmt.Errorf("%s: %s", result.FailureCode, result.Message)
	}
	fmt.Println(result.FinalAnswer)
	return nil
}

func main() {
	options := envconfig.MustLoadDefaultClientOptions()
	options.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	c, err := client.Dial(options)
	if err != nil {
		log.Fatalf("start `plait dev`, or set TEMPORAL_ADDRESS: %v", err)
	}
	err = run(context.Background(), c)
	c.Close()
	if err != nil {
		log.Fatal(err)
	}
}
