package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

type evidence []*job

// struck is a fault that was made.
type struck struct {
	name string
	at   time.Time
}

// longPause outlasts an activity's heartbeat timeout, and at times a workflow task's too.
const longPause = "worker paused past its timeouts"

// report has a soak's figures. A fault counts only if some run had calls both before and after it.
func (jobs evidence) report(faults []struck) string {
	figures := map[string]int{}
	for _, fault := range faults {
		some := func(j *job, is func(entry) bool) bool { return slices.ContainsFunc(j.ledger, is) }
		before := func(e entry) bool { return e.Start.Before(fault.at) }
		after := func(e entry) bool { return e.End.After(fault.at) }
		if slices.ContainsFunc(jobs, func(j *job) bool { return some(j, before) && some(j, after) }) {
			figures["faults"]++
			figures["faults: "+fault.name]++
		}
		if slices.ContainsFunc(jobs, func(j *job) bool { return some(j, func(e entry) bool { return e.openAt(fault.at) }) }) {
			figures["faults while a call was open"]++
		}
	}
	var resumes []time.Duration
	for _, j := range jobs {
		j.tally(figures)
		for _, calls := range j.arrived("planner", "joiner", "look") {
			for i, e := range calls[1:] {
				if cut := calls[i]; cut.HungUp && e.Start.After(cut.End) {
					resumes = append(resumes, e.Start.Sub(cut.End).Round(100*time.Millisecond))
				}
			}
		}
	}
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		fmt.Fprintf(&out, "%6d  %s\n", figures[name], name)
	}
	if n := len(resumes); n > 0 {
		slices.Sort(resumes)
		fmt.Fprintf(&out, "%6d  reads and model calls cut off, and resumed after %v (median), %v (9 in 10), %v (worst)", n, resumes[n/2], resumes[n*9/10], resumes[n-1])
	}
	return out.String()
}

func (j *job) tally(figures map[string]int) {
	if j.rejected() {
		figures["requests rejected while the store was down"]++
		return
	}
	figures["runs"]++
	figures["runs: "+j.name]++
	figures["runs that ended "+cmp.Or(string(j.results[0].FailureCode), string(j.results[0].Status))]++
	figures["runs' sub-agents"] += len(j.results) - 1
	for _, check := range soakChecks {
		figures["wrong: "+check.name] += len(check.find(j))
	}
	sent := j.arrived(writeTools...)
	figures["writes that arrived"] += len(sent)
	figures["writes that arrived edited"] += count(j.ledger, func(e entry) bool { return rig.Arg[string](e.Call, "memo") == editedMemo })
	figures["reviews decided"] += count(j.results[0].Decisions, func(d plait.Decision) bool { return d.Kind == plait.AskChanges })
	figures["undos that arrived"] += len(j.arrived("unbook"))
	for _, undo := range j.results[0].Undos {
		figures["undos that ended "+string(undo.State)]++
	}
	figures["writes that a person retried"] += len(j.retried)
	figures["writes that a person retried, and that arrived twice"] += count(slices.Collect(maps.Keys(j.retried)), func(label string) bool { return len(sent[label]) > 1 })
	for _, u := range units(j.results...) {
		switch {
		case !u.writes():
		case u.unknown() && sent[u.label] == nil:
			figures["writes that ended outcome_unknown, and never arrived"]++
		case u.code != "":
			figures["writes that ended "+string(u.code)]++
		case u.call.Status == plait.CallSucceeded:
			figures["writes that ended well"]++
		}
	}
}
