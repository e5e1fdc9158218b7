package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestLookingPutsNoValueInTemporal(t *testing.T) {
	t.Parallel()
	p := alone(t)
	p.addBulk()
	const mark = "a-stored-value."
	p.Script("planner", rig.Plan(`bulk("`+mark+`", 200000)`))
	p.exits(0, runOne...)

	assert.Contains(t, p.exits(0, "status", "one").Stdout, rig.Answer)
	assert.Equal(t, rig.Answer+"\n", p.exits(0, "watch", "one").Stdout)
	assert.Contains(t, p.exits(0, "report", "one", "-o", "-").Stdout, strings.Repeat(mark, 500))
	assert.Len(t, printed[plait.Result](p, "status", "one").Tasks[0].Output, 200_000*len(mark)+2)

	files, err := filepath.Glob(p.Path(".plait/server/temporal.db*"))
	require.NoError(t, err)
	size := 0
	for _, file := range files {
		size += len(p.Read(".plait/server/" + filepath.Base(file)))
	}
	assert.Less(t, size, 200_000*len(mark))
}

func TestAClientFetchesOnlyWhatItShows(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.addBulk()
	request := ask()
	request.Plan = "1. bulk(\"é\", 300000)\n2. count(100000)\n3. bulk(\"s\", 9000)\n4. bulk(\"a\", 300000)\n5. finish($4)"
	id := succeeded(t, p.run(request)).RequestID
	showing := func(detail starter.Detail) plait.Result {
		result, err := p.runs.Showing(detail).Status(p.ctx(), id)
		require.NoError(t, err)
		return result
	}

	cut := showing(starter.Detail{Answer: starter.All, Outputs: 10_000})
	assert.Len(t, cut.FinalAnswer, 300_000)
	assert.JSONEq(t, `"`+strings.Repeat("é", 4999)+`…"`, string(cut.Tasks[0].Output))
	assert.Regexp(t, `^"\[0,1,2,[\d,]+…"$`, string(cut.Tasks[1].Output))
	assert.Len(t, cut.Tasks[2].Output, 9002, "it is within the bound")

	bare := showing(starter.Detail{})
	assert.Less(t, len(bare.FinalAnswer)+len(bare.Tasks[0].Output), 300)
}
