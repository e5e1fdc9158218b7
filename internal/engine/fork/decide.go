package fork

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/review"
	"github.com/plait-run/plait/internal/engine/schedule"
	"github.com/plait-run/plait/internal/engine/spec"
)

// Decision is what a fork takes from its source.
type Decision struct {
	// Rounds counts the rounds that are kept. A model wrote the later ones from results
	// that may now change, so it decides again.
	Rounds int
	// Plans says that the planner follows them, and Joins that the joiner does, even after a finish.
	Plans, Joins bool
	Verdicts     []Verdict
	// Writes are those that stand, or may.
	Writes []Standing
}

// Verdict is what becomes of one task.
type Verdict struct {
	*Task
	// Why says why it runs again. It is empty for a task that is inherited.
	Why string
	// Settled says that all that it reads is inherited.
	Settled bool
	// Keeps has the elements that a loop of reads does not run again, and Edits the arguments that replace the planned ones.
	Keeps []int
	Edits map[int]Remark
	// Unsure marks a write that failed and may have taken effect.
	Unsure bool
	// Follows is an earlier write to its source that runs again, if it is a write itself.
	Follows int
}

// Standing is a write that a fork must know of.
type Standing struct {
	Write
	// Resend says that it may be sent again, and Taken that its task is inherited.
	Resend, Taken bool
}

// decider goes through the source's tasks in plan order.
type decider struct {
	*Source
	plait.Fork
	Decision
	today *spec.Agent
	from  schedule.Key

	// undone, resent and doubtful are by task, and again has the tasks so far that run again.
	undone, resent, doubtful, again map[int]bool
	// writers has the last write that runs again: in each source's order, and under "" in any.
	writers map[string]int
}

// Decide says what a fork inherits under today's agent, or why it cannot be made.
func Decide(source *Source, request plait.Fork, today *spec.Agent) (Decision, error) {
	d := &decider{
		Source: source, Fork: request, today: today, from: review.KeyOf(request.From),
		undone: map[int]bool{}, resent: map[int]bool{}, doubtful: map[int]bool{}, again: map[int]bool{}, writers: map[string]int{},
	}
	if err := cmp.Or(d.cut(), d.checkTools(), d.stand()); err != nil {
		return Decision{}, err
	}
	for i := 0; i < len(d.Tasks) && d.Tasks[i].Round <= d.Decision.Rounds; i++ {
		t := &d.Tasks[i]
		v := Verdict{Task: t, Unsure: t.failed() && d.doubtful[t.TaskID]}
		if t.Round == d.Decision.Rounds && !d.Plans {
			d.judge(&v)
		} else if err := d.checkPast(t); err != nil {
			return Decision{}, err
		}
		d.Verdicts = append(d.Verdicts, v)
	}
	for i := range d.Decision.Writes {
		w := &d.Decision.Writes[i]
		if t := d.Task(w.Task()); t == nil || t.Round > d.Decision.Rounds {
			w.Home = ""
		} else {
			w.Taken = !d.again[t.TaskID] && !w.Superseded
		}
	}
	return d.Decision, nil
}

// cut finds the round at which the fork parts from its source.
func (d *decider) cut() error {
	steps := []string{"plan-1"}
	for i, round := range d.Source.Rounds {
		if steps = append(steps, fmt.Sprint("join-", i+1)); round.Reason != "" {
			steps = append(steps, fmt.Sprint("replan-", i+2))
		}
	}
	switch t := d.Task(d.from.ID); {
	case t != nil:
		d.Decision.Rounds = t.Round
		return d.checkElement(t)
	case !slices.Contains(steps, d.From):
		var tasks []string
		for _, t := range d.Tasks {
			tasks = append(tasks, t.step()+" ("+t.ToolName+")")
		}
		if steps = append(some(tasks), some(steps)...); d.From == "" {
			return refusal("say which step of run %s to fork from; it has %s", d.ID, strings.Join(steps, ", "))
		}
		return refusal("run %s has no step %.100q to fork from; it has %s", d.ID, d.From, strings.Join(steps, ", "))
	case len(d.Arguments) > 0:
		return refusal("%s is a model's step, and takes no arguments; change the agent's instructions, or fork from a task", d.From)
	}
	kind, number, _ := strings.Cut(d.From, "-")
	_, _ = fmt.Sscan(number, &d.Decision.Rounds) // it is among the steps
	if d.Joins, d.Plans = kind == "join", kind != "join"; d.Plans {
		d.Decision.Rounds--
	}
	if d.Plans && strings.TrimSpace(d.Request.Input) == "" {
		return refusal("run %s had a fixed plan and no input, so there is nothing to plan from; fork from a task", d.ID)
	}
	return nil
}

