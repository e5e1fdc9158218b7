package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// job is all that is known of one run and its sub-agents.
type job struct {
	workload
	id       string
	headless bool
	// What the person did, by label. retried is when they last found a write missing, and had it sent again.
	approved map[string]approval
	retried  map[string]time.Time
	// What Plait said, the run's own result first, or why it never did.
	results []plait.Result
	err     error
	// What reached the model and the tools.
	ledger []entry
	faults []struck
}

type approval struct {
	at        time.Time
	arguments json.RawMessage
}

type entry struct {
	rig.Call
	label string
}

func labelOf(call rig.Call) string {
	return rig.Arg[string](call, "id") + rig.Arg[string](call, "input")
}

// receipt is in a tool's answer, and tells it from the answer to any other call.
func receipt(call rig.Call) string {
	return fmt.Sprintf("%s at %d.", labelOf(call), call.Start.UnixNano())
}

// memo is too large for history.
func (j *job) memo() string { return strings.Repeat(j.id, 2000) }

// arrived is the ledger of some tools or models, by label.
func (j *job) arrived(names ...string) map[string][]entry {
	found := map[string][]entry{}
	for _, e := range j.ledger {
		if slices.Contains(names, e.Name) {
			found[e.label] = append(found[e.label], e)
		}
	}
	return found
}

// unit is what a result says of one call to a tool.
type unit struct {
	label   string
	task    plait.Task
	call    plait.Call
	code    plait.Code
	message string
}

func (u unit) done() bool {
	return u.call.Status == plait.CallSucceeded || strings.HasPrefix(u.message, "the call ran")
}

func (u unit) unknown() bool { return u.code == plait.CodeOutcomeUnknown }

func (u unit) writes() bool { return slices.Contains(writeTools, u.task.ToolName) }

func units(results ...plait.Result) (all []unit) {
	for _, result := range results {
		for _, task := range result.Tasks {
			add := func(item int, code plait.Code, message string) {
				u := unit{task: task, code: code, message: message}
				u.label = strings.ReplaceAll(labelOf(rig.Call{Body: task.Arguments}), "${index}", strconv.Itoa(item))
				for _, call := range result.Calls {
					if call.Step == protocol.TaskStep(task.TaskID, item+1) && !call.Dropped {
						u.call = call
					}
				}
				all = append(all, u)
			}
			if task.Loop == nil {
				add(-1, task.FailureCode, task.Message)
				continue
			}
			for item := range task.Loop.Total {
				var failure plait.ItemFailure
				if i := slices.IndexFunc(task.Loop.Failures, func(f plait.ItemFailure) bool { return f.Index == item }); i >= 0 {
					failure = task.Loop.Failures[i]
				}
				add(item, failure.FailureCode, failure.Message)
			}
		}
	}
	return all
}

// soakChecks each list what is wrong with a job.
var soakChecks = []struct {
	name string
	find func(*job) []string
}{
	{"runs lost or failed", (*job).failed},
	{"finished reads made again", (*job).readAgain},
	{"writes sent twice", (*job).sentTwice},
	{"writes not as approved", (*job).unapproved},
	{"writes misreported", (*job).misreported},
	{"writes wrongly undone", (*job).wronglyUndone},
	{"writes left standing, or undos misreported", (*job).leftStanding},
	{"limits passed", (*job).pastLimits},
}

// rejected reports whether the request was turned away, with nothing done, because the store was down.
func (j *job) rejected() bool {
	return j.results[0].Status == plait.StatusRejected && j.results[0].FailureCode == plait.CodeStorageFailed && len(j.ledger) == 0
}

// failed allows only the failures that the workload or the person brought about, and unknown outcomes.
func (j *job) failed() (found []string) {
	if j.err != nil {
		return []string{j.err.Error()}
	}
	if j.rejected() {
		return nil
	}
	limited := func(message string) bool {
		return j.maxTasks > 0 && strings.Contains(message, "max_tasks") || j.maxTokens > 0 && strings.Contains(message, "max_tokens")
	}
	stopped := limited(j.results[0].Message)
	for _, result := range j.results {
		meant := limited(result.Message) || stopped && result.FailureCode == plait.CodeCancelled || j.failFast && result.FailureCode == plait.CodeTaskFailed
		if result.FinalAnswer != rig.Answer && !meant {
			found = append(found, fmt.Sprintf("%s is %s: %s: %s", result.RequestID, result.Status, result.FailureCode, result.Message))
		}
		excused := result.Status != plait.StatusOK
		for _, u := range units(result) {
			switch {
			case u.call.Status == plait.CallSucceeded:
			case u.done(), limited(u.message), u.code == plait.CodeDenied && !j.headless, u.task.ToolName == "refuse" && u.code == plait.CodeToolError,
				u.task.ToolName != "look" && (u.unknown() || u.code == plait.CodeDuplicateWrite):
				excused = true // what follows it may be skipped
			case !excused || u.code != "" && (result.Status == plait.StatusOK || j.failFast):
				found = append(found, fmt.Sprintf("%s is %s: %s: %s", u.label, u.task.State, u.code, u.message))
			}
		}
	}
	return found
}

