package recording

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/fork"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

// builder fills in a recording. The result says which attempts counted, and
// the trail what each was asked and answered.
type builder struct {
	Freezer
	*trail
	result         plait.Result
	recording, top *Recording

	agent    *resolve.Agent
	admitted protocol.Admission
	// wrappers says, by task id, which of the results recorded so far are wrappers.
	wrappers map[int]protocol.About
	// remarks has, by step, the arguments that a fork was given, and then what people said in a source.
	remarks map[string]fork.Remark
	// The rest are filled on demand: loops' lists and plans' steps by id, dropped
	// jobs by the digest of their call, and the task last resolved.
	lists    map[int][]json.RawMessage
	planned  map[int]protocol.Step
	finished map[string]*job
	bound    *resolve.Step
	boundID  int
}

// unit splits a task's step into its id and element. Any other step has id 0.
func unit(step string) (id, item int) {
	if numbers, ok := strings.CutPrefix(step, "task-"); ok {
		first, second, _ := strings.Cut(numbers, ".")
		id, _ = strconv.Atoi(first)
		item, _ = strconv.Atoi(second)
	}
	return id, item
}

func (b *builder) task(step string) plait.Task {
	id, _ := unit(step)
	if i, found := slices.BinarySearchFunc(b.result.Tasks, id, func(t plait.Task, id int) int { return t.TaskID - id }); found {
		return b.result.Tasks[i]
	}
	return plait.Task{}
}

// inReplayOrder lists the calls that counted, with each round's tasks in id
// order, so that two recordings of the same work differ only where it matters.
func inReplayOrder(all []plait.Call) []plait.Call {
	calls := slices.DeleteFunc(slices.Clone(all), func(call plait.Call) bool { return call.Dropped })
	for from := 0; from < len(calls); from++ {
		to := from
		for to < len(calls) && strings.HasPrefix(calls[to].Step, "task-") {
			to++
		}
		slices.SortStableFunc(calls[from:to], func(a, b plait.Call) int {
			aID, aItem := unit(a.Step)
			bID, bItem := unit(b.Step)
			return cmp.Or(aID-bID, aItem-bItem)
		})
		from = to
	}
	return calls
}

