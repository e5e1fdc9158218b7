package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// workload is a kind of run. In its plans @ stands for the run's input, which is
// a job's id or, for a sub-agent, that id and a suffix. So each call's first
// argument, its label, says whose it is. A plan's first label is in no other.
type workload struct {
	name string
	// settings, if set, is its agent's own YAML: tools, controls and the like.
	settings string
	// rounds are the run's plans, and sub those of each of its sub-agents.
	rounds, sub []string
	// A workload with maxTasks or maxTokens asks for more than that.
	maxTasks, maxTokens int
	// With review a person always attends.
	review, atomic, failFast bool
}

const soakConcurrency = 3

// writeTools are the tools whose calls must arrive once, and as approved. The one read is look.
// Two more write: refuse, which always fails and changes nothing, and unbook.
var writeTools = []string{"pay", "book"}

const undoable = `tools: {book: {undo: "unbook($args.id, $result.receipt)"}}`

var workloads = []workload{
	{name: "graph", rounds: []string{`
1. look("@/a")
2. look("@/b")
3. look("@/c") after $1
4. pay("@/d") after $3
5. pay("@/e")
6. look("@/f")
7. join()`}},
	{name: "loops", rounds: []string{`
1. look("@/a")
2. look("@/b${index}") for $item in [1, 2, 3, 4, 5]
3. pay("@/c${index}") for $item in $2
4. join()`}},
	{name: "large values", rounds: []string{`
1. look("@/a", large=true)
2. pay("@/b", $1.memo)
3. pay("@/c", $2.memo)
4. join()`}},
	{name: "replans", rounds: []string{`
1. look("@/a")
2. pay("@/b")
3. pay("@/c${index}") for $item in [1, 2]
4. join()`, `
5. look("@/d")
6. pay("@/b")
7. pay("@/c${index}") for $item in [1, 2, 3]
8. join()`}},
	{name: "sub-agents", rounds: []string{`
1. look("@/a")
2. b("@s${index}") for $item in [1, 2]
3. join()`, `
4. look("@/b")
5. b("@s0")
6. join()`}, sub: []string{`
1. look("@/a")
2. look("@/b${index}") for $item in [1, 2, 3]
3. pay("@/c") after $1
4. join()`}},
	{name: "task limit", maxTasks: 16, rounds: []string{fanOut}, sub: []string{`
1. look("@/a")
2. pay("@/b${index}") for $item in [1, 2, 3]
3. join()`}},
	{name: "token limit", maxTokens: 500, rounds: []string{fanOut}, sub: []string{`
1. pay("@/a")
2. join()`}},
	{name: "review", review: true, rounds: []string{`
1. look("@/a")
2. pay("@/b") after $1
3. pay("@/c${index}") for $item in [1, 2, 3]
4. pay("@/d") after $2
5. join()`}},
	{name: "atomic", atomic: true, settings: undoable, rounds: bookings},
	{name: "atomic, reviewed and failing", atomic: true, review: true, failFast: true, settings: undoable, rounds: bookings},
}

// The first round of bookings stands, unless a person or a fault fells it. The second falls.
var bookings = []string{`
1. look("@/a")
2. book("@/b") after $1
3. join()`, `
4. book("@/c")
5. book("@/d${index}") for $item in [1, 2]
6. refuse("@/e")
7. join()`}

const fanOut = `
1. look("@/a")
2. b("@s${index}") for $item in [1, 2, 3, 4, 5, 6]
3. join()`

// A fault costs a call one of its retries, and these come far faster than the defaults are meant for.
const soakAgent = `
approval: ask
retry: {max_attempts: 100, transport_retries: 99}
`

const conversing = "\njoiner: null\n"

var (
	inputPattern = regexp.MustCompile(`(job-\d+)(s\d+)?`)
	labelPattern = regexp.MustCompile(`@/\w+`)
)

// work plays the model, the tools and the person for a soak's runs.
type work struct {
	*project
	seed uint64
	// calling is offered a value as each call arrives.
	calling chan struct{}
	jobs    sync.Map
}

