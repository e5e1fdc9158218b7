package replays

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/workflows"
)

var directory = flag.String("histories", ".", "directory of histories to replay, as `temporal workflow show -o json` writes them, plain or gzipped")

func TestHistoriesReplay(t *testing.T) {
	paths, err := find(*directory)
	require.NoError(t, err)
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			history, err := read(path)
			require.NoError(t, err, "export a history with `temporal workflow show -w ID -o json`")
			require.NoError(t, replay(history))
		})
	}
}

func TestNoHistoryIsAFailure(t *testing.T) {
	dir := t.TempDir()
	_, err := find(dir)
	assert.ErrorContains(t, err, "no .json or .json.gz")

	path := filepath.Join(dir, "result.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"status": "ok"}`), 0o644))
	_, err = read(path)
	assert.ErrorContains(t, err, "not a workflow's history")
}

func TestHistoryOfOtherCommandsFails(t *testing.T) {
	history, err := read("replan.json.gz")
	require.NoError(t, err)
	for _, event := range history.Events {
		if activity := event.GetActivityTaskScheduledEventAttributes().GetActivityType(); activity.GetName() == "Replan" {
			activity.Name = "Plan"
		}
	}
	assert.ErrorContains(t, replay(history), "nondeterministic")
}

func find(dir string) (paths []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".json") {
			paths = append(paths, filepath.Join(dir, name))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("-histories takes an absolute path, or one relative to replays/: %w", err)
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("there is no .json or .json.gz history in %s", dir)
	}
	return paths, nil
}

func read(path string) (*historypb.History, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var source io.Reader = bytes.NewReader(data)
	if strings.HasSuffix(path, ".gz") {
		if source, err = gzip.NewReader(source); err != nil {
			return nil, err
		}
	}
	history, err := client.HistoryFromJSON(source, client.HistoryJSONOptions{})
	if err == nil && (len(history.Events) == 0 || history.Events[0].GetWorkflowExecutionStartedEventAttributes() == nil) {
		err = errors.New("the file is not a workflow's history")
	}
	return history, err
}

func replay(history *historypb.History) error {
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
	if err != nil {
		return err
	}
	workflows.Register(replayer)
	// A sub-agent's id comes from its parent's, so the replayer must not make one up.
	id := history.Events[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowId()
	options := worker.ReplayWorkflowHistoryOptions{OriginalExecution: workflow.Execution{ID: id}}
	return replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history, options)
}
