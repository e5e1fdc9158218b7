package fork

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
)

// today has a read and a write on each of two servers: get and put on a, look and send on b.
func today() *spec.Agent {
	agent := &spec.Agent{Name: "a"}
	for i, name := range []string{"get", "put", "look", "send"} {
		policy := spec.Policy{Source: []string{"a", "b"}[i/2], Effect: []plait.Effect{plait.EffectRead, plait.EffectWrite}[i%2]}
		agent.Tools = append(agent.Tools, spec.Tool{Name: name, Original: name, Policy: policy})
	}
	return agent
}

// sourceOf reads tasks such as "put $1 undone", which complete unless they say otherwise. A "|" ends a round.
func sourceOf(lines ...string) *Source {
	s := &Source{ID: "r", Request: plait.Request{Input: "q"}, Rounds: []Round{{}}}
	for _, line := range lines {
		if line == "|" {
			s.Rounds[len(s.Rounds)-1].Reason = "more"
			s.Rounds = append(s.Rounds, Round{})
			continue
		}
		words := strings.Fields(line)
		tools := today().Tools
		t := Task{Tool: ToolOf(tools[slices.IndexFunc(tools, func(t spec.Tool) bool { return t.Name == words[0] })])}
		t.TaskID, t.Round, t.ToolName, t.State, t.Output = len(s.Tasks)+1, len(s.Rounds), words[0], plait.TaskCompleted, json.RawMessage("1")
		w := Write{Run: "r", Step: t.step(), Home: t.step(), Tool: t.Tool, Outcome: plait.OutcomeCompleted, Output: t.Output}
		for _, word := range words[1:] {
			switch word {
			case "undone":
				w.Outcome = plait.OutcomeUndone
			case "unknown":
				t.State, w.Outcome, w.Output = plait.TaskFailed, plait.OutcomeUnknown, nil
			case "simulated":
				t.Simulated, w.Outcome = true, ""
			case "failed", "skipped", "cancelled":
				t.State, w.Outcome = plait.TaskState(word), ""
			case "loop":
				t.Loops, t.Loop, t.Done = true, &plait.Loop{Total: 3, Completed: 3}, []int{1, 2, 3}
			default:
				var id int
				_, _ = fmt.Sscanf(word, "$%d", &id)
				t.Dependencies = append(t.Dependencies, id)
			}
		}
		if s.Tasks = append(s.Tasks, t); !t.Tool.Read && w.Outcome != "" {
			s.Writes = append(s.Writes, w)
		}
	}
	return s
}

func again(d Decision) (ids []int) {
	for _, v := range d.Verdicts {
		if v.Why != "" {
			ids = append(ids, v.TaskID)
		}
	}
	return ids
}