// some is the ends of a long list.
func some(names []string) []string {
	const each = 10
	if len(names) <= 2*each {
		return names
	}
	return slices.Concat(names[:each], []string{"…"}, names[len(names)-each:])
}

func (d *decider) checkElement(t *Task) error {
	failed := func(f plait.ItemFailure) bool { return f.Index == d.from.Item-1 }
	switch {
	case d.from.Item == 0 && t.Loops && len(d.Arguments) > 0:
		return refusal("%s is a loop: give arguments to one element, such as %[1]s.1", d.From)
	case d.from.Item == 0:
	case !t.Loops:
		return refusal("%s is no loop, and has no elements; fork from %[1]s", t.step())
	case !slices.Contains(t.Done, d.from.Item) && (t.Loop == nil || !slices.ContainsFunc(t.Loop.Failures, failed)):
		return refusal("the element %s of run %s neither completed nor failed; elements count from 1, and %s stands for them all", d.From, d.ID, t.step())
	}
	return nil
}

// checkTools refuses a source whose calls today's agent could not make, or would not know again.
func (d *decider) checkTools() error {
	named := map[string]spec.Tool{}
	for _, tool := range d.today.Tools {
		named[tool.Name] = tool
	}
	for _, t := range d.Tasks {
		tool, found := named[t.ToolName]
		switch now := ToolOf(tool); {
		case !found || now.Source != t.Tool.Source || now.Name != t.Tool.Name:
			return Changed("%s of run %s called %s, of %s, which agent %s no longer has", t.step(), d.ID, t.ToolName, t.Tool.Source, d.today.Name)
		case now.Read != t.Tool.Read:
			return Changed("%s of run %s called %s, whose effect has since become %s", t.step(), d.ID, t.ToolName, tool.Policy.Effect)
		}
	}
	return nil
}

// Changed refuses a source for what has become of its tools.
func Changed(format string, args ...any) error {
	return spec.Errorf(plait.CodeEnvironmentChanged, format+"; put the tool back as it was, or start a new run", args...)
}

// stand sorts the source's writes.
func (d *decider) stand() error {
	named, made := map[string]bool{}, []string{}
	for _, w := range d.Source.Writes {
		if w.Outcome == plait.OutcomeUndone {
			d.undone[w.Task()] = d.undone[w.Task()] || !w.Superseded
			continue
		}
		standing := Standing{Write: w}
		made = append(made, cmp.Or(w.Home, w.Name())+" ("+w.Tool.Name+")")
		for _, step := range d.Resend {
			if w.Home != "" && Within(w.Home, step) || step != w.Run && Within(w.Name(), step) {
				named[step], standing.Resend, d.resent[w.Task()] = true, true, true
			}
		}
		d.doubtful[w.Task()] = d.doubtful[w.Task()] || w.Outcome == plait.OutcomeUnknown || w.Output == nil
		d.Decision.Writes = append(d.Decision.Writes, standing)
	}
	for _, step := range d.Resend {
		switch t := d.Task(review.KeyOf(step).ID); {
		case named[step]:
		case t != nil && t.Tool.Read:
			return refusal("%s is a read, and only a write can be resent; fork from it to run it again", step)
		default:
			return refusal("run %s has nothing to resend at %.100q; its writes that took effect, or may have: %s", d.ID, step, cmp.Or(strings.Join(some(made), ", "), "none"))
		}
	}
	return nil
}