func (b *builder) calls(ctx context.Context) error {
	simulated := map[string]json.RawMessage{}
	for _, w := range b.result.SimulatedWrites {
		simulated[w.Step] = w.Arguments
	}
	for _, call := range inReplayOrder(b.result.Calls) {
		var err error
		switch tool := b.agent.ByName[b.task(call.Step).ToolName]; {
		case call.Reused:
			err = b.reused(ctx, call.Step, tool)
		case len(call.Attempts) == 0 || tool.Policy.Kind == spec.KindQuestion:
		case protocol.IsUndo(call.Step) && b.latest[call.Step] == nil:
			err = b.foreignUndo(call)
		case simulated[call.Step] != nil:
			b.addCase(tool.Name, Case{Step: call.Step, Arguments: simulated[call.Step], Output: b.output(call.Step)})
		case tool.Policy.Kind == spec.KindAgent:
			err = b.subAgent(ctx, call.Step)
		case tool.Policy.Kind == spec.KindActivity:
			err = b.foreignAttempts(ctx, call, tool)
		default:
			err = b.attempts(ctx, call.Step, b.latest[call.Step], call.Attempts)
		}
		if err != nil {
			return err
		}
	}
	slices.SortFunc(b.recording.Tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (b *builder) untraceable(step string) error {
	return refusal("the history of run %s does not account for %s, so the run cannot be frozen", b.result.RequestID, step)
}

// attempts records a job's attempts as those of a step.
func (b *builder) attempts(ctx context.Context, step string, j *job, attempts []plait.Attempt) error {
	if j == nil {
		return b.untraceable(step)
	}
	for _, attempt := range attempts {
		activity, scheduled := j.activityFor(attempt)
		outcome, reported := j.outcomeOf(attempt)
		if !scheduled || !reported && attempt.Failure == nil {
			return b.untraceable(step)
		}
		if outcome.Abort || attempt.Status == plait.AttemptCancelled && outcome.Code != plait.CodeOutcomeUnknown {
			return nil // the run ended here, and so will a replay
		}
		if outcome.Attempt = attempt; !reported && !attempt.Failure.Retryable {
			outcome.Code = plait.CodeOutcomeUnknown
		}
		if err := b.attempt(ctx, step, activity, outcome); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) attempt(ctx context.Context, step string, activity scheduled, outcome protocol.Outcome) error {
	message, err := b.Store.Text(ctx, outcome.Message)
	if err != nil {
		return err
	}
	failed := fault(outcome.Attempt, outcome.Code, message)
	if failed != nil {
		failed.NotSent = outcome.NotSent
	} else if outcome.Attempt.Status == plait.AttemptCancelled {
		failed = cutOffFault()
	}
	var arguments json.RawMessage
	if task := activity.task; task != nil && task.Undo != nil {
		if arguments, err = b.Store.Read(ctx, task.Undo.Arguments); err != nil {
			return err
		}
		return b.addOutcome(ctx, task.Tool, Case{Step: step, Arguments: arguments, Error: failed}, outcome)
	} else if task != nil {
		bound, err := b.Store.Step(ctx, b.agent, task.Binding)
		if err == nil {
			arguments, err = bound.Arguments(task.Item)
		}
		if err != nil {
			return err
		}
		if b.agent.ByName[task.Tool].Policy.Kind != spec.KindLLM {
			return b.addOutcome(ctx, task.Tool, Case{Step: step, Arguments: arguments, Error: failed}, outcome)
		}
	}
	role, p, err := b.prompt(ctx, activity, arguments)
	if err != nil {
		return err
	}
	return b.addResponse(ctx, Response{Step: step, Channel: role, Error: failed}, p, outcome)
}

func fault(attempt plait.Attempt, code plait.Code, message string) *Fault {
	if attempt.Failure == nil {
		return nil
	}
	return &Fault{Reason: attempt.Reason, Code: code, Message: message, RetryAfter: attempt.RetryAfter, Failure: *attempt.Failure}
}

// prompt writes an activity's prompt again, as history holds only its hash.
func (b *builder) prompt(ctx context.Context, activity scheduled, arguments json.RawMessage) (plait.Role, prompt.Prompt, error) {
	switch {
	case activity.plan != nil:
		planning, err := b.Store.Planning(ctx, b.agent, *activity.plan)
		return plait.RolePlanner, planning.Prompt, err
	case activity.join != nil:
		joining, err := b.Store.Joining(ctx, b.agent, *activity.join)
		return plait.RoleJoiner, joining.Prompt, err
	default:
		p, _, err := b.Store.LLMPrompt(ctx, b.agent, arguments, activity.Repair)
		return plait.RoleLLM, p, err
	}
}

func (b *builder) addResponse(ctx context.Context, response Response, p prompt.Prompt, outcome protocol.Outcome) (err error) {
	attempt, r := outcome.Attempt, b.recording
	response.Model, response.Tokens, response.Messages, response.PromptSHA256 = attempt.Model, attempt.Tokens, p.Messages, p.SHA256()
	if attempt.PromptSHA256 != "" && attempt.PromptSHA256 != response.PromptSHA256 {
		return refusal("this Plait cannot rebuild the prompt of %s in run %s; freeze the run with the version that ran it", response.Step, r.RequestID)
	}
	reply := outcome.Reply
	if reply.IsZero() {
		reply = outcome.Value
	}
	if response.Response, err = b.Store.Text(ctx, reply); err != nil {
		return err
	}
	response.ResponseSHA256 = jsonx.SHA256(response.Response)
	r.Responses = append(r.Responses, response)
	if p.System != "" {
		if r.SystemPrompts == nil {
			r.SystemPrompts = map[plait.Role]string{}
		}
		r.SystemPrompts[response.Channel] = p.System
	}
	return nil
}

// addOutcome records a case with the outcome's result.
func (b *builder) addOutcome(ctx context.Context, name string, c Case, outcome protocol.Outcome) error {
	about, err := b.Store.About(ctx, outcome.Value)
	if err != nil {
		return err
	}
	c.Aside, c.Wraps = about.Aside, about.Wraps
	c.Output, err = b.Store.Read(ctx, outcome.Value)
	b.addCase(name, c)
	b.noteAbout(c.Step, protocol.About{Wraps: c.Wraps})
	return err
}

func (b *builder) addCase(name string, c Case) {
	r := b.recording
	i := slices.IndexFunc(r.Tools, func(tool Tool) bool { return tool.Name == name })
	if i < 0 {
		i, r.Tools = len(r.Tools), append(r.Tools, Tool{Name: name})
	}
	r.Tools[i].Cases = append(r.Tools[i].Cases, c)
}

func (b *builder) subAgent(ctx context.Context, step string) error {
	id := protocol.ChildID(b.result.RequestID, step)
	if !b.children[id] {
		if b.recording.Outcome.abrupt() {
			return nil // the run ended first
		}
		return b.untraceable(step)
	}
	result, err := b.wholeResult(ctx, id)
	if err != nil {
		return err
	}
	below, err := b.record(ctx, result, b.top)
	if err != nil {
		return err
	}
	if b.recording.SubAgents == nil {
		b.recording.SubAgents = map[string]*Recording{}
	}
	b.recording.SubAgents[step] = below
	return nil
}
