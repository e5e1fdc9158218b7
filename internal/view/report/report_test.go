package report

import (
	"errors"
	"fmt"
	"html"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	dom "golang.org/x/net/html"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/internal/view/sample"
)

func render(t testing.TB, r plait.Result) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, write(&out, r, sample.Now))
	return out.String()
}

// tasks makes a task of each list: its id, then its dependencies.
func tasks(lists ...[]int) []plait.Task {
	var all []plait.Task
	for _, list := range lists {
		all = append(all, sample.Task(list[0], fmt.Sprint("tool", list[0]), `{}`, list[1:]...))
	}
	return all
}

// runOf makes a run of calls that are written as "step from to".
func runOf(t *testing.T, tasks []plait.Task, calls string) *outline.Run {
	t.Helper()
	r := sample.Run(plait.StatusOK, tasks)
	for call := range strings.SplitSeq(calls, ",") {
		var step string
		var from, to int
		_, err := fmt.Sscan(call, &step, &from, &to)
		require.NoError(t, err)
		r.Calls = append(r.Calls, sample.Call(step, from, to))
	}
	r.Replans = strings.Count(calls, "replan")
	protocol.ForgetRounds(&r)
	protocol.InferRounds(&r)
	return outline.Of(r, sample.Now)
}

func TestCriticalPath(t *testing.T) {
	for name, test := range map[string]struct {
		tasks       []plait.Task
		calls, want string
	}{
		"the dependency that ended last": {
			tasks([]int{1}, []int{2}, []int{3}, []int{4, 1, 2}),
			"plan-1 0 1000, task-1 1000 1500, task-2 1000 3000, task-3 1000 3005, task-4 3010 4000, join-1 4000 5000", "plan-1 task-2 task-4 join-1",
		},
		"a planner that outlasts its tasks": {
			tasks([]int{1}), "plan-1 0 1000, task-1 200 300, join-1 1000 2000", "plan-1 join-1",
		},
		"a step written long after its dependency ended": {
			tasks([]int{1}, []int{2, 1}), "plan-1 0 1000, task-1 200 300, task-2 800 2000, join-1 2000 3000", "plan-1 task-2 join-1",
		},
		"a dependency that ends while the plan streams": {
			tasks([]int{1}, []int{2, 1}), "plan-1 0 1000, task-1 200 790, task-2 800 2000, join-1 2000 3000", "plan-1 task-1 task-2 join-1",
		},
		"a wait for a slot": {
			tasks([]int{1}), "plan-1 0 1000, task-1.1 1000 1500, task-1.2 1000 1900, task-1.3 1505 2500, join-1 2500 3000", "plan-1 task-1.1 task-1.3 join-1",
		},
		"a loop that stalls": {
			tasks([]int{1}), "plan-1 0 1000, task-1.1 1000 1500, task-1.2 2500 3000, join-1 3000 4000", "plan-1 task-1.1 task-1.2 join-1",
		},
		"a wait for a person": {
			tasks([]int{1}, []int{2}, []int{3, 1}),
			"plan-1 0 1000, task-1 1000 1500, task-2 1000 2000, task-3 90000 91000, join-1 91000 92000", "plan-1 task-1 task-3 join-1",
		},
		"a second round that uses the first": {
			tasks([]int{1}, []int{3, 1}),
			"plan-1 0 10, task-1 10 20, join-1 20 30, replan-2 30 50, task-3 40 60, join-2 60 70", "plan-1 task-1 join-1 replan-2 task-3 join-2",
		},
		"a fixed plan":       {tasks([]int{1}, []int{2, 1}), "task-1 0 500, task-2 500 900", "task-1 task-2"},
		"calls with no time": {tasks([]int{1}, []int{2, 1}), "plan-1 0 0, task-1 0 0, task-2 0 0, join-1 0 0", "plan-1 task-1 task-2 join-1"},
		"clocks that differ": {tasks([]int{1}), "plan-1 0 1000, task-1 1000 2040, join-1 2000 3000", "plan-1 task-1 join-1"},
	} {
		var got []string
		for _, l := range criticalPath(runOf(t, test.tasks, test.calls)) {
			got = append(got, l.call.Step)
		}
		assert.Equal(t, test.want, strings.Join(got, " "), name)
	}
}

func TestPlannerIsCriticalUntilItsTaskStarts(t *testing.T) {
	path := criticalPath(runOf(t, tasks([]int{1}), "plan-1 0 1000, task-1 200 3000"))
	require.Len(t, path, 2)
	assert.Equal(t, sample.At(200), path[0].until)
}