func (d *decider) isUndone(t *Task) bool {
	return t.Undone || d.undone[t.TaskID] || t.Loop != nil && len(t.Loop.Undone) > 0
}

// checkPast refuses to change a round that a model has read the results of, and planned on.
func (d *decider) checkPast(t *Task) error {
	fell := func(other Task) bool { return other.Round == t.Round && !other.Tool.Read && other.failed() }
	var what string
	switch {
	case d.resent[t.TaskID]:
		what = "is to be resent"
	case t.Simulated:
		what = "was only simulated"
	case d.isUndone(t) && (!d.Atomic || !slices.ContainsFunc(d.Tasks, fell)): // else the model was told of it
		what = "has been undone"
	default:
		return nil
	}
	return refusal("%s of run %s %s, and a model came to %s by its result; fork from %[1]s or join-%[5]d", t.step(), d.ID, what, d.From, t.Round)
}

// judge decides a task of the round that the fork finishes.
func (d *decider) judge(v *Verdict) {
	policy := d.today.Tools[slices.IndexFunc(d.today.Tools, func(tool spec.Tool) bool { return tool.Name == v.ToolName })].Policy
	writer, write := d.writers[policy.Source], !v.Tool.Read
	if policy.Parallel {
		writer = 0
	}
	need := slices.IndexFunc(v.Dependencies, func(id int) bool { return d.again[id] })
	stale := !write && writer != 0
	switch v.Settled = need < 0; {
	case v.TaskID == d.from.ID:
		v.Why = "the fork starts here"
	case d.resent[v.TaskID]:
		v.Why = "it is to be resent"
	case need >= 0:
		v.Why = "it needs " + protocol.TaskStep(v.Dependencies[need], 0)
	case stale:
		v.Why = "it reads after " + protocol.TaskStep(writer, 0) + ", which may change its answer"
	case d.isUndone(v.Task):
		v.Why = "it was undone"
	case v.Simulated:
		v.Why = "it was only simulated"
	case !v.State.Done() || v.State == plait.TaskCancelled:
		v.Why = "it had not ended"
	case v.failed() && d.Code == plait.CodeTaskFailed:
		v.Why = "it failed, and fail_fast stopped the run"
	case v.failed() && write && !v.Excused && (d.Atomic || d.today.Controls.Atomic):
		v.Why = "it failed, and the round's writes stand or fall together"
	case v.State == plait.TaskSkipped && write && v.Message != protocol.ConditionFalse && d.heldBack(v, writer):
		v.Why = "an earlier write held it back"
	}
	if write {
		v.Follows = writer
	}
	if v.Why == "" {
		return
	}
	if d.again[v.TaskID] = true; write {
		if d.writers[""] = v.TaskID; !policy.Parallel {
			d.writers[policy.Source] = v.TaskID
		}
	}
	d.salvage(v, stale)
}

// heldBack reports whether a write that was skipped may have been so for one that runs again.
func (d *decider) heldBack(v *Verdict, writer int) bool {
	lacks := func(id int) bool { return d.Task(id).State != plait.TaskCompleted }
	return (writer != 0 || d.Atomic && d.writers[""] != 0) && !slices.ContainsFunc(v.Dependencies, lacks)
}

// salvage finds what a task keeps as it runs again. With the same inputs, a person's arguments still apply.
func (d *decider) salvage(v *Verdict, stale bool) {
	v.Edits = map[int]Remark{}
	if v.Settled {
		maps.Copy(v.Edits, v.Remarks)
	}
	starts := v.TaskID == d.from.ID
	if starts && len(d.Arguments) > 0 {
		v.Edits[d.from.Item] = Remark{Arguments: d.Arguments}
	}
	if v.Tool.Read && v.Settled && !stale && v.Output != nil && (!starts || d.from.Item > 0) {
		v.Keeps = slices.DeleteFunc(slices.Clone(v.Done), func(item int) bool { return starts && item == d.from.Item })
	}
}
