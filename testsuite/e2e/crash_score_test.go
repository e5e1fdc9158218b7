package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// score is the outcome of one kill.
type score struct {
	victim, point                          string
	lost, writesRepeated, finishedRepeated int
	// unrecorded counts repeated calls that had answered, but that Temporal had not recorded.
	unrecorded int
	// unknown counts writes that ended as outcome_unknown.
	unknown int
	// From the restart, resume is the time to the run's next call or its end, and finish to its end.
	resume, finish time.Duration
}

type scoreboard struct {
	mu     sync.Mutex
	scores []score
}

func (b *scoreboard) add(s score) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.scores = append(b.scores, s)
}

func (b *scoreboard) String() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tkills\truns\twrites\tfinished calls\tunrecorded\toutcome\tresume\t\tend")
	fmt.Fprintln(table, "\t\tlost\trepeated\trepeated\tcalls repeated\tunknown\tmedian\tworst\tmedian\tworst")
	for _, group := range slices.Concat(killPoints, []string{workerAlone, workerWithServer, "all"}) {
		var count int
		var sum score
		var resumes, finishes []time.Duration
		for _, s := range b.scores {
			if group != s.point && group != s.victim && group != "all" {
				continue
			}
			count++
			sum.lost, sum.writesRepeated, sum.finishedRepeated = sum.lost+s.lost, sum.writesRepeated+s.writesRepeated, sum.finishedRepeated+s.finishedRepeated
			sum.unrecorded, sum.unknown = sum.unrecorded+s.unrecorded, sum.unknown+s.unknown
			if s.lost == 0 {
				resumes, finishes = append(resumes, s.resume), append(finishes, s.finish)
			}
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%s\t%s\n", group, count,
			sum.lost, sum.writesRepeated, sum.finishedRepeated, sum.unrecorded, sum.unknown, medianAndWorst(resumes), medianAndWorst(finishes))
	}
	table.Flush()
	return out.String()
}

func medianAndWorst(times []time.Duration) string {
	n := len(times)
	if n == 0 {
		return "-\t-"
	}
	slices.Sort(times)
	return seconds((times[(n-1)/2]+times[n/2])/2) + "\t" + seconds(times[n-1])
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
