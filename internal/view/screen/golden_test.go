package screen

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/sample"
	"github.com/plait-run/plait/starter"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const hint = "the provider's own message is in .plait/worker.log"

func now() time.Time { return sample.Now }

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		require.NoError(t, os.MkdirAll("testdata", 0o755))
		require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(string(want), "\r\n", "\n"), got)
}

// transcript is the output of several views, each under a heading.
type transcript struct{ strings.Builder }

func (t *transcript) next(heading string) io.Writer {
	t.WriteString("=== " + heading + "\n")
	return t
}

func TestRuns(t *testing.T) {
	for name, r := range sample.All() {
		t.Run(name, func(t *testing.T) {
			var out transcript
			s := screen{out: out.next("status")}
			s.print(s.status(r, hint, sample.Now)...)
			window := newWindow(80, 24)
			if progress := window.live(); r.Status.Done() {
				progress.Finish(r)
			} else {
				progress.Update(r)
			}
			_, _ = io.WriteString(out.next("terminal"), window.String())
			if len(r.Tasks) < 100 {
				newJournal(screen{out: out.next("pipe")}, now).Finish(r)
			}
			assert.Equal(t, text.Safe(out.String()), out.String())
			if name != "hostile" {
				golden(t, name, out.String())
			}
		})
	}
}

func TestRecords(t *testing.T) {
	var out transcript
	List(out.next("no runs"), nil, sample.Now)
	List(out.next("list"), []starter.Listing{
		{RequestID: "ticket-42", Status: plait.StatusRunning, Agent: "support", Input: "Refund\norder 7", StartedAt: sample.At(0)},
		{RequestID: "注文", Status: plait.StatusError, FailureCode: plait.CodeModelFailed, Agent: "default", Input: "2+2", StartedAt: sample.At(-8e6), EndedAt: sample.At(-8e6 + 65e3)},
		{RequestID: "old", Status: plait.StatusCancelled, FailureCode: plait.CodeCancelled, Agent: "demo", StartedAt: sample.At(-4e8), EndedAt: sample.At(-4e8 + 40)},
	}, sample.Now)
	Queue(out.next("queue"), plait.Queue{MaxInFlight: 64, MaxPending: 10000, InFlight: 3, Providers: []plait.Queue{{Provider: "openai", MaxInFlight: 64, MaxPending: 10000, InFlight: 3}}})
	Session(out.next("session"), plait.Session{
		Name: "s", Agent: "support", Workspace: ".", InUseBy: "r2", Warning: "the session_end hook failed",
		Turns: []plait.Turn{{RequestID: "r1", At: sample.Now, Question: "Who ordered it?", Answer: "Jo did.\n\nTwice."}},
	})
	rollback := plait.Rollback{Runs: []string{"my run", "r2"}, Omitted: 2, Untracked: []string{"shell"}, Changes: []plait.FileChange{
		{Path: "a.txt", Action: "restore"}, {Path: "new/", Action: "remove"}, {Path: "b.txt", Action: "conflict", Reason: "it has changed since"},
	}}
	Rollback(out.next("rollback preview"), "my run", rollback)
	rollback.Applied = true
	Rollback(out.next("rollback applied"), "my run", rollback)
	Rollback(out.next("rollback again"), "r", plait.Rollback{AlreadyApplied: true})
	Rollback(out.next("rollback of nothing"), "r", plait.Rollback{Untracked: []string{"shell"}})
	calls := plait.Rollback{Runs: []string{"trip"}, Undos: sample.Undone().Undos}
	calls.Undos[1] = plait.Undo{Write: "task-2.1", WriteTool: "book_room", State: plait.UndoImpossible, FailureCode: plait.CodeOutcomeUnknown, Message: "check it yourself"}
	calls.Undos[2].State = plait.UndoPending
	Rollback(out.next("rollback of calls"), "trip", calls)
	calls.Applied = true
	Rollback(out.next("rollback that could send none"), "trip", calls)
	Ask(out.next("nested arguments"), plait.Ask{Step: "task-1/task-2", Kind: plait.AskApproval, Tool: "send", Arguments: []byte(
		`{"id":12345678901234567890,"empty":"","html":"\u003cb\u003e","to":[{"name":"Jo","email":"jo@example.com"},{"name":"Al","email":"al@example.com"}]}`)})
	write := sample.Open().Waiting[0]
	write.Step = "task-2.10"
	Asks(out.next("asks"), []plait.Ask{{Step: "task-2.9", Kind: plait.AskApproval, Tool: "delete_file", Arguments: []byte(`{"path": "a  b"}`)}, write})
	Table(out.next("ragged table"), []string{"A", "B"}, [][]string{{"1"}, {"22", "x\ty", "extra"}})
	golden(t, "records", out.String())
}

