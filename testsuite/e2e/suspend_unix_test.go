//go:build unix

package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// ctrlZ returns once the process has stopped.
func (p *project) ctrlZ(process *rig.Process) {
	p.t.Helper()
	process.Signal(syscall.SIGTSTP)
	p.Until("the process to stop", func() bool {
		pid, _ := syscall.Wait4(process.PID(), nil, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return pid == process.PID()
	})
}

func TestCtrlZHandsTheServerOver(t *testing.T) {
	t.Parallel()
	p := alone(t)
	slow := p.GatedTool("slow", true)
	p.Script("planner", rig.Plan("slow()"), rig.Plan(`search("x")`))
	host := p.Spawn(runOne...)
	p.Until("the host's call", slow.Reached)
	p.ctrlZ(host)

	assert.Equal(t, plait.StatusRunning, printed[plait.Result](p, "status", "one").Status)
	assert.Equal(t, rig.Answer+"\n", p.exits(0, "run", "-a", "a", "another question").Stdout)

	host.Signal(syscall.SIGCONT)
	slow.Open()
	succeeded(t, host.Wait().Result())
}

func TestDevStandsAgainAfterCtrlZ(t *testing.T) {
	t.Parallel()
	p := alone(t)
	dev := p.Dev()
	p.ctrlZ(dev.Process)
	assert.Equal(t, rig.Answer+"\n", p.exits(0, "run", "-a", "a", "a question").Stdout)

	dev.Signal(syscall.SIGCONT)
	p.connect(dev.Address, plait.DefaultTaskQueue)
	p.Until("the server to be back on its port", func() bool {
		_, err := p.temporal.CheckHealth(p.ctx(), nil)
		return err == nil
	})
	succeeded(t, p.run(ask()))
	p.exits(0, "run", "-a", "a", "--detach", "a question")
}

func TestAHostThatIsStoppedOutrightIsNamed(t *testing.T) {
	t.Parallel()
	p := alone(t)
	dev := p.Dev()
	dev.Signal(syscall.SIGSTOP)
	list := p.Spawn("list")
	list.UntilSaid(fmt.Sprintf("(process %d) does not answer", dev.PID()))
	dev.Signal(syscall.SIGCONT)
	assert.Zero(t, list.Wait().Code)
}