func TestTimeSaved(t *testing.T) {
	for name, test := range map[string]struct {
		run  *outline.Run
		want time.Duration
	}{
		"three at once":                  {runOf(t, tasks([]int{1}), "task-1.1 0 1000, task-1.2 0 1000, task-1.3 200 700"), 1500 * time.Millisecond},
		"one after another":              {runOf(t, tasks([]int{1}), "plan-1 0 1000, task-1 1500 2000"), 0},
		"a night's wait for a person":    {outline.Of(sample.Overnight(), sample.Now), 600 * time.Millisecond},
		"backoff is not work":            {outline.Of(sample.Failed(), sample.Now), 0},
		"a dropped call is not a saving": {outline.Of(sample.Replanned(), sample.Now), 1880 * time.Millisecond},
	} {
		assert.Equal(t, test.want, overlapOf(test.run).saved(), name)
	}
}

func TestLongPauseLeavesRoomForTheWork(t *testing.T) {
	run := outline.Of(sample.Overnight(), sample.Now)
	a := axisOf(run, overlapOf(run))
	require.Len(t, a.pauses, 1)
	assert.InDelta(t, axisWidth/6, a.x(a.pauses[0].to)-a.x(a.pauses[0].from), 1)
	assert.InDelta(t, axisWidth, a.x(run.End), 0.01)
}

func TestGraphLeavesOutImpliedEdges(t *testing.T) {
	run := runOf(t, tasks([]int{1}, []int{2}, []int{3, 1}, []int{4, 1, 3}), "plan-1 0 1, join-1 2 3")
	var edges []string
	for _, b := range slices.Concat(columnsOf(run.Rounds[0], nil)...) {
		for _, from := range b.needs {
			edges = append(edges, from.steps[0].Name+" "+b.steps[0].Name)
		}
	}
	assert.ElementsMatch(t, []string{"plan-1 task-1", "plan-1 task-2", "task-1 task-3", "task-3 task-4", "task-4 join-1", "task-2 join-1"}, edges)
}

func TestAPageSaysWhatWasUndoneAndWhatStands(t *testing.T) {
	page := html.UnescapeString(render(t, sample.Undone()))
	for _, want := range []string{"2 writes undone", "3 undos", `cancel_flight("f-1")`, "<i>undone</i>", "<i>1 undone</i>", "<em>not undone</em>", "Takes back task-2.2"} {
		assert.True(t, strings.Contains(page, want), want)
	}
}

func TestEveryPageIsWholeAndInert(t *testing.T) {
	runs := sample.All()
	runs["empty"] = plait.Result{}
	for name, r := range runs {
		t.Run(name, func(t *testing.T) {
			page := render(t, r)
			assertInert(t, page)
			attempts := 0
			for _, call := range r.Calls {
				attempts += len(call.Attempts)
			}
			assert.Equal(t, attempts, strings.Count(page, `<tr class="attempt`))
			assert.Less(t, len(page), 5<<20)
			assert.LessOrEqual(t, strings.Count(page, `class="lane`), 2*ownLanes)
			assert.LessOrEqual(t, strings.Count(page, `class="node`), mostColumns*mostBoxes)
			for _, broken := range []string{"NaN", "Inf", "ZgotmplZ", "%!"} {
				assert.False(t, strings.Contains(page, broken), broken)
			}
		})
	}
}

// assertInert checks that a page can run nothing and load nothing, and that its links lead somewhere.
func assertInert(t *testing.T, page string) {
	t.Helper()
	root, err := dom.Parse(strings.NewReader(page))
	require.NoError(t, err)
	ids, links := map[string]bool{}, map[string]bool{}
	for n := range root.Descendants() {
		if n.Type == dom.ElementNode && slices.Contains([]string{"script", "img", "link", "iframe", "form"}, n.Data) {
			t.Errorf("the page has a %s", n.Data)
		}
		for _, a := range n.Attr {
			switch {
			case a.Key == "id":
				ids["#"+a.Val] = true
			case a.Key == "href":
				links[a.Val] = true
			case a.Key == "src" || a.Key == "style" || strings.HasPrefix(a.Key, "on"):
				t.Errorf("a %s has %s", n.Data, a.Key)
			}
		}
	}
	for link := range links {
		assert.True(t, ids[link], link)
	}
}

func TestHostileTextStaysText(t *testing.T) {
	page := render(t, sample.Hostile())
	assert.True(t, text.Safe(page) == page, "the page has a control character")
	assert.Greater(t, strings.Count(html.UnescapeString(page), text.Safe(sample.Attack)), 20)
}

func TestLargeValuesAreClippedVisibly(t *testing.T) {
	r := sample.Overnight()
	r.Tasks[0].Output = jsonx.Must(strings.Repeat("é", 1<<20))
	page := render(t, r)
	assert.Less(t, len(page), 100_000)
	assert.Contains(t, page, "Clipped after 8,000 bytes")
}

type fullDisk struct{}

var errFull = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestWriteReportsItsWriter(t *testing.T) {
	assert.ErrorIs(t, Write(fullDisk{}, sample.Rejected()), errFull)
}

func BenchmarkWide(b *testing.B) {
	r := sample.Wide(5000)
	for b.Loop() {
		render(b, r)
	}
}
