//go:build unix

package e2e

import (
	"context"
	"flag"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

var (
	faults = flag.Int("faults", 30, "how many faults TestSoak makes")
	seed   = flag.Uint64("seed", 1, "the seed of TestSoak's faults and decisions")
)

// TestSoak keeps runs open on two workers while it breaks what they stand on,
// and then holds their results against the calls that really arrived.
// No check depends on how long anything took.
func TestSoak(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	work := newWork(site.project, *seed)
	ctx, giveUp := context.WithCancel(t.Context())
	var calm atomic.Bool
	var lanes sync.WaitGroup
	defer lanes.Wait()
	defer giveUp()
	for lane := range workloads {
		lanes.Go(func() {
			for n := lane; n == lane || !calm.Load() && ctx.Err() == nil; n += len(workloads) {
				work.attend(ctx, n)
			}
		})
	}
	site.Until("the first call", func() bool { return len(site.ModelCalls("")) > 0 })

	began := time.Now()
	made := site.shake(*faults, *seed, work.calling)
	calm.Store(true)
	took := time.Since(began)
	defer time.AfterFunc(3*rig.Patience, giveUp).Stop() // a run that is still open then is lost
	lanes.Wait()

	evidence := work.evidence(made)
	t.Logf("seed %d, %v of faults\n%s", *seed, took.Round(time.Second), evidence.report(made))
	for _, check := range soakChecks {
		for _, j := range evidence {
			assert.Empty(t, check.find(j), "%s: %s (%s)", check.name, j.id, j.name)
		}
	}
}
