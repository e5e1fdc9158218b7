// Command plait runs LLM agents as durable plans on Temporal.
package main

import (
	"context"
	"os"

	"github.com/plait-run/plait/cmd/plait/internal/cli"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/serve/embedded"
	_ "github.com/plait-run/plait/worker/buckets" // for s3:// and gs://, which take long to link too
)

func main() { os.Exit(cli.Main(join)) }

// join is all that ties the commands to the Temporal server, which takes long to link.
func join(ctx context.Context, hosting backend.Hosting) (backend.Server, error) {
	link, err := embedded.Join(ctx, embedded.Options(hosting))
	if err != nil {
		return nil, err
	}
	return link, nil
}