func newWork(p *project, seed uint64) *work {
	w := &work{project: p, seed: seed, calling: make(chan struct{})}
	// Each workload has an agent with a joiner of its own, and one whose run is a conversation.
	for n, workload := range workloads {
		agent := soakAgent + cmp.Or(workload.settings, "tools: {pay: {parallel: true}, b: {parallel: true, approval: auto}}") + "\nagents: [b]"
		p.Agent(fmt.Sprint("a", n), agent)
		p.Agent(fmt.Sprint("a", n, "c"), agent+conversing)
	}
	p.Agent("b", soakAgent+conversing)
	p.Script("planner", rig.ReplyFunc(w.reply))
	p.Script("joiner", rig.ReplyFunc(w.reply))
	p.SetTool("look", rig.Tool{Params: []string{"id:string", "large:boolean?"}, ReadOnly: true, Run: w.serve})
	for _, name := range append([]string{"refuse", "unbook"}, writeTools...) {
		p.SetTool(name, rig.Tool{Params: []string{"id:string", "memo:string?"}, Run: w.serve})
	}
	return w
}

// roll is a number below n that depends only on the seed and on what it is for.
func (w *work) roll(what string, n int) int {
	return rand.New(rand.NewPCG(w.seed, uint64(crc32.ChecksumIEEE([]byte(what))))).IntN(n)
}

func (w *work) arrive() {
	select {
	case w.calling <- struct{}{}:
	default:
	}
}

// jobOf is the job that a prompt or a label names first.
func (w *work) jobOf(text string) *job {
	j, _ := w.jobs.Load(inputPattern.FindStringSubmatch(text)[1])
	return j.(*job)
}

func (w *work) reply(call rig.Call) rig.Reply {
	w.arrive()
	_, reply := w.jobOf(call.Prompt).script(call)
	return rig.Stream{Parts: []rig.Part{reply}, FirstToken: 50 * time.Millisecond, PerToken: 5 * time.Millisecond}
}

// script names a model call, and has its reply. It goes by the prompt alone, as any call may come again.
func (w workload) script(call rig.Call) (label string, reply rig.Text) {
	input := inputPattern.FindStringSubmatch(call.Prompt)
	rounds := w.rounds
	if input[2] != "" {
		rounds = w.sub
	}
	own := strings.NewReplacer("@", input[0]).Replace
	next := slices.IndexFunc(rounds, func(plan string) bool { return !strings.Contains(call.Prompt, own(labelPattern.FindString(plan))) })
	label = fmt.Sprintf("%s/%s%d", input[0], call.Name, next)
	switch {
	case next < 0:
		return label, rig.Finish(rig.Answer)
	case call.Name == "joiner":
		return label, rig.Replan("there is more to do")
	}
	return label, rig.Text(own(rounds[next]))
}

// serve is every tool. A write takes effect as it arrives.
func (w *work) serve(ctx context.Context, call rig.Call) (any, error) {
	if w.arrive(); call.Name == "refuse" {
		return nil, errors.New("it is full")
	}
	result := struct {
		Receipt string `json:"receipt"`
		Memo    string `json:"memo,omitempty"`
	}{receipt(call), rig.Arg[string](call, "memo")}
	if rig.Arg[bool](call, "large") {
		result.Memo = w.jobOf(labelOf(call)).memo()
	}
	return result, rig.Sleep(ctx, time.Duration(w.roll(labelOf(call), 300))*time.Millisecond)
}

// attend takes the nth job to its end, and reads its sub-agents' results.
func (w *work) attend(ctx context.Context, n int) {
	j := &job{workload: workloads[n%len(workloads)], id: fmt.Sprint("job-", n), approved: map[string]approval{}, retried: map[string]time.Time{}}
	j.headless = w.roll(j.id, 3) == 0 && !j.review
	w.jobs.Store(j.id, j)
	agent := fmt.Sprint("a", n%len(workloads), []string{"", "c"}[(n%len(workloads)+n/len(workloads))%2])
	request := plait.Request{Agent: agent, Input: j.id, Interactive: !j.headless, Controls: plait.Controls{Concurrency: new(soakConcurrency), MaxTokens: &j.maxTokens}}
	request.Controls.Review, request.Controls.Atomic, request.Controls.FailFast = &j.review, &j.atomic, &j.failFast
	if j.headless {
		request.Approval = plait.ApprovalAuto
	}
	if j.maxTasks > 0 {
		request.Controls.MaxTasks = &j.maxTasks
	}
	result, err := persist(ctx, func(ctx context.Context) (plait.Result, error) { return w.runs.Start(ctx, j.id, request) })
	for err == nil && !j.headless && !result.Status.Done() {
		time.Sleep(time.Second)
		result, err = persist(ctx, func(ctx context.Context) (plait.Result, error) {
			result, err := w.runs.Showing(starter.Detail{Asks: starter.All}).Status(ctx, j.id)
			for _, ask := range result.Waiting {
				w.settle(ctx, j, ask)
			}
			return result, err
		})
	}
	wait := func(id string) (plait.Result, error) {
		return persist(ctx, func(ctx context.Context) (plait.Result, error) { return w.runs.Wait(ctx, id) })
	}
	if err == nil {
		result, err = wait(j.id)
	}
	j.results, j.err = []plait.Result{result}, err
	for _, u := range units(result) {
		if u.task.ToolName != "b" || u.call.Step == "" {
			continue
		}
		child, err := wait(protocol.ChildID(j.id, u.call.Step))
		if !errors.Is(err, starter.ErrNotFound) { // or it was never started
			j.results, j.err = append(j.results, child), errors.Join(j.err, err)
		}
	}
}

