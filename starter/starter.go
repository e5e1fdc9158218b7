// Package starter starts, follows and steers runs. It needs only a Temporal
// client: whatever lives on a worker's disk is read through that worker.
package starter

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/memo"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/history"
)

// Options configure a [Client].
type Options struct {
	// TaskQueue is where the workers poll. The default is [plait.DefaultTaskQueue].
	TaskQueue string
	// Namespace is the Temporal client's, if that is not "default". It is used only to
	// delete the short-lived workflows through which large values are read.
	Namespace string
	// Codec must be the payload codec in the Temporal client's data converter, if it has one.
	Codec converter.PayloadCodec
}

// Client reaches runs through Temporal. It is safe for concurrent use.
type Client struct {
	temporal         client.Client
	history          history.Reader
	queue, namespace string
	detail           Detail
	answers          *memo.Cache[*atomic.Pointer[answer]]
}

// New makes a Client. The Temporal client must have the default data converter,
// with or without a codec.
func New(c client.Client, options Options) *Client {
	return &Client{
		temporal: c, history: history.NewReader(c, options.Codec), detail: whole, answers: memo.New[*atomic.Pointer[answer]](keptAnswers),
		queue: cmp.Or(options.TaskQueue, plait.DefaultTaskQueue), namespace: cmp.Or(options.Namespace, client.DefaultNamespace),
	}
}

// NewID makes a request id that sorts by time.
func NewID() string {
	return "run-" + time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
}

// Start returns once the request is accepted, with status running, or rejected.
// A rejection is a Result, not an error. A request is answered once: the same id
// and request again start nothing and get the same answer, and the same id with
// another request is rejected as [plait.CodeRequestConflict].
func (c *Client) Start(ctx context.Context, id string, request plait.Request) (plait.Result, error) {
	if result, _, err := c.Submit(ctx, id, request); err != nil || result.Status.Done() {
		return result, err
	}
	return c.Admission(ctx, id)
}

// Admission waits for a submitted request to be accepted or rejected.
func (c *Client) Admission(ctx context.Context, id string) (plait.Result, error) {
	opening, err := c.history.Opening(ctx, id, true)
	if err != nil {
		return plait.Result{}, notFound(id, err)
	}
	if opening.Accepted == nil {
		return c.Wait(ctx, id)
	}
	result := protocol.Blank(id, plait.StatusRunning)
	result.Agent, result.Session = opening.Accepted.Agent, opening.Run.Session
	result.SpecDigest, result.EnvironmentFingerprint = opening.Accepted.SpecDigest, opening.Accepted.Fingerprint
	return result, nil
}

// Run is [Client.Start] and then [Client.Wait]. Ending ctx does not cancel the run.
func (c *Client) Run(ctx context.Context, id string, request plait.Request) (plait.Result, error) {
	if result, _, err := c.Submit(ctx, id, request); err != nil || result.Status.Done() {
		return result, err
	}
	return c.Wait(ctx, id)
}

// payloadBytes is the most that a request or a command may come to as JSON, under Temporal's 2 MB.
const payloadBytes = 2_000_000

func tooLarge(request []byte) error {
	if len(request) <= payloadBytes {
		return nil
	}
	return spec.Errorf(plait.CodeInvalidRequest, "the request is %d bytes as JSON and Temporal takes 2 MB; put large data in a file that a tool can read", len(request))
}

// Submit hands a request to Temporal, and waits for no worker. The status is admitting, or
// rejected for what Temporal could not take: every other check is the workflow's, whoever
// starts it. repeat says that the same id and request had come before.
func (c *Client) Submit(ctx context.Context, id string, request plait.Request) (_ plait.Result, repeat bool, _ error) {
	reject := func(code plait.Code, err error) (plait.Result, bool, error) {
		return protocol.Rejected(id, spec.Coded(err, code)), false, nil
	}
	if !validID(id, 200) {
		return reject(plait.CodeInvalidRequest, errors.New("the request id must be 1 to 200 bytes of printable text"))
	}
	raw, err := jsonx.Marshal(request)
	if err != nil {
		return plait.Result{}, false, err
	}
	if err := tooLarge(raw); err != nil {
		return reject(plait.CodeInvalidRequest, cmp.Or(spec.CheckRequest(request), err))
	}
	_, err = c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: c.queue, StaticSummary: protocol.Label("", request.Input), EnableEagerStart: true,
		WorkflowIDReusePolicy:                    enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}, plait.WorkflowType, protocol.Verbatim(raw))
	if _, repeat = errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); repeat {
		var opening history.Opening
		opening, err = c.history.Opening(ctx, id, false)
		if errors.Is(err, history.ErrNotARun) || err == nil && opening.RequestDigest != spec.RequestDigest(raw) {
			return reject(plait.CodeRequestConflict, fmt.Errorf("the id %q was used for a different request; choose a new id, or send the same request to get its answer", id))
		}
	}
	if err != nil {
		return plait.Result{}, false, err
	}
	return protocol.Blank(id, plait.StatusAdmitting), repeat, nil
}

func validID(id string, most int) bool {
	return id != "" && len(id) <= most && !strings.ContainsFunc(id, unicode.IsControl) && strings.ToValidUTF8(id, "") == id
}
