package undo

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func TestARollbackLeavesEarlierFiringsAlone(t *testing.T) {
	f := newFixture(t)
	monday, person, tuesday := f.run("cron", "s"), f.run("person", "s"), f.run("cron", "s")
	monday.Firing, tuesday.Firing = "monday", "tuesday"
	for _, run := range []Run{monday, tuesday} {
		f.agent(run, run.Firing+".txt", "a report")
		f.note(run, "task-1", ran, "")
	}
	for _, run := range []Run{tuesday, person} {
		request := f.request(run, false)
		request.Firing = run.Firing
		output, err := f.log.Rollback(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, []plait.FileChange{{Path: "tuesday.txt", Action: plait.FileRemove}}, output.Changes)
		assert.Len(t, output.Deeds, 1)
	}
}
