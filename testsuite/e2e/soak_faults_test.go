//go:build unix

package e2e

import (
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

// fault breaks something, and returns what mends it.
type fault struct {
	name string
	// It lasts from least to most seconds.
	least, most float64
	strike      func() (mend func())
}

// target suffers one fault at a time, whatever the other targets are suffering.
type target struct {
	// percent is its share of all faults, and rest the most seconds between two.
	percent int
	rest    float64
	// deck is shuffled and dealt again and again, so that a short soak has every kind too.
	deck []fault
}

// site is a project with two workers, and a server whose own worker has nothing to do.
type site struct {
	*project
	targets []target
}

func newSite(t *testing.T) *site {
	s := &site{project: alone(t)}
	s.targets = append(s.targets, s.server(), s.store())
	s.targets = append(s.targets, s.newWorker(), s.newWorker())
	return s
}

// shake makes faults. About half wait for a call, since the narrow windows lie around one.
func (s *site) shake(count int, seed uint64, calling <-chan struct{}) []struck {
	made := make([][]struck, len(s.targets))
	var targets sync.WaitGroup
	for i, target := range s.targets {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		between := func(least, most float64) time.Duration {
			return time.Duration((least + random.Float64()*(most-least)) * float64(time.Second))
		}
		targets.Go(func() {
			for n := range (count*target.percent + 99) / 100 {
				if n%len(target.deck) == 0 {
					random.Shuffle(len(target.deck), func(a, b int) { target.deck[a], target.deck[b] = target.deck[b], target.deck[a] })
				}
				fault := target.deck[n%len(target.deck)]
				time.Sleep(between(0, target.rest))
				if delay := between(-0.1, 0.1); delay > 0 {
					select {
					case <-calling:
						time.Sleep(delay)
					case <-time.After(time.Second):
					}
				}
				made[i] = append(made[i], struck{fault.name, time.Now()})
				mend := fault.strike()
				time.Sleep(between(fault.least, fault.most))
				mend()
			}
		})
	}
	targets.Wait()
	return slices.Concat(made...)
}

func (s *site) newWorker() target {
	var worker *rig.Process
	start := func() {
		const ready = "Worker    task queue"
		s.Until("a worker to start", func() bool {
			if worker == nil || worker.Exited() { // as it does if it finds no server
				worker = s.Spawn("worker")
			}
			return strings.Contains(worker.Stderr(), ready)
		})
	}
	kill := func() func() {
		assert.False(s.t, worker.Exited(), "a worker ended by itself: %s", worker.Stderr())
		worker.Kill()
		return start
	}
	pause := func() func() {
		if worker.Exited() {
			return kill()
		}
		worker.Signal(syscall.SIGSTOP)
		return func() { worker.Signal(syscall.SIGCONT) }
	}
	start()
	killed, paused := fault{"worker killed", 0, 0.2, kill}, fault{"worker paused briefly", 0.05, 0.5, pause}
	return target{32, 1.8, []fault{killed, killed, killed, killed, paused, paused, paused, paused, paused, {longPause, 7, 11, pause}}}
}

// server stands behind a relay, as a port that it let go of could be taken by another test.
func (s *site) server() target {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	s.t.Cleanup(func() { listener.Close() })
	var dev atomic.Pointer[rig.Dev]
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go splice(near, dev.Load())
		}
	}()
	home := alone(s.t)
	start := func() { dev.Store(home.Dev()) }
	start()
	s.Use(listener.Addr().String(), "soak")
	s.connect(listener.Addr().String(), "soak")
	return target{4, 30, []fault{{"server killed", 0, 1, func() func() {
		dev.Swap(nil).Kill()
		return start
	}}}}
}

func splice(near net.Conn, dev *rig.Dev) {
	defer near.Close()
	if dev == nil {
		return
	}
	far, err := net.Dial("tcp", dev.Address)
	if err != nil {
		return
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near) // either end may die
	}()
	_, _ = io.Copy(near, far)
}

// store makes the folder of values a link, which can be pointed elsewhere in one step.
func (s *site) store() target {
	point := func(to string) {
		assert.NoError(s.t, os.Symlink(s.Path(to), s.Path("link")))
		assert.NoError(s.t, os.Rename(s.Path("link"), s.Path(".plait/blobs")))
	}
	s.Write("file", "")
	require.NoError(s.t, os.Mkdir(s.Path(".plait"), 0o700))
	require.NoError(s.t, os.Mkdir(s.Path("values"), 0o700))
	point("values")
	swap := func(to string) func() func() {
		return func() func() {
			point(to)
			return func() { point("values") }
		}
	}
	failing, missing := fault{"store failing", 0.05, 0.5, swap("file")}, fault{"store missing", 0.05, 0.5, swap("nowhere")}
	return target{32, 3, []fault{failing, failing, failing, failing, failing, missing, missing, missing, missing, {failing.name, 2, 6, failing.strike}}}
}
