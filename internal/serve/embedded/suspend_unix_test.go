//go:build unix

package embedded

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAProcessNeverStopsInTheMiddleOfAProbe(t *testing.T) {
	const variable = "PLAIT_TEST_PROBED_DIR"
	if dir := os.Getenv(variable); dir != "" {
		signals := make(chan os.Signal, 8)
		signal.Notify(signals, syscall.SIGCONT)
		probed := make(chan error)
		for range 4 {
			go func() {
				for e := newElection(dir); ; {
					_, err := e.host()
					select {
					case probed <- err:
					default:
					}
				}
			}()
		}
		for <-probed == nil {
			sleepUntilContinued(signals)
		}
		return
	}
	dir := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	require.NoError(t, child.Start())
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	ready := newElection(dir).ready
	for range 100 {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(child.Process.Pid, &status, syscall.WUNTRACED, nil)
		require.NoError(t, err)
		require.True(t, status.Stopped())
		free, err := ready.TryLock()
		require.NoError(t, err)
		require.True(t, free, "the next host could never say that it is ready")
		require.NoError(t, ready.Unlock())
		require.NoError(t, child.Process.Signal(syscall.SIGCONT))
	}
}