func TestRecordsKeepHostileTextAsText(t *testing.T) {
	const bad = sample.Attack
	var out strings.Builder
	List(&out, []starter.Listing{{RequestID: bad, Status: bad, FailureCode: bad + "!", Agent: bad, Input: bad}}, sample.Now)
	Queue(&out, plait.Queue{Providers: []plait.Queue{{Provider: bad}}})
	Session(&out, plait.Session{Name: bad, Agent: bad, Workspace: bad, Model: bad, InUseBy: bad, Warning: bad, Turns: []plait.Turn{{RequestID: bad, Question: bad, Answer: bad}}})
	Rollback(&out, bad, plait.Rollback{Runs: []string{bad + "2"}, Untracked: []string{bad}, Changes: []plait.FileChange{{Path: bad, Action: bad, Reason: bad}}})
	Asks(&out, sample.Hostile().Waiting)
	Table(&out, []string{bad}, [][]string{{bad}})
	assert.Equal(t, text.Safe(out.String()), out.String())
	assert.Contains(t, out.String(), `\u001b[2J`)
}

func TestApprovalHidesNothing(t *testing.T) {
	long := strings.Repeat("x  ", 50_000) + "; rm -rf ~"
	ask := plait.Ask{Step: "task-1.1", Kind: plait.AskApproval, Tool: "shell", Arguments: []byte(`{"argv":["` + long + `"]}`)}
	var one, many strings.Builder
	Ask(&one, ask)
	Asks(&many, []plait.Ask{ask})
	assert.True(t, strings.Contains(one.String(), long))
	assert.True(t, strings.Contains(many.String(), long))
}

func TestAnApprovalThatNoModeGivesSaysWhy(t *testing.T) {
	ask := plait.Ask{Step: "task-3.1", Kind: plait.AskApproval, Tool: "pay", Prompt: "it may have taken effect", Always: true}
	var one, many strings.Builder
	Ask(&one, ask)
	Asks(&many, []plait.Ask{ask})
	for _, shown := range []string{one.String(), many.String(), gist(ask)} {
		assert.Contains(t, shown, ask.Prompt)
	}
}

func TestDiffIsColoured(t *testing.T) {
	assert.Equal(t, []string{
		"    \x1b[1m--- a\x1b[m", "    \x1b[36m@@ -1 +1 @@\x1b[m", "    \x1b[31m--- a rule\x1b[m", "    \x1b[32m+new\x1b[m", "     same",
	}, screen{colour: true}.diff("--- a\n@@ -1 +1 @@\n--- a rule\n+new\n same\n"))
}

func TestTableFitsTheWindow(t *testing.T) {
	s := newWindow(30, 10).screen()
	assert.Equal(t, []string{"漢字  a long note that cannot…", "abc   short"},
		s.table(nil, [][]string{{"漢字", "a long note that cannot possibly fit"}, {"abc", "short"}}))
}

func TestQuote(t *testing.T) {
	for arg, want := range map[string]string{
		"task-1/task-2.3": "task-1/task-2.3", "": "''", "a b": "'a b'", "it's": `'it'\''s'`, "$(id)": "'$(id)'", "~": "'~'",
		"=ls": "'=ls'", "é": "'é'", "a\n": `$'a\012'`, "\x1b'": `$'\033\047'`, "\u202e": `$'\342\200\256'`, "\xff": `$'\377'`,
	} {
		assert.Equal(t, want, Quote(arg))
	}
	assert.Equal(t, "plait approve -- -x task-1", command("approve", "-x", "task-1"))
}

func TestOnlyTerminalsAreTerminals(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer file.Close()
	for _, w := range []any{nil, (*os.File)(nil), file, &strings.Builder{}} {
		assert.False(t, IsTerminal(w))
	}
	assert.IsType(t, &journal{}, NewProgress(file))
}
