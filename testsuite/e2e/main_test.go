package e2e

import (
	"flag"
	"log/slog"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == childFlag {
		os.Exit(playChild(os.Args[2], os.Args[3:]))
	}
	// These tests mostly wait, so more can run than there are cores. -parallel still overrides it.
	_ = flag.Set("test.parallel", "6")
	flag.Parse()
	temporalworker.SetBinaryChecksum("e2e") // or the SDK hashes the executable
	code := rig.Main(m)
	for _, cleanup := range slices.Backward(shared.cleanups) {
		cleanup()
	}
	os.Exit(code)
}

// shared is the one `plait dev` that serves every test with a task queue of its own.
var shared struct {
	once     sync.Once
	address  string
	cleanups []func()
}

// lasting makes what a test starts outlive that test.
type lasting struct{ *testing.T }

func (lasting) Cleanup(cleanup func()) { shared.cleanups = append(shared.cleanups, cleanup) }

func (lasting) Failed() bool { return false }

func sharedServer(t *testing.T) (address string) {
	t.Helper()
	shared.once.Do(func() { shared.address = rig.NewProject(lasting{t}).Dev().Address })
	require.NotEmpty(t, shared.address, "the shared server did not start")
	return shared.address
}

var silent = log.NewStructuredLogger(slog.New(slog.DiscardHandler))

func dial(t *testing.T, options client.Options) client.Client {
	t.Helper()
	options.Logger = silent
	c, err := client.NewLazyClient(options)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}
