package screen

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/sample"
)

// window is as much of a terminal as the live view uses. Any other sequence
// stays in its rows, where a test will see it.
type window struct {
	width, height, cursor int
	rows                  []string
}

func newWindow(width, height int) *window { return &window{width: width, height: height} }

var (
	colours  = regexp.MustCompile(`\x1b\[\d*m`)
	controls = regexp.MustCompile(`\r\x1b\[(\d*)A|\x1b\[2K(.*)\r\n|\x1b\[J|(?s:.)`)
)

func (w *window) Write(data []byte) (int, error) {
	for _, match := range controls.FindAllStringSubmatch(colours.ReplaceAllString(string(data), ""), -1) {
		switch {
		case match[0] == ansi.EraseScreenBelow:
			w.rows = w.rows[:w.cursor]
		case strings.HasPrefix(match[0], "\r\x1b"):
			up, _ := strconv.Atoi(match[1])
			w.cursor -= max(up, 1)
		default:
			w.rows = slices.Replace(w.rows, w.cursor, min(w.cursor+1, len(w.rows)), strings.TrimSuffix(strings.TrimPrefix(match[0], ansi.EraseEntireLine), "\r\n"))
			w.cursor++
		}
	}
	return len(data), nil
}

func (w *window) narrow(width int) {
	w.rows = strings.Split(ansi.Hardwrap(strings.Join(w.rows, "\n"), width, true), "\n")
	w.width, w.cursor = width, len(w.rows)
}

func (w *window) String() string { return strings.Join(w.rows, "\n") + "\n" }

func (w *window) screen() screen {
	return screen{out: w, colour: true, size: func() (int, int) { return w.width, w.height }}
}

func (w *window) live() *live { return &live{screen: w.screen(), now: now} }

// halfway is a wide run with 32 tasks at work, after many failures.
func halfway() plait.Result {
	r := sample.Wide(5000)
	r.Status, r.Calls = plait.StatusRunning, r.Calls[:2501]
	for i := range r.Tasks {
		switch task := &r.Tasks[i]; {
		case i >= 2532:
			task.State = plait.TaskReady
		case i >= 2500:
			task.State = plait.TaskRunning
		case i%10 == 0:
			task.State, task.FailureCode = plait.TaskFailed, plait.CodeToolError
		}
	}
	return r
}

func TestLiveViewFitsAnyWindow(t *testing.T) {
	runs := sample.All()
	runs["halfway"] = halfway()
	for name, r := range runs {
		for _, size := range [][2]int{{2, 2}, {12, 4}, {40, 10}, {80, 24}, {300, 100}} {
			w := newWindow(size[0], size[1])
			w.live().Update(r)
			assert.Less(t, len(w.rows), w.height, "%s in %v", name, size)
			for _, row := range w.rows {
				assert.Less(t, cells(row), w.width, "%s in %v", name, size)
				assert.Equal(t, text.Safe(row), row)
			}
		}
	}
}

func TestLiveViewWrapsAWarning(t *testing.T) {
	w, r := newWindow(80, 24), sample.Open()
	r.Warnings = []string{strings.Repeat("a cause, ", 30) + "so run this", strings.Repeat("endless ", 200)}
	w.live().Update(r)
	assert.Contains(t, w.String(), "so run this")
	assert.Regexp(t, `warning: (endless.*\n){4}endless.*…\nrunning`, w.String())
}

func TestLiveViewFollowsTheWork(t *testing.T) {
	w := newWindow(80, 24)
	w.live().Update(halfway())
	golden(t, "halfway", w.String())
}

func TestLiveViewOfASummary(t *testing.T) {
	w := newWindow(80, 12)
	progress, r := w.live(), halfway()
	progress.Update(r)
	r.Truncated, r.Tasks = true, r.Tasks[4500:]
	r.Calls = []plait.Call{sample.Call("task-2500", 5000, 5500), sample.Tried("task-2501", "", 5500, 5500)}
	progress.Update(r)
	assert.Regexp(t, `⠹ 2501 … +500ms`, w.String(), "the task at work is known only by its call")
	assert.Contains(t, w.String(), "running · 12.1s", "the run began before the summary's first call")
}

