package access

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/starter"
)

// Gate is the server's way to runs.
type Gate struct {
	// Tokens is nil for a server that has none.
	Tokens *Tokens
	Client *starter.Client
	// Reach, if set, gives the client for an existing run, and sees that a worker answers for it.
	Reach func(ctx context.Context, id string) (*starter.Client, error)
	// Steered, if set, is told of each run that has been sent a command, and has not refused it.
	Steered func(ctx context.Context, id string)
}

// For is what a caller can do.
func (g *Gate) For(caller Caller) Runs { return Runs{caller, g} }

// Runs does for a caller what their token allows. A refusal wraps [ErrForbidden],
// and a run of an agent that they do not see is [starter.ErrNotFound].
type Runs struct {
	Caller
	gate *Gate
}

// Reader returns a client with which to read this one run. Pass its results through [Caller.Veil].
func (r Runs) Reader(ctx context.Context, id string) (*starter.Client, error) {
	return r.reach(ctx, id, Read, "reading a run")
}

func (r Runs) reach(ctx context.Context, id string, right Right, purpose string) (*starter.Client, error) {
	if _, err := r.owner(ctx, id, right, purpose); err != nil || r.gate.Reach == nil {
		return r.gate.Client, err
	}
	return r.gate.Reach(ctx, id)
}

// owner is the agent of a run that the caller has a right over.
func (r Runs) owner(ctx context.Context, id string, right Right, purpose string) (string, error) {
	if err := r.Need(right, purpose); err != nil {
		return "", err
	}
	agent, err := r.gate.Client.Owner(ctx, id)
	if errors.Is(err, starter.ErrNotFound) || err == nil && !r.Sees(agent) {
		return "", starter.ErrNotFound
	}
	return agent, err
}

func (r Runs) steered(ctx context.Context, id string, err error) error {
	if err == nil && r.gate.Steered != nil {
		r.gate.Steered(ctx, id)
	}
	return err
}

// Find is [starter.Client.Find] among the caller's agents.
func (r Runs) Find(ctx context.Context, filter starter.Filter) (starter.Page, error) {
	if err := r.Need(Read, "listing runs"); err != nil {
		return starter.Page{}, err
	}
	for _, agent := range filter.Agents {
		if err := r.needAgent(agent); err != nil {
			return starter.Page{}, err
		}
	}
	if len(filter.Agents) == 0 {
		filter.Agents = r.Agents
	}
	filter.Top = filter.Top || r.Agents != nil // one of the caller's agents may have worked for another's
	return r.gate.Client.Find(ctx, filter)
}

// Started is a request that has been answered.
type Started struct {
	plait.Result
	// Repeat means that the same id and request had come before.
	Repeat bool
	// Follower reads this one run. Whoever may start a run may hear its end.
	Follower *starter.Client
}

// AdmissionWait is how long a start waits for a worker's answer.
const AdmissionWait = 10 * time.Second

// Start is [starter.Client.Start], except that a run whose admission is not heard of soon has the status admitting.
func (r Runs) Start(ctx context.Context, id string, request plait.Request) (started Started, err error) {
	ctx, cancel := context.WithTimeout(ctx, AdmissionWait)
	defer cancel()
	if err := r.allow(ctx, &request); err != nil {
		return started, err
	}
	if strings.Contains(id, "/") || id == "." || id == ".." {
		// It could take the id that another run's sub-agent is about to need.
		started.Result = protocol.Rejected(id, spec.Errorf(plait.CodeInvalidRequest, `"id" must have no slash, which is kept for sub-agents, and must not be "." or ".."`))
		return started, nil
	}
	started.Follower = r.gate.Client
	started.Result, started.Repeat, err = r.gate.Client.Submit(ctx, id, request)
	if started.Status == plait.StatusAdmitting {
		if admitted, err := r.gate.Client.Admission(ctx, id); err == nil {
			started.Result = r.Veil(admitted)
		}
	}
	return started, err
}

// PreviewFork is [starter.Client.PreviewFork], for a caller who may start that fork.
func (r Runs) PreviewFork(ctx context.Context, request plait.Request) (plait.ForkPreview, error) {
	if err := r.allow(ctx, &request); err != nil {
		return plait.ForkPreview{}, err
	}
	preview, err := r.gate.Client.PreviewFork(ctx, request)
	if refusal, ok := errors.AsType[*plait.Error](err); ok {
		refusal.Message = r.Veil(protocol.Rejected("", refusal)).Message
	}
	return preview, err
}

// allow is [Caller.MayStart] for a request that may be a fork. That takes its
// source's results and context, so the caller must be able to read the source.
func (r Runs) allow(ctx context.Context, request *plait.Request) error {
	if request.Fork != nil {
		agent, err := r.owner(ctx, request.Fork.Run, Read, "forking a run")
		if err != nil {
			return err
		}
		request.Agent = cmp.Or(request.Agent, agent)
	}
	return r.MayStart(*request)
}

// MayStart says why the caller may not send a request. It does not look at a fork's source.
func (c Caller) MayStart(request plait.Request) error {
	err := cmp.Or(c.Need(Run, "starting a run"), c.needAgent(cmp.Or(request.Agent, spec.DefaultAgent)))
	if err == nil && (request.Approval != "" || request.Plan != "") {
		err = c.Need(Approve, `sending "approval" or "plan"`)
	}
	if fork := request.Fork; err == nil && fork != nil && len(fork.Arguments)+len(fork.Resend) > 0 {
		err = c.Need(Approve, `a fork with "arguments" or "resend"`)
	}
	return err
}

// Answer is [starter.Client.Answer], by the token's name.
func (r Runs) Answer(ctx context.Context, id string, signal plait.AnswerSignal) error {
	// A run takes an answer only for a question, and approve only for the other asks.
	right, purpose := Run, "answering a question"
	if signal.Approve != nil || signal.Amendment != nil {
		right, purpose = Approve, "settling an approval"
	}
	runs, err := r.reach(ctx, id, right, purpose)
	if err != nil {
		return err
	}
	return r.steered(ctx, id, r.signed(&signal.By, func() error { return runs.Answer(ctx, id, signal) }))
}

// signed sends a decision by the token's name, whatever name it came with.
func (r Runs) signed(by *string, send func() error) error {
	*by = cmp.Or(r.Name, *by)
	err := send()
	if r.Name != "" && errors.Is(err, starter.ErrRefused) && takesNoName.MatchString(err.Error()) {
		*by = ""
		return send()
	}
	return err
}

// takesNoName matches the whole refusal of a run or a worker of the first release, which keeps no names.
var takesNoName = regexp.MustCompile(`^the run refused: (the run began under an earlier Plait, and takes no [^:]*"by"|the payload is malformed: json: unknown field "by")$`)

// Retry is [starter.Client.Retry], by the token's name.
func (r Runs) Retry(ctx context.Context, id string, signal plait.RetrySignal) error {
	runs, err := r.reach(ctx, id, Approve, "settling a retry")
	if err != nil {
		return err
	}
	return r.steered(ctx, id, r.signed(&signal.By, func() error { return runs.Retry(ctx, id, signal) }))
}

// Cancel is [starter.Client.Cancel].
func (r Runs) Cancel(ctx context.Context, id string, signal plait.CancelSignal) error {
	runs, err := r.reach(ctx, id, Run, "cancelling a run")
	if err != nil {
		return err
	}
	signal.RequestID = "" // a second cancel does no harm, and one whose id is too long or was used would be ignored
	return r.steered(ctx, id, runs.Cancel(ctx, id, signal))
}
