package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/sample"
)

func TestThePageHasAReviewAndTheDecisionsSoFar(t *testing.T) {
	r := sample.Open()
	r.Waiting = []plait.Ask{{Step: "review-1", Kind: plait.AskChanges, MoreChanges: 2, Changes: []plait.Change{
		{Step: "task-4", Tool: "pay", Arguments: []byte(`{}`), Why: "ask_if is true"}, {Step: "task-5", Tool: "write_file", Diff: "-a\n-b\n", Undo: "restore the file"},
	}}}
	r.Decisions = []plait.Decision{{Step: "task-1", Kind: plait.AskApproval, Proceed: true, By: "<lead>", Reason: "so\ntask-2 approved", Arguments: []byte(`{"query":"disks"}`)}}
	var page strings.Builder
	require.NoError(t, write(&page, r, sample.Now))
	for _, want := range []string{
		"pay {}  (cannot be undone)\n    ask_if is true\ntask-5", "(undo: restore the file)\n    -a\n    -b\nand 2 more changes",
		"task-1 approved by &lt;lead&gt;\n    reason: so\n    task-2 approved", "[edited] search(&#34;disks&#34;)",
	} {
		assert.True(t, strings.Contains(page.String(), want), want)
	}
}
