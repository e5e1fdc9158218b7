package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/model/gate"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/tool"
)

// Changes are what a replay takes from today in place of the recording.
type Changes struct {
	// Agent replaces the top agent, and Digest is its spec_digest.
	Agent  *plait.Agent
	Digest string
	// Model answers every prompt in place of the recorded responses. ModelName is its provider/model.
	Model     plait.Model
	ModelName string
	// Secrets, if set, are hidden in what Model says.
	Secrets *secret.Redactor

	// ExpectWrites judges Model by its writes alone, less the arguments that Ignore names as TOOL.ARGUMENT.
	ExpectWrites bool
	Ignore       []string
	// SubAgent, if set, finds one to replace the recorded one.
	SubAgent func(name string) (*plait.Agent, error)
	// Warnings go into the result.
	Warnings []string
}

// Player is a world.World that has nothing but a recording. It serves one replay.
type Player struct {
	recording *Recording
	changes   Changes
	queue     *gate.Gate

	mu sync.Mutex
	// reels are by workflow id.
	reels map[string]*reel
	// departure is where the replay first left the recording. Every later call
	// fails with it too, so that a parent cannot carry on past a sub-agent's.
	departure *plait.Error
	warnings  []string
	// played has the replay's own attempts. pool answers them if it expects writes.
	played []attempt
	pool   *pool
}

// NewPlayer plays a recording that [Parse] has checked.
func NewPlayer(r *Recording, changes Changes) *Player {
	p := &Player{recording: r, changes: changes, queue: gate.New(plait.MaxConcurrency, plait.MaxTasks), reels: map[string]*reel{}, warnings: changes.Warnings}
	if changes.ExpectWrites {
		p.pool = newPool(r, changes.Ignore)
	}
	return p
}

func (p *Player) live() bool { return p.changes.Model != nil }

// Admit implements world.World.
func (p *Player) Admit(_ context.Context, claim world.Claim) (world.Admitted, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, path, err := p.find(claim)
	if err != nil {
		return world.Admitted{}, err
	}
	agent, err := p.agent(r, claim)
	if err != nil {
		return world.Admitted{}, err
	}
	if _, err := claim.Prepare(agent); err != nil {
		if _, coded := errors.AsType[*plait.Error](err); !coded {
			err = &p.leave(plait.CodeRecordingInvalid, "the recording's agent is damaged: %v", err).Cause
		}
		return world.Admitted{}, err
	}
	p.reels[claim.ID] = newReel(r, path)
	admitted := world.Admitted{Workspace: claim.Request.Workspace, Date: r.Date, Redacted: r.Redacted, Replay: true, Script: p.script(r)}
	admitted.Turns = r.Turns
	return admitted, nil
}

// find is the recording for a claim, and the path of steps that leads to it.
func (p *Player) find(claim world.Claim) (*Recording, string, error) {
	if claim.Parent == nil {
		return p.recording, "", nil
	}
	id, step := splitChildID(claim.ID)
	parent := p.reels[id]
	r := parent.subAgent(step, claim.Request.Agent, claim.Request.Input, p.live())
	switch {
	case r == nil:
		abort := p.runOut(parent, plait.CodeToolReplayMiss, "%s%s calls the agent %s, which the recorded run did not", parent.path, step, claim.Request.Agent)
		return nil, "", &abort.Cause
	case r.Outcome.Status == plait.StatusRejected && r.Outcome.FailureCode == plait.CodeCancelled:
		return nil, "", &p.leave(p.recording.Outcome.FailureCode, "%s", p.recording.Outcome.Message).Cause
	case r.Outcome.Status == plait.StatusRejected:
		return nil, "", new(r.Outcome.cause())
	default:
		return r, parent.path + step + "/", nil
	}
}

// leave ends the replay, unless it has left the recording already.
func (p *Player) leave(code plait.Code, format string, args ...any) *world.Abort {
	if p.departure == nil {
		p.departure = spec.Errorf(code, format, args...)
	}
	return &world.Abort{Cause: *p.departure}
}

// runOut answers a call that is not in the recording. If the recorded run ended
// with work in flight, this is some of that work, and the replay ends the same way.
func (p *Player) runOut(r *reel, code plait.Code, format string, args ...any) *world.Abort {
	switch top := p.recording.Outcome; {
	case p.live() || !r.Outcome.abrupt():
		return p.leave(code, format, args...)
	case r.Outcome.FailureCode == plait.CodeCancelled: // a sub-agent that the top run's end stopped
		return p.leave(top.FailureCode, "%s", top.Message)
	default:
		return &world.Abort{Cause: r.Outcome.cause()}
	}
}

// Model implements world.World.
func (p *Player) Model(*spec.Agent, string) (plait.Model, *gate.Gate, error) { return p, p.queue, nil }

