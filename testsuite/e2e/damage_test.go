package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// damage empties the state files that match a pattern and hold some text.
func (p *project) damage(pattern, holding string) {
	p.t.Helper()
	paths, err := filepath.Glob(p.Path(".plait/" + pattern))
	require.NoError(p.t, err)
	damaged := 0
	for _, path := range paths {
		if data, err := os.ReadFile(path); err == nil && strings.Contains(string(data), holding) {
			require.NoError(p.t, os.Truncate(path, 0))
			damaged++
		}
	}
	require.NotZero(p.t, damaged, pattern)
}

func TestADamagedValueBlocksOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "approval: ask")
	p.addBulk()
	request := fixed()
	request.Plan = "1. bulk(\"d\", 500000)\n2. bulk(\"s\", 500000)\n3. send(\"x\") after $1, $2\n4. join()"
	id := p.start(request)
	p.asked(id, "task-3")
	p.worker.Kill()
	p.damage("blobs/*/*", strings.Repeat("d", 1000))
	p.Worker()

	assert.Contains(t, p.exits(0, "status", id).Stdout, "needs approval")
	status := printed[plait.Result](p, "status", id)
	assert.True(t, status.Truncated)
	assert.Contains(t, strings.Join(status.Warnings, "\n"), "is damaged")
	assert.Len(t, status.Tasks[1].Output, 500_002, "the sound value is whole")
	assert.Contains(t, p.exits(0, "report", id, "-o", "-").Stdout, "is damaged")
	_, err := p.runs.Status(p.ctx(), id)
	assert.ErrorContains(t, err, "is damaged")

	p.exits(0, "deny", id, "task-3")
	assert.Empty(t, p.ToolCalls("send"))
}

func TestAnAnswerIsWholeOrAnError(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.addBulk()
	request := ask()
	request.Plan = "1. bulk(\"o\", 300000)\n2. bulk(\"a\", 300000)\n3. finish($2)"
	id := succeeded(t, p.run(request)).RequestID
	damage := func(letter string) {
		p.worker.Kill()
		p.damage("blobs/*/*", strings.Repeat(letter, 1000))
		p.worker = p.Worker()
	}

	damage("o")
	assert.Len(t, p.exits(0, "watch", id).Stdout, 300_001)
	p.refuses(plait.CodeStorageFailed, "watch", id)
	api := p.HTTP()
	events := eventsOver(api, id)
	require.Equal(t, "result", events[len(events)-1].Type)
	assert.Contains(t, events[len(events)-1].Data, `"truncated":true`)
	assert.Len(t, events[len(events)-2].Data, 300_000+len(`{"text":""}`))

	damage("a")
	events = eventsOver(api, id)
	assert.Equal(t, "error", events[len(events)-1].Type)
	assert.Empty(t, p.exits(2, "watch", id).Stdout)
}

func TestAValueThatIsLostBeforeTheEndLeavesTheAnswerWhole(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "builtin: [ask_user]")
	p.addBulk()
	request := fixed()
	request.Plan = "1. bulk(\"o\", 9000)\n2. bulk(\"a\", 9000)\n3. ask_user(\"Go on?\") after $1\n4. finish($2)"
	id := p.start(request)
	p.asked(id, "task-3")
	p.worker.Kill()
	p.damage("blobs/*/*", strings.Repeat("o", 1000))
	p.Worker()
	p.exits(0, "answer", id, "task-3", "yes")
	assert.Len(t, p.exits(0, "watch", id).Stdout, 9001)
}

func TestANewRunMendsADamagedAgent(t *testing.T) {
	t.Parallel()
	p := alone(t)
	p.exits(0, "run", "-a", "a", "a question")
	p.damage("blobs/agents/*", "")
	assert.Equal(t, rig.Answer+"\n", p.exits(0, "run", "-a", "a", "a question").Stdout)
}

func TestADamagedSessionCanBeDeleted(t *testing.T) {
	t.Parallel()
	p := served(t)
	succeeded(t, p.run(inSession("s", ask())))
	p.damage("sessions/*.json", "")
	rejected(t, p.run(inSession("s", ask())), plait.CodeStorageFailed, "plait session delete")
	succeeded(t, p.run(inSession("another", ask())))

	assert.Contains(t, p.exits(0, "session", "delete", "s").Stderr, "damaged")
	succeeded(t, p.run(inSession("s", ask())))
}
