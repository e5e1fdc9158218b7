package interop

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite"
	"github.com/plait-run/plait/testsuite/internal/rig"
	"github.com/plait-run/plait/worker"
)

// private is in everything that these tests give to a run.
const private = "confidential"

// sealer is a payload codec that encrypts.
type sealer struct{ cipher.AEAD }

const sealed = "binary/encrypted"

func newSealer(t *testing.T) sealer {
	block, err := aes.NewCipher(make([]byte, 32))
	require.NoError(t, err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	require.NoError(t, err)
	return sealer{aead}
}

func (s sealer) Encode(payloads []*commonpb.Payload) (encoded []*commonpb.Payload, _ error) {
	for _, payload := range payloads {
		plain, err := payload.Marshal()
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, &commonpb.Payload{
			Metadata: map[string][]byte{converter.MetadataEncoding: []byte(sealed)}, Data: s.Seal(nil, nil, plain, nil),
		})
	}
	return encoded, nil
}

func (s sealer) Decode(payloads []*commonpb.Payload) (decoded []*commonpb.Payload, _ error) {
	for _, payload := range payloads {
		if string(payload.GetMetadata()[converter.MetadataEncoding]) == sealed {
			plain, err := s.Open(nil, nil, payload.GetData(), nil)
			payload = new(commonpb.Payload)
			if err = errors.Join(err, payload.Unmarshal(plain)); err != nil {
				return nil, err
			}
		}
		decoded = append(decoded, payload)
	}
	return decoded, nil
}

func (s sealer) clientOptions(encodeFailures bool) client.Options {
	data := converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), s)
	return client.Options{DataConverter: data, FailureConverter: temporal.NewDefaultFailureConverter(
		temporal.DefaultFailureConverterOptions{DataConverter: data, EncodeCommonAttributes: encodeFailures})}
}

// filesInClear lists the files under dir that hold the private text.
func filesInClear(t *testing.T, dir string) (names []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasSuffix(path, ".lock") || strings.HasSuffix(path, "-shm") {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(private)) {
			names = append(names, strings.TrimPrefix(path, dir))
		}
		return err
	}))
	return names
}

// eventsInClear lists the events of a run's history that hold the private text,
// in a payload, a failure, a memo or a summary.
func eventsInClear(t *testing.T, c client.Client, id string) (types []string) {
	t.Helper()
	for events := c.GetWorkflowHistory(patient(t), id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(t, err)
		data, err := event.Marshal()
		require.NoError(t, err)
		if bytes.Contains(data, []byte(private)) {
			types = append(types, event.GetEventType().String())
		}
	}
	return types
}

var largeText = strings.Repeat(private+" ", 90_000)

// privateWorker has the private text in its agent, plan, results, errors and answer.
func privateWorker(codec converter.PayloadCodec) worker.Options {
	agents := clerk()
	agents[0].Instructions = "Keep it " + private
	model := new(testsuite.Model).
		Always(plait.RolePlanner, testsuite.Text(string(rig.Plan(`large("`+private+`")`, `fails($input)`, `ask_user("Is it `+private+`?") after $1`)))).
		Always(plait.RoleJoiner, testsuite.Text("Action: Finish(a "+private+" answer)"))
	return worker.Options{Agents: agents, Codec: codec, Models: map[string]plait.Model{"mine": model}, Tools: []plait.Tool{
		textTool("large", plait.EffectRead, func(context.Context, string) (string, error) { return largeText, nil }),
		textTool("fails", plait.EffectRead, func(_ context.Context, text string) (string, error) { return "", errors.New("cannot do " + text) }),
	}}
}

var privateRequest = plait.Request{Agent: "clerk", Input: "a " + private + " question", Session: "s"}

// failPrivately ends a run with a message that quotes the private text.
func failPrivately(p *program) {
	result := p.run("failed", plait.Request{Agent: "clerk", Input: "q", Plan: "1. " + private + "()"})
	require.Equal(p.t, plait.CodePlanInvalid, result.FailureCode)
	require.Contains(p.t, result.Message, private)
}