// approves denies one write in eight, and notes the others as they were first shown.
func (w *work) approves(j *job, arguments json.RawMessage) bool {
	label := labelOf(rig.Call{Body: arguments})
	approve := w.roll("approve "+label, 8) > 0
	if _, known := j.approved[label]; approve && !known {
		j.approved[label] = approval{time.Now(), arguments}
	}
	return approve
}

// editedMemo is what the person adds to a write.
const editedMemo = "edited"

// reviews denies one review in eight. Of the others' changes it edits one in four, and drops what approves would deny.
func (w *work) reviews(j *job, ask plait.Ask) plait.AnswerSignal {
	answer := plait.AnswerSignal{Step: ask.Step, AskID: ask.AskID, Approve: new(w.roll(j.id+ask.Step, 8) > 0)}
	if !*answer.Approve {
		return answer
	}
	answer.Amendment = &plait.Amendment{Edits: map[string]json.RawMessage{}}
	for _, change := range ask.Changes {
		label, arguments := labelOf(rig.Call{Body: change.Arguments}), change.Arguments
		edits := w.roll("edit "+label, 4) == 0
		if edits {
			arguments = fmt.Appendf(nil, `{"id":%q,"memo":%q}`, label, editedMemo)
		}
		if !w.approves(j, arguments) {
			answer.Drop = append(answer.Drop, change.Step)
		} else if edits {
			answer.Edits[change.Step] = arguments
		}
	}
	return answer
}

// settle is the person. An answer that is lost or refused needs no handling,
// since an ask that is still open comes again.
func (w *work) settle(ctx context.Context, j *job, ask plait.Ask) {
	if strings.HasPrefix(string(ask.Arguments), `"`) {
		return // only a preview, as the store is down, and nobody signs what they cannot read
	}
	switch ask.Kind {
	case plait.AskApproval:
		_ = w.runs.Answer(ctx, j.id, plait.AnswerSignal{Step: ask.Step, AskID: ask.AskID, Approve: new(w.approves(j, ask.Arguments))})
	case plait.AskChanges:
		_ = w.runs.Answer(ctx, j.id, w.reviews(j, ask))
	case plait.AskRetry: // only of a write that the ledger does not have, as the ask advises
		label := labelOf(rig.Call{Body: ask.Arguments})
		retry := slices.Contains(writeTools, ask.Tool) && !slices.ContainsFunc(w.ToolCalls(ask.Tool), func(call rig.Call) bool { return labelOf(call) == label })
		if retry {
			j.retried[label] = time.Now()
		}
		_ = w.runs.Retry(ctx, j.id, plait.RetrySignal{Step: ask.Step, ExpectedFailedAttempt: ask.FailedAttempt, Skip: !retry})
	default:
		w.t.Errorf("%s has an ask of the kind %s", j.id, ask.Kind)
	}
}

// persist tries until ctx ends. It waits little at first, as a paused worker may
// have the request, and then longer, as the machine may be slow.
func persist(ctx context.Context, try func(context.Context) (plait.Result, error)) (plait.Result, error) {
	for wait := 2 * time.Second; ; wait += time.Second / 2 {
		trying, cancel := context.WithTimeout(ctx, wait)
		result, err := try(trying)
		if cancel(); err == nil || errors.Is(err, starter.ErrNotFound) || rig.Sleep(ctx, 500*time.Millisecond) != nil {
			return result, err
		}
	}
}

// evidence gives each job its part of the ledger, and the faults.
func (w *work) evidence(faults []struck) (jobs evidence) {
	for _, call := range w.ModelCalls("") {
		j := w.jobOf(call.Prompt)
		label, _ := j.script(call)
		j.ledger = append(j.ledger, entry{call, label})
	}
	for _, call := range w.ToolCalls("") {
		j := w.jobOf(labelOf(call))
		j.ledger = append(j.ledger, entry{call, labelOf(call)})
	}
	for _, j := range w.jobs.Range {
		j.(*job).faults = faults
		jobs = append(jobs, j.(*job))
	}
	return jobs
}
