package eval

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/match"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/internal/view/screen"
)

// missesShown bounds the table of misses. The JSON report has every row.
const missesShown = 50

// differencesShown bounds what is said of one row's writes.
const differencesShown = 5

// Print writes the report for people. The totals come last, to stay on the screen.
func (r *Report) Print(w io.Writer) {
	var misses [][]string
	var accounts []string
	for _, o := range r.Rows {
		got := text.Line(o.Answer, 100)
		if o.Verdict == Failed {
			got = outline.Problem(o.FailureCode, o.Message, 100)
		}
		if o.Verdict == Correct {
			continue
		}
		verdict, account := string(o.Verdict), match.Account(o.Differences, differencesShown)
		if o.Unapproved > 0 {
			account = append(account, outline.Count(o.Unapproved, "call")+" failed for want of approval")
		}
		if o.answered {
			verdict += " calls"
		}
		misses = append(misses, []string{text.Line(o.ID, 24), o.RunID, verdict, text.Line(strings.Join(o.Expected, " | "), 30), got})
		if len(account) > 0 && len(misses) <= missesShown {
			accounts = append(accounts, "Row "+text.Line(o.ID, 24)+":\n  "+strings.Join(account, "\n  ")+"\n")
		}
	}
	if len(misses) > 0 {
		screen.Table(w, []string{"ID", "RUN", "VERDICT", "EXPECTED", "GOT"}, misses[:min(len(misses), missesShown)])
		if more := len(misses) - missesShown; more > 0 {
			fmt.Fprintf(w, "and %s more, which --json lists\n", outline.Number(more))
		}
		fmt.Fprintln(w)
	}
	for _, account := range accounts {
		fmt.Fprintln(w, account)
	}
	for _, line := range r.totals() {
		fmt.Fprintf(w, "%-12s%s\n", line[0], text.Line(line[1], 1000))
	}
}

func (r *Report) totals() [][2]string {
	n := outline.Number
	lines := [][2]string{
		{"Evaluation", outline.Join(", ", r.ID, r.Dataset, "agent "+r.Agent, r.Model)},
		{"Scoring", r.Rule.String()},
		{"Accuracy", fmt.Sprintf("%s (%s of %s correct, %s wrong, %s failed)", Percent(r.Correct, r.Total), n(r.Correct), n(r.Total), n(r.Wrong), n(r.Failed))},
	}
	var checked, simulated string
	if r.WritesChecked > 0 {
		checked = fmt.Sprintf("as expected in %s of %s", n(r.WritesChecked-r.WritesWrong), outline.Count(r.WritesChecked, "checked row"))
	}
	if r.Simulated {
		simulated = "simulated, so none was sent"
	}
	if writes := outline.Join("; ", checked, simulated); writes != "" {
		lines = append(lines, [2]string{"Writes", writes})
	}
	if r.Unapproved > 0 {
		lines = append(lines, [2]string{"Approval", outline.Count(r.Unapproved, "call") + " failed for want of approval"})
	}
	if len(r.Skipped) > 0 {
		lines = append(lines, [2]string{"Skipped", outline.Count(len(r.Skipped), "bad row")})
	}
	return append(lines,
		[2]string{"Latency", r.latency()},
		[2]string{"Tokens", fmt.Sprintf("%s (%s in, %s out)", strings.TrimSuffix(outline.Tokens(r.Usage), " tokens"), n(r.Usage.InputTokens), n(r.Usage.OutputTokens))},
		[2]string{"Calls", n(r.Usage.ModelCalls) + " model, " + n(r.Usage.ToolCalls) + " tool"},
		[2]string{"Cost", cmp.Or(outline.Cost(r.Usage), "not known; set prices in the agent file")},
		[2]string{"Replans", n(r.Replans)},
		[2]string{"Repairs", n(r.Repairs)},
	)
}

func (r *Report) latency() string {
	l, d := r.Latency, outline.Duration
	runs := outline.Count(l.Runs, "answered run")
	if left := r.Correct + r.Wrong - l.Runs; left > 0 {
		runs += ", without " + outline.Number(left) + " that waited for a worker"
	}
	if l.Runs == 0 {
		return "none (" + runs + ")"
	}
	return fmt.Sprintf("p50 %s, p90 %s, p95 %s, p99 %s, max %s (%s)", d(l.P50), d(l.P90), d(l.P95), d(l.P99), d(l.Max), runs)
}

// Percent rounds down, so that a near miss never reads as 100% or as the bar that it missed.
func Percent(part, whole int) string {
	tenths := 1000 * part / whole
	return fmt.Sprintf("%d.%d%%", tenths/10, tenths%10)
}

// Advice names the flags that may be worth giving next.
func (r *Report) Advice() []string {
	var advice []string
	wordy := 0
	for _, o := range r.Rows {
		if o.wordy {
			wordy++
		}
	}
	if r.Resumed > 0 {
		advice = append(advice, fmt.Sprintf("Reused %s from earlier; --fresh starts over.", outline.Count(r.Resumed, "run")))
	}
	if wordy > 0 {
		advice = append(advice, fmt.Sprintf("--match contains would accept %s, and needs no new run.", outline.Count(wordy, "more answer")))
	}
	if r.Unapproved > 0 && !r.Simulated {
		advice = append(advice, "Nobody can approve a call here, so a row that needs one is not correct. --simulate lists writes without approval.")
	}
	if r.Failed > 0 {
		advice = append(advice, fmt.Sprintf("--retry-failed would repeat %s.", outline.Count(r.Failed, "failed run")))
	}
	return advice
}
