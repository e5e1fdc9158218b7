package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/proto"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/worker"
)

func TestLibraryWorkerWithGoToolsAndACodec(t *testing.T) {
	t.Parallel()
	p := attached(t)
	codec := converter.NewZlibCodec(converter.ZlibCodecOptions{AlwaysEncode: true})
	encoding := dial(t, client.Options{
		HostPort: sharedServer(t), DataConverter: converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), codec),
	})
	type shoutInput struct {
		Text string `json:"text"`
	}
	shout := worker.NewTool("shout", "Shouts at length.", plait.EffectRead, func(_ context.Context, in shoutInput) (string, error) {
		return strings.Repeat(strings.ToUpper(in.Text), 50_000), nil
	})
	w, err := worker.New(encoding, worker.Options{
		TaskQueue: p.queue, Dir: p.Dir, Codec: codec, Env: []string{"PLAIT_CONFIG=" + p.Env["PLAIT_CONFIG"]},
		Agents: []plait.Agent{{Name: "crier", GoTools: []string{"shout"}}}, Tools: []plait.Tool{shout},
	})
	require.NoError(t, err)
	require.NoError(t, w.Start())
	defer w.Stop()

	p.runs = starter.New(encoding, starter.Options{TaskQueue: p.queue, Codec: codec})
	result := succeeded(t, p.run(plait.Request{Agent: "crier", Input: "town news", Plan: "1. shout($input)\n2. finish($1)"}))
	same(t, strings.Repeat("TOWN NEWS", 50_000), result.FinalAnswer, "the answer")

	history, err := proto.Marshal(p.history(result.RequestID, ""))
	require.NoError(t, err)
	const repeated = "TOWN NEWSTOWN NEWSTOWN NEWS"
	assert.False(t, strings.Contains(string(history), repeated), "history is encoded")
	assert.Empty(t, p.stateFilesWith(repeated), "stored values are encoded")
}