// Generate implements plait.Model.
func (p *Player) Generate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
	response, abort := p.respond(request)
	switch {
	case abort != nil:
		return plait.ModelReply{}, abort
	case p.live():
		return p.changes.Model.Generate(ctx, request, emit)
	case response.Error != nil:
		return plait.ModelReply{Tokens: response.Tokens}, response.Error.repeat(response.Response)
	default:
		emit(plait.Delta{Text: response.Response})
		return plait.ModelReply{Tokens: response.Tokens}, nil
	}
}

func (p *Player) respond(request plait.ModelRequest) (Response, *world.Abort) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.departure != nil {
		return Response{}, &world.Abort{Cause: *p.departure}
	} else if p.live() {
		return Response{}, nil
	}
	r, now := p.reels[request.RequestID], prompt.Prompt{System: request.System, Messages: request.Messages}
	response, ok := pop(r.responses, request.Step)
	switch {
	case !ok || response.Channel != request.Role:
		return response, p.runOut(r, plait.CodeModelReplayExhausted, "%s%s calls the %s, and the recording has no response left for it", r.path, request.Step, request.Role)
	case response.PromptSHA256 != now.SHA256():
		return response, p.leave(plait.CodeModelPromptMismatch, "the prompt of %s%s is not the recorded one: %s", r.path, request.Step, difference(r.prompt(response), now))
	default:
		return response, nil
	}
}

// Call implements world.World.
func (p *Player) Call(_ context.Context, call world.Call) (tool.Result, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.departure != nil && call.Undo == nil { // undos come after a run's end
		return tool.Result{}, &world.Abort{Cause: *p.departure}
	}
	r := p.reels[call.ID]
	now := attempt{Case{Step: call.Step, Arguments: call.Arguments}, r.path, call.Agent.Name, call.Tool}
	c, ok := r.nextCase(call.Step, call.Tool.Name, call.Arguments, p.live())
	if p.pool != nil {
		c, ok = p.pool.answer(now), true
	}
	if now.Case, now.Step = c, call.Step; ok {
		p.played = append(p.played, now)
	}
	switch {
	case !ok:
		return tool.Result{}, p.runOut(r, plait.CodeToolReplayMiss, "%s", r.miss(call.Step, call.Tool.Name, call.Arguments))
	case c.Error != nil && c.Error.CutOff && !p.live():
		abort := p.runOut(r, plait.CodeToolReplayMiss, "%s%s was cut off in a run that was not stopped", r.path, call.Step)
		abort.MidCall = true
		return tool.Result{}, abort
	case c.Error != nil:
		return tool.Result{}, c.Error.repeat("")
	default:
		return tool.Result{Value: c.Output, Aside: c.Aside, Wraps: c.Wraps}, nil
	}
}

// SecretsOf implements world.World.
func (p *Player) SecretsOf(*spec.Agent) *secret.Redactor {
	return cmp.Or(p.changes.Secrets, new(secret.Redactor))
}

// Judge turns the replayed run's result into the replay's: it fails one that
// left the recording or did not use all of it, and warns of any other difference.
func (p *Player) Judge(result plait.Result) plait.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	if result.Status == plait.StatusRejected || result.Status == plait.StatusCancelled {
		return result
	}
	if unused := p.unused(); len(unused) > 0 && result.FailureCode != plait.CodeToolReplayMiss {
		_ = p.leave(plait.CodeModelReplayUnused, "the replay ended without the recorded responses of %s", text.Clip(strings.Join(unused, ", "), 500))
	}
	ofWrites := p.judgeWrites(result)
	if p.departure != nil {
		result.Status, result.FailureCode, result.Message = plait.StatusError, p.departure.Code, p.departure.Message
		result.FinalAnswer, result.Output, result.Termination = "", nil, ""
	}
	result.Warnings = slices.Concat(result.Warnings, p.warnings, ofWrites, p.compare(result))
	return result
}

func (p *Player) unused() (steps []string) {
	if p.live() || p.recording.Outcome.abrupt() {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(p.reels)) {
		steps = append(steps, p.reels[id].unused()...)
	}
	return steps
}

// compare words how a result differs from the recorded one.
func (p *Player) compare(result plait.Result) []string {
	switch was := p.recording.Outcome; {
	case !p.live() && slices.ContainsFunc(slices.Collect(maps.Values(p.reels)), func(r *reel) bool { return r.Outcome.abrupt() }):
		return []string{"the recorded run, or a sub-agent, was stopped and may have had work in flight, so tasks and usage can differ from this replay's"}
	case p.departure != nil || was.FailureCode == result.FailureCode && (was.FinalAnswer == result.FinalAnswer || p.changes.ExpectWrites):
		return nil
	case was.Status == plait.StatusOK:
		return []string{fmt.Sprintf("the recorded run answered %q", text.Clip(was.FinalAnswer, 500))}
	default:
		return []string{"the recorded run failed with " + string(was.FailureCode)}
	}
}
