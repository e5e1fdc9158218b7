package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/workflows"
)

var capture = flag.String("capture", "", `write a scenario's history to replays/: its name, or "all" for each that has none`)

func replayFile(name string) string {
	return filepath.Join("..", "..", "replays", fmt.Sprintf("version-%d", protocol.LatestVersion), name+".json.gz")
}

// TestScenarios checks that today's histories replay. With -capture it also keeps them.
func TestScenarios(t *testing.T) {
	t.Parallel()
	names := slices.Sorted(maps.Keys(scenarios))
	if *capture != "" && *capture != "all" {
		require.Contains(t, names, *capture, "-capture takes a scenario's name")
		require.NoFileExists(t, replayFile(*capture), "histories are append only; add the scenario under a new name")
		names = []string{*capture}
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			_, err := os.Stat(replayFile(name))
			switch {
			case *capture != "" && err == nil:
				t.Skip("it has a history, and that is never overwritten")
			case *capture == "" && name == "continue-as-new":
				t.Skip("it is slow, and TestContinueAsNewKeepsAsksAndTheSession replays the same run")
			}
			t.Parallel()
			p := attached(t)
			p.childName() // for hooks
			p.worker = p.Worker()
			histories := p.replayAll(name, scenarios[name](p))
			if *capture != "" {
				for name, history := range histories {
					require.NoError(t, writeHistory(replayFile(name), history))
				}
			}
		})
	}
}

// replayAll scrubs and replays a run's histories and its sub-agents', and returns them by name.
func (p *project) replayAll(name, id string) map[string]*historypb.History {
	named := map[string]*historypb.History{}
	for i, history := range p.histories(id) {
		if i == 0 {
			named[name] = history
		} else {
			named[fmt.Sprintf("%s-history-%d", name, i+1)] = history
		}
		p.scrub(history)
		replayer, err := temporalworker.NewWorkflowReplayerWithOptions(temporalworker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
		require.NoError(p.t, err)
		workflows.Register(replayer)
		options := temporalworker.ReplayWorkflowHistoryOptions{OriginalExecution: workflow.Execution{ID: id}}
		require.NoError(p.t, replayer.ReplayWorkflowHistoryWithOptions(silent, proto.CloneOf(history), options))
		for _, event := range history.Events {
			if child := event.GetChildWorkflowExecutionStartedEventAttributes().GetWorkflowExecution(); child != nil {
				maps.Copy(named, p.replayAll(name+"-child-"+filepath.Base(child.GetWorkflowId()), child.GetWorkflowId()))
			}
		}
	}
	return named
}

// scrub takes out the names of processes and hosts, and checks that payloads hold no local path.
func (p *project) scrub(history *historypb.History) {
	require.NoError(p.t, protorange.Range(history.ProtoReflect(), func(path protopath.Values) error {
		message, ok := path.Index(-1).Value.Interface().(protoreflect.Message)
		if !ok {
			return nil
		}
		if field := message.Descriptor().Fields().ByName("identity"); field != nil && message.Has(field) {
			message.Set(field, protoreflect.ValueOfString("scrubbed"))
		}
		if queue, ok := message.Interface().(*taskqueuepb.TaskQueue); ok && queue.Kind == enumspb.TASK_QUEUE_KIND_STICKY {
			queue.Name = "sticky"
		}
		return nil
	}))
	data, err := proto.Marshal(history)
	require.NoError(p.t, err)
	host, err := os.Hostname()
	require.NoError(p.t, err)
	executable, err := os.Executable()
	require.NoError(p.t, err)
	module, err := filepath.Abs(filepath.Join("..", ".."))
	require.NoError(p.t, err)
	for _, local := range []string{"@" + host + "@", p.Env["HOME"], executable, module + "/"} {
		require.False(p.t, bytes.Contains(data, []byte(local)), "the history holds %q", local)
	}
}

// writeHistory refuses a file that exists.
func writeHistory(path string, history *historypb.History) error {
	data, err := protojson.MarshalOptions{Indent: " "}.Marshal(history)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(file)
	_, err = zipped.Write(data)
	return errors.Join(err, zipped.Close(), file.Close())
}