func TestWithACodecNothingIsStoredInClear(t *testing.T) {
	codec := newSealer(t)
	p := newProgram(t, codec.clientOptions(true))
	p.serve(privateWorker(codec))
	request := privateRequest
	request.Interactive = true

	accepted, err := p.runs.Start(p.ctx, "r", request)
	require.NoError(t, err)
	require.Equal(t, plait.StatusRunning, accepted.Status, accepted.Message)
	var open plait.Result
	ask := untilAsk(p.Project, func() plait.Result {
		open, err = p.runs.Status(p.ctx, "r")
		require.NoError(t, err)
		return open
	})
	assert.Greater(t, len(open.Tasks[0].Output), len(largeText), "Status reads a large value of an open run")
	require.NoError(t, p.runs.Answer(p.ctx, "r", plait.AnswerSignal{Step: ask.Step, Answer: new("very " + private)}))
	result := p.run("r", request)
	requireOK(t, result)
	assert.True(t, string(result.Tasks[0].Output) == `"`+largeText+`"`)

	again, err := p.runs.Start(p.ctx, "r", request)
	require.NoError(t, err)
	assert.Equal(t, accepted, again)
	assert.Equal(t, plait.CodeRequestConflict, p.run("r", privateRequest).FailureCode)

	session, err := p.runs.Session(p.ctx, "s")
	require.NoError(t, err)
	require.Len(t, session.Turns, 1)
	assert.Equal(t, result.FinalAnswer, session.Turns[0].Answer)

	recording, err := p.runs.Freeze(p.ctx, "r")
	require.NoError(t, err)
	assert.True(t, bytes.Contains(recording, []byte(largeText)))
	assert.True(t, bytes.Contains(recording, []byte("very "+private)))

	failPrivately(p)
	assert.Empty(t, eventsInClear(t, p.client, "r"))
	assert.Empty(t, eventsInClear(t, p.client, "failed"))
	assert.Empty(t, filesInClear(t, p.state), "the worker's state")
	assert.Empty(t, filesInClear(t, p.Path(".plait")), "the server's database")

	_, err = starter.New(dial(t, client.Options{HostPort: p.address}), starter.Options{TaskQueue: libraryQueue}).Wait(p.ctx, "r")
	assert.ErrorContains(t, err, "this client needs the same")
}

// This is the control for the test above: the same searches do find clear text.
func TestWithoutACodecTextIsStoredInClear(t *testing.T) {
	p := newProgram(t, client.Options{})
	p.serve(privateWorker(nil))

	requireOK(t, p.run("r", privateRequest))

	assert.NotEmpty(t, eventsInClear(t, p.client, "r"))
	assert.NotEmpty(t, filesInClear(t, filepath.Join(p.state, "blobs")))
	assert.NotEmpty(t, filesInClear(t, filepath.Join(p.state, "sessions")))
	assert.NotEmpty(t, filesInClear(t, p.Path(".plait")))
}

func TestFailureMessagesNeedEncodeCommonAttributes(t *testing.T) {
	codec := newSealer(t)
	p := newProgram(t, codec.clientOptions(false))
	p.serve(privateWorker(codec))

	failPrivately(p)

	assert.Equal(t, []string{"WorkflowExecutionFailed"}, eventsInClear(t, p.client, "failed"))
}

func TestTheCommandLineUsesACodecServer(t *testing.T) {
	codec, p := newSealer(t), rig.NewProject(t)
	handler := converter.NewPayloadCodecHTTPHandler(codec)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer codec-key" || r.Header.Get("X-Namespace") != "default" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	address, state := p.Dev().Address, t.TempDir()
	p.Use(address, "sealed")
	p.Env["TEMPORAL_CODEC_ENDPOINT"], p.Env["TEMPORAL_CODEC_AUTH"] = server.URL+"/", "Bearer codec-key"
	p.SetTool("large", rig.Tool{ReadOnly: true, Run: func(context.Context, rig.Call) (any, error) { return largeText, nil }})
	p.Worker("--state-dir", state)

	result := runPlan(p, "r", "1. large()\n2. finish($1)")
	assert.True(t, result.FinalAnswer == largeText, result.Message)
	assert.Contains(t, runPlan(p, "failed", "1. "+private+"()").Message, private)
	assert.Equal(t, 0, p.Plait("report", "r", "-o", "r.html").Code)

	assert.Empty(t, filesInClear(t, state))
	assert.Empty(t, filesInClear(t, p.Path(".plait")))
	options := codec.clientOptions(true)
	options.HostPort = address
	same, err := starter.New(dial(t, options), starter.Options{TaskQueue: "sealed", Codec: codec}).Wait(patient(t), "r")
	require.NoError(t, err)
	assert.True(t, same.FinalAnswer == largeText, "a program with the codec itself reads the same run")
}