func TestLiveViewKeepsALoopsStart(t *testing.T) {
	w, r := newWindow(80, 24), sample.Open()
	progress := w.live()
	progress.Update(r)
	want := []string{w.rows[1], strings.Replace(w.rows[2], "⠙", "⠹", 1)}
	r.Truncated, r.Calls = true, []plait.Call{r.Calls[0], sample.Tried("task-2.2", "", 5900, 5900)}
	progress.Update(r)
	assert.Equal(t, want, w.rows[1:3])
}

func TestLiveViewLeavesNoTrace(t *testing.T) {
	w := newWindow(100, 30)
	w.rows, w.cursor = []string{"$ plait run"}, 1
	progress := w.live()
	progress.Update(halfway())
	progress.Update(sample.Open())
	w.narrow(45)
	progress.Update(sample.Open())
	progress.Clear()
	progress.Clear()
	assert.Equal(t, "$ plait run\n", w.String())

	progress.Update(sample.Open())
	progress.Finish(sample.Replanned())
	progress.Clear()
	fresh := newWindow(45, 30)
	fresh.live().Finish(sample.Replanned())
	assert.Equal(t, "$ plait run\n"+fresh.String(), w.String())
}

func TestJournalSaysEachThingOnce(t *testing.T) {
	var out strings.Builder
	progress := newJournal(screen{out: &out}, now)
	r := sample.Open()
	progress.Update(r)
	out.Reset()
	progress.Update(r)
	summary := r
	summary.Truncated, summary.Tasks, summary.Calls = true, r.Tasks[3:], nil
	progress.Update(summary)
	progress.Update(r)
	assert.Empty(t, out.String())

	r.Tasks[3].State, r.Waiting = plait.TaskCompleted, r.Waiting[1:]
	r.Waiting[0].AskID = "ask-4"
	progress.Update(r)
	assert.Equal(t, `task-4 completed · write_file(path="notes.md", content=$1) ← 1
task-5 asks: Which region? [Europe | Asia]
  plait answer 'Jo'\''s run' task-5 TEXT
`, out.String())
}

func TestJournalSumsUpALongLoop(t *testing.T) {
	var out strings.Builder
	progress := newJournal(screen{out: &out}, now)
	r := sample.Run(plait.StatusRunning, []plait.Task{sample.In(plait.TaskRunning, sample.Task(1, "send", `{}`))})
	for i := range 500 {
		r.Waiting = append(r.Waiting, plait.Ask{Step: fmt.Sprint("task-1.", i+1), Kind: plait.AskApproval, Tool: "send"})
	}
	for done := range 500 {
		r.Tasks[0].Loop = &plait.Loop{Total: 500, Completed: done}
		progress.Update(r)
	}
	assert.Equal(t, loopLines, strings.Count(out.String(), "task-1 running"))
	assert.Equal(t, loopLines+1, strings.Count(out.String(), "plait approve"))
	assert.Contains(t, out.String(), "plait approve vendors-7 task-1\n")
}

func BenchmarkUpdate(b *testing.B) {
	r, progress := halfway(), newWindow(120, 40).live()
	for b.Loop() {
		progress.Update(r)
	}
}

func TestTheLiveViewShowsTheLatestWarnings(t *testing.T) {
	w := newWindow(80, 24)
	w.live().Update(plait.Result{Status: plait.StatusRunning, Warnings: []string{"old", "newer", "set A_KEY"}})
	assert.Contains(t, w.String(), "warning: newer\nwarning: set A_KEY\n")
	assert.NotContains(t, w.String(), "old")
}

func TestTheAnswerShowsSafelyWhileItIsWritten(t *testing.T) {
	w := newWindow(30, 12)
	progress, r := w.live(), halfway()
	progress.Say(strings.Repeat("many words 文字 ", 200) + "\n\x1b[2J\tthe end")
	progress.Update(r)
	assert.Less(t, len(w.rows), 12)
	for _, row := range w.rows {
		assert.Less(t, cells(row), 30)
	}
	assert.Equal(t, `  \u001b[2J    the end`, w.rows[len(w.rows)-1])

	progress.Say("another")
	progress.Update(r)
	assert.NotContains(t, w.String(), "words")
	progress.Finish(r)
	assert.NotContains(t, w.String(), "another", "the answer is printed in its place")
}