func TestWhatRunsAgain(t *testing.T) {
	for name, c := range map[string]struct {
		plan, from, resend string
		set                func(*Source)
		again              []int
		rounds             int
	}{
		"only what depends on the step":          {plan: "get, get, put $1, look $2", from: "task-2", again: []int{2, 4}, rounds: 1},
		"a read after a write that runs again":   {plan: "get, put $1, get, look", from: "task-1", again: []int{1, 2, 3}, rounds: 1},
		"not a write after one":                  {plan: "put, put", from: "task-1", again: []int{1}, rounds: 1},
		"nothing, from the join":                 {plan: "get, put failed, put skipped, send unknown", from: "join-1", rounds: 1},
		"what a failed write held back":          {plan: "put failed, put skipped, send", from: "task-1", again: []int{1, 2}, rounds: 1},
		"not what lacks an input too":            {plan: "look failed, put failed, put $1 skipped", from: "task-2", again: []int{2}, rounds: 1},
		"what was undone, and what used it":      {plan: "put undone, look $1, send", from: "join-1", again: []int{1, 2}, rounds: 1},
		"what was simulated":                     {plan: "get, put simulated, get", from: "join-1", again: []int{2, 3}, rounds: 1},
		"what had not ended":                     {plan: "get, look cancelled, send $2 cancelled", from: "join-1", again: []int{2, 3}, rounds: 1},
		"what is resent":                         {plan: "put, look $1, send", from: "join-1", resend: "task-1", again: []int{1, 2}, rounds: 1},
		"no later round":                         {plan: "get, |, put", from: "task-1", again: []int{1}, rounds: 1},
		"no earlier round":                       {plan: "put failed, |, get, put $2", from: "task-2", again: []int{2, 3}, rounds: 2},
		"none, from the planner":                 {plan: "get, put", from: "plan-1"},
		"none, from a replan":                    {plan: "get, |, put", from: "replan-2", rounds: 1},
		"every failure that fail_fast stops for": {plan: "get failed, look failed", from: "task-1", set: func(s *Source) { s.Code = plait.CodeTaskFailed }, again: []int{1, 2}, rounds: 1},
		"all of a round that fell":               {plan: "put undone, send failed, put skipped", from: "join-1", set: func(s *Source) { s.Atomic = true }, again: []int{1, 2, 3}, rounds: 1},
		"not one that a model saw fall":          {plan: "put undone, send failed, |, get", from: "join-2", set: func(s *Source) { s.Atomic = true }, rounds: 2},
	} {
		source := sourceOf(strings.Split(c.plan, ", ")...)
		if c.set != nil {
			c.set(source)
		}
		d, err := Decide(source, plait.Fork{From: c.from, Resend: strings.Fields(c.resend)}, today())
		require.NoError(t, err, name)
		assert.Equal(t, c.again, again(d), name)
		assert.Equal(t, c.rounds, d.Rounds, name)
	}
}

func TestAnElementRunsAgainAlone(t *testing.T) {
	d, err := Decide(sourceOf("get loop"), plait.Fork{From: "task-1.2", Arguments: json.RawMessage(`{}`)}, today())
	require.NoError(t, err)
	assert.Equal(t, []int{1, 3}, d.Verdicts[0].Keeps)
	assert.Equal(t, map[int]Remark{2: {Arguments: json.RawMessage(`{}`)}}, d.Verdicts[0].Edits)
}