// readAgain finds a read that arrived more often than it was cut short. A dropped draft's reads are made anew.
func (j *job) readAgain() (found []string) {
	reads, allowed := j.arrived("look"), map[string]int{}
	for _, result := range j.results {
		for _, u := range units(result) { // a sub-agent that wrote nothing may run twice, with the same labels
			allowed[u.label] += 1 + count(u.call.Attempts, func(a plait.Attempt) bool { return a.Status != plait.AttemptSucceeded })
			if !u.done() || slices.ContainsFunc(result.Calls, func(c plait.Call) bool { return c.Dropped && c.Round == u.task.Round }) {
				delete(reads, u.label)
			}
		}
	}
	for label, arrived := range reads {
		if allowed[label] > 0 && len(arrived) > allowed[label] {
			found = append(found, fmt.Sprintf("%s arrived %d times", label, len(arrived)))
		}
	}
	return found
}

// sentTwice leaves out only the window that cannot be closed: a worker is paused with
// a write on its way, and a person retries that write meanwhile. Both have the same key.
func (j *job) sentTwice() (found []string) {
	all := units(j.results...)
	for label, sent := range j.arrived(writeTools...) {
		caught := count(j.faults, func(f struck) bool {
			begun := func(u unit) bool {
				return u.label == label && len(u.call.Attempts) > 1 && u.call.StartedAt.Before(f.at)
			}
			return f.name == longPause && f.at.Before(j.retried[label]) && slices.ContainsFunc(all, begun)
		})
		if len(sent) > 1+caught || slices.ContainsFunc(sent, func(e entry) bool { return e.Key != sent[0].Key }) {
			found = append(found, fmt.Sprintf("%s arrived %d times", label, len(sent)))
		}
	}
	return found
}

func (j *job) unapproved() (found []string) {
	for label, sent := range j.arrived(writeTools...) {
		approval, approved := j.approved[label]
		for _, e := range sent {
			memo := rig.Arg[string](e.Call, "memo")
			if memo != "" && memo != j.memo() && (!j.review || memo != editedMemo) {
				found = append(found, label+" has the wrong memo")
			} else if !j.headless && (!approved || e.Start.Before(approval.at) || memo != rig.Arg[string](rig.Call{Body: approval.arguments}, "memo")) {
				found = append(found, label+" was not approved")
			}
		}
	}
	return found
}

func (j *job) misreported() (found []string) {
	unreported := j.arrived(writeTools...)
	sent := maps.Clone(unreported)
	all := units(j.results...)
	for _, u := range all {
		if !u.writes() {
			continue
		}
		if u.done() || u.unknown() {
			delete(unreported, u.label)
		}
		if u.done() && sent[u.label] == nil {
			found = append(found, u.label+" is said to be done, and never arrived")
		}
		hides := func(parent unit) bool {
			told := parent.unknown() || !u.unknown() && (parent.done() || strings.Contains(parent.message, "taken effect"))
			return strings.HasPrefix(u.label, parent.label+"/") && parent.code != plait.CodeDuplicateWrite && !told
		}
		if (u.done() || u.unknown()) && j.results[0].Status == plait.StatusOK && slices.ContainsFunc(all, hides) {
			found = append(found, u.label+" is known only to its sub-agent")
		}
	}
	for label := range unreported {
		found = append(found, label+" arrived, and is said to be neither done nor unknown")
	}
	return found
}

func (j *job) pastLimits() (found []string) {
	models := j.arrived("planner", "joiner")
	inputs, tokens, dearest := map[string]bool{}, 0, 0
	for _, asked := range models { // once each, as the tokens of an attempt that died cannot be known
		_, reply := j.script(asked[0].Call)
		cost := rig.InputTokens + len(reply)/rig.RunesPerToken + 1
		inputs[inputPattern.FindString(asked[0].label)], tokens, dearest = true, tokens+cost, max(dearest, cost)
	}
	if j.maxTokens > 0 && tokens > j.maxTokens+soakConcurrency*dearest {
		found = append(found, fmt.Sprintf("%d tokens", tokens))
	}
	if tasks := len(j.arrived("look")) + len(j.arrived(writeTools...)) + len(inputs) - 1; j.maxTasks > 0 && tasks > j.maxTasks {
		found = append(found, fmt.Sprintf("%d tasks", tasks))
	}
	if open := j.mostOpen(); open > soakConcurrency {
		found = append(found, fmt.Sprintf("%d calls at once", open))
	}
	return found
}

// mostOpen counts only calls whose answers were used. Any other may be one that the run had given up.
func (j *job) mostOpen() (most int) {
	all := units(j.results...)
	used := slices.DeleteFunc(slices.Clone(j.ledger), func(e entry) bool {
		return !slices.ContainsFunc(all, func(u unit) bool { return bytes.Contains(u.task.Output, []byte(receipt(e.Call))) })
	})
	for _, e := range used {
		most = max(most, count(used, func(other entry) bool { return other.openAt(e.Start) }))
	}
	return most
}

func (e entry) openAt(moment time.Time) bool { return !e.Start.After(moment) && e.End.After(moment) }

func count[T any](all []T, counts func(T) bool) (n int) {
	for _, one := range all {
		if counts(one) {
			n++
		}
	}
	return n
}