func TestRefusals(t *testing.T) {
	arguments := json.RawMessage(`{}`)
	for want, request := range map[string]plait.Fork{
		`no step "task-9" to fork from; it has task-1 (get), task-2 (get), task-3 (put), task-4 (send), task-5 (get), plan-1, join-1, replan-2, join-2`: {From: "task-9"},
		"say which step of run r":      {},
		`no step "join-3"`:             {From: "join-3"},
		`no step "task-01"`:            {From: "task-01"},
		"task-1 is no loop":            {From: "task-1.1"},
		"neither completed nor failed": {From: "task-2.4"},
		"takes no arguments":           {From: "join-1", Arguments: arguments},
		"such as task-2.1":             {From: "task-2", Arguments: arguments},
		"task-1 is a read":             {From: "join-1", Resend: []string{"task-1"}},
		"nothing to resend":            {From: "join-1", Resend: []string{"task-4"}},
		`"r"; its writes that took effect, or may have: task-3 (put)`:                                           {From: "join-1", Resend: []string{"r"}},
		"task-3 of run r is to be resent":                                                                       {From: "join-2", Resend: []string{"task-3"}},
		"task-4 of run r has been undone, and a model came to task-5 by its result; fork from task-4 or join-1": {From: "task-5"},
	} {
		_, err := Decide(sourceOf("get", "get loop", "put", "send undone", "|", "get"), request, today())
		assert.ErrorContains(t, err, want)
	}
	for want, change := range map[string]func(*spec.Tool){
		"no longer has":                 func(t *spec.Tool) { t.Policy.Source = "elsewhere" },
		"effect has since become write": func(t *spec.Tool) { t.Policy.Effect = plait.EffectWrite },
	} {
		agent := today()
		change(&agent.Tools[0])
		_, err := Decide(sourceOf("get"), plait.Fork{From: "join-1"}, agent)
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatARequestCarriesOver(t *testing.T) {
	source := &Source{ID: "r", Agent: "a", Request: plait.Request{
		Agent: "agents/a.yaml", Input: "q", Workspace: "w", Model: "m/1", Approval: plait.ApprovalAuto, Interactive: true, Session: "s",
		Context: &plait.Context{"who": "ada"}, Controls: plait.Controls{ReadOnly: new(true), MaxTokens: new(5), MaxTasks: new(6)},
	}}
	got, err := source.Carry(plait.Request{Agent: "a", Controls: plait.Controls{MaxTokens: new(50)}})
	require.NoError(t, err)
	assert.Equal(t, plait.Request{
		Agent: "agents/a.yaml", Input: "q", Workspace: "w", Model: "m/1",
		Context: &plait.Context{"who": "ada"}, Controls: plait.Controls{ReadOnly: new(true), MaxTokens: new(50), MaxTasks: new(6)},
	}, got)
	twice, err := source.Carry(got)
	require.NoError(t, err)
	assert.Equal(t, got, twice)

	source.Request.Approval = plait.ApprovalDeny
	for want, request := range map[string]plait.Request{
		"agent": {Agent: "b"}, "input": {Input: "other"}, "workspace": {Workspace: "x"}, "context": {Context: &plait.Context{"who": "bob"}},
		"read_only": {Controls: plait.Controls{ReadOnly: new(false)}}, "approval: deny": {Approval: plait.ApprovalAuto},
	} {
		_, err := source.Carry(request)
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatARollbackLeaves(t *testing.T) {
	made := func(step string, undo spec.UndoKind, delegated bool) Write {
		return Write{Run: "r", Step: step, Outcome: plait.OutcomeCompleted, Output: json.RawMessage("1"), Undo: undo, Delegated: delegated}
	}
	source := &Source{Writes: []Write{
		made("task-1", spec.UndoCall, false), made("task-2", spec.UndoCall, false), made("task-3", spec.UndoCall, false), made("task-4", "", false),
		made("task-5", spec.UndoCall, true), made("task-5/task-1", spec.UndoCall, false),
		made("task-6", spec.UndoCall, true), made("task-6/task-1", "", false),
		made("task-7", spec.UndoAgent, true), made("task-7/task-1", spec.UndoFile, false), made("task-7/task-2", "", false),
	}}
	source.RolledBack("r", []protocol.Deed{{Step: "task-2", State: plait.UndoFailed}, {Step: "task-3", State: plait.UndoUnknown}, {Step: "task-5", State: plait.UndoPending}})
	var got []string
	for _, w := range source.Writes {
		got = append(got, string(w.Outcome))
	}
	assert.Equal(t, "undone completed unknown completed completed completed undone undone completed undone completed", strings.Join(got, " "))
	assert.Nil(t, source.Writes[8].Output, "the answer of a sub-agent whose work is partly undone is not inherited")
}

func precedent(task int, id string) *protocol.Precedent {
	told := plait.TurnCall{Call: id, Outcome: plait.OutcomeCompleted}
	return &protocol.Precedent{Name: "r/" + id, Task: task, Print: "t." + id, Told: told, Output: protocol.Inline(id)}
}

// match words what becomes of a task's calls: = is inherited, ! refused, + sent, and ?x asked about beside x.
func match(l *Ledger, task int, ids string) string {
	var calls []Call
	for id := range strings.FieldsSeq(ids) {
		calls = append(calls, Call{Print: "t." + id})
	}
	var out []string
	for _, m := range l.Match(task, calls, false) {
		_, sent, _ := strings.Cut(m.Caution, ": ")
		switch sent, _, _ = strings.Cut(sent, " "); {
		case m.Inherits != nil:
			out = append(out, "=")
		case m.Repeats:
			out = append(out, "!")
		case sent != "":
			out = append(out, "?"+sent)
		default:
			out = append(out, "+")
		}
	}
	return strings.Join(out, " ")
}

func TestWhichCallsAreTheSourcesWrites(t *testing.T) {
	for name, c := range map[string]struct {
		task        int
		calls, want string
		set         func(b *protocol.Precedent)
	}{
		"moved and grown":        {1, "z b a", "+ = =", nil},
		"one changed":            {1, "a B", "= ?b", nil},
		"both changed":           {1, "A B", "?a ?b", nil},
		"changed among new ones": {1, "z a B", "?b = ?b", nil},
		"once more than before":  {1, "a b b", "= = !", nil},
		"resent":                 {1, "a b", "= +", func(b *protocol.Precedent) { b.Resend = true }},
		"resent and changed":     {1, "a B", "= +", func(b *protocol.Precedent) { b.Resend = true }},
		"in doubt":               {1, "a b c", "= ! +", func(b *protocol.Precedent) { b.Output = protocol.Value{} }},
		"changed by an approver": {1, "a B", "= =", func(b *protocol.Precedent) { b.Planned = "t.B" }},
		"of a later round":       {1, "a b", "= =", func(b *protocol.Precedent) { b.Task = 0 }},
		"of a later task":        {1, "a c", "= +", func(b *protocol.Precedent) { b.Task = 2 }},
		"a later shell command":  {1, "a b c", "= ! +", func(b *protocol.Precedent) { b.Task, b.Exempt = 0, true }},
		"tried by another task":  {5, "A", "?a", nil},
	} {
		l := &Ledger{Precedents: []*protocol.Precedent{precedent(1, "a"), precedent(1, "b")}}
		if c.set != nil {
			c.set(l.Precedents[1])
		}
		assert.Equal(t, c.want, match(l, c.task, c.calls), name)
	}
}

// Random sources are forked, and each write that runs again gets its old arguments or new ones.
func TestAForkRepeatsNoWriteAndRerunsOnlyWhatDependsOnItsStep(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(16, 7)), map[string]int{}
	for range 3000 {
		lines := make([]string, 1+random.IntN(8))
		for i := range lines {
			lines[i] = today().Tools[random.IntN(4)].Name
			for dep := range i {
				if random.IntN(4) == 0 {
					lines[i] += fmt.Sprint(" $", dep+1)
				}
			}
		}
		source := sourceOf(lines...)
		request := plait.Fork{From: source.Tasks[random.IntN(len(lines))].step()}
		if len(source.Writes) > 0 && random.IntN(3) == 0 {
			request.Resend = []string{source.Writes[random.IntN(len(source.Writes))].Step}
		}
		d, err := Decide(source, request, today())
		require.NoError(t, err)

		var reached func(Task) bool
		reached = func(t Task) bool {
			return t.step() == request.From || slices.Contains(request.Resend, t.step()) || slices.ContainsFunc(source.Tasks[:t.TaskID-1], func(before Task) bool {
				return (slices.Contains(t.Dependencies, before.TaskID) || t.Tool.Read && !before.Tool.Read && t.Tool.Source == before.Tool.Source) && reached(before)
			})
		}
		ledger := new(Ledger)
		for _, w := range d.Writes {
			p := precedent(w.Task(), w.Step)
			p.Resend, p.Taken = w.Resend, w.Taken
			ledger.Precedents = append(ledger.Precedents, p)
		}
		pages := []writes.Page{ledger.Page()}
		for _, v := range d.Verdicts {
			require.Equal(t, reached(*v.Task), v.Why != "", "%s of %q with %+v", v.step(), lines, request)
			if v.Tool.Read {
				continue
			}
			resent := slices.Contains(request.Resend, v.step())
			_, refusal := writes.Judge(writes.Repeats(protocol.Earlier{}, pages, "t."+v.step()), random.IntN(2) == 0, false)
			require.Equal(t, resent, refusal == nil, "a later round sends it again only if it is resent")
			if v.Why == "" {
				continue
			}
			changed := random.IntN(2) == 0
			got := match(ledger, v.TaskID, v.step()+strings.Repeat("'", map[bool]int{true: 1}[changed]))[:1]
			if seen[got]++; !resent {
				require.Equal(t, map[bool]string{false: "=", true: "?"}[changed], got)
			} else if !changed {
				require.Equal(t, "+", got)
			}
		}
	}
	assert.Greater(t, min(seen["="], seen["?"], seen["+"]), 100)
}
