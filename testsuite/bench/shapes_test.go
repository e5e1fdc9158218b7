package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// The scripted model's pace: that of a fast hosted one.
const (
	firstToken    = 400 * time.Millisecond
	perToken      = time.Second / 80
	bytesPerToken = 4
)

const answer = "Thought: The results answer the question.\nAction: Finish(the answer)"

// speaking is how long the model takes to say text.
func speaking(text string) time.Duration {
	return firstToken + time.Duration((len(text)+bytesPerToken-1)/bytesPerToken)*perToken
}

// call is a tool call, or with each set, one call for every element of the list
// that its dependency returns.
type call struct {
	tool, text string
	takes      time.Duration
	after      []int
	each       bool
}

type shape struct {
	name  string
	calls []call
	// stepwise says that the model must read each result before it can choose the next call.
	stepwise bool
}

const listed = 20

func searches(n int) []call {
	var calls []call
	for i, tenths := range []time.Duration{9, 3, 6, 4, 10, 3, 7, 5}[:n] {
		calls = append(calls, call{tool: "search", text: fmt.Sprintf("encyclopedia entry for subject %d", i), takes: tenths * 100 * time.Millisecond})
	}
	return calls
}

// shapes are two lookups to compare, a fan-out, a graph, a chain, a list that is
// known only at run time, and a search whose every step the model has to think about.
func shapes() []shape {
	dag := searches(4)
	for id := 1; id <= 4; id++ {
		dag = append(dag, call{"compute", fmt.Sprintf("scale the figure in ${%d}", id), 400 * time.Millisecond, []int{id}, false})
	}
	dag = append(dag, call{"compute", "largest of ${5} ${6} ${7} ${8}", 400 * time.Millisecond, []int{5, 6, 7, 8}, false})
	chain := []call{{tool: "step", text: "start", takes: 50 * time.Millisecond}}
	for id := 1; id < 10; id++ {
		chain = append(chain, call{"step", fmt.Sprintf("${%d}", id), 50 * time.Millisecond, []int{id}, false})
	}
	return []shape{
		{name: "compare2", calls: searches(2)}, {name: "fan8", calls: searches(8)}, {name: "dag9", calls: dag}, {name: "chain10", calls: chain},
		{name: "map20", calls: []call{
			{tool: "list_items", text: "reports of 2026", takes: 400 * time.Millisecond},
			{tool: "read_page", takes: 500 * time.Millisecond, after: []int{1}, each: true},
		}},
		{name: "rounds6", calls: searches(6), stepwise: true},
	}
}

// rounds splits the calls by the reply that makes them.
func (s shape) rounds() [][]call {
	if s.stepwise {
		return slices.Collect(slices.Chunk(s.calls, 1))
	}
	return [][]call{s.calls}
}

// plans is the model's reply for each round.
func (s shape) plans() (plans []string) {
	first := 1
	for _, round := range s.rounds() {
		plans = append(plans, strings.Join(lines(round, first), ""))
		first += len(round) + 1
	}
	return plans
}

func lines(round []call, first int) []string {
	var lines []string
	for i, c := range round {
		if c.each {
			lines = append(lines, fmt.Sprintf("%d. %s($item) for $item in $%d\n", first+i, c.tool, c.after[0]))
		} else {
			lines = append(lines, fmt.Sprintf("%d. %s(%q)\n", first+i, c.tool, c.text))
		}
	}
	return append(lines, fmt.Sprintf("%d. join()\n", first+len(round)))
}

// limit is the least time that any scheduler needs: each call starts the moment
// its line has been said and its inputs exist.
func (s shape) limit() time.Duration {
	total, first := speaking(answer), 1
	for _, round := range s.rounds() {
		said := lines(round, first)
		ends := []time.Duration{speaking(strings.Join(said, ""))}
		for i, c := range round {
			start := speaking(strings.Join(said[:i+1], ""))
			for _, id := range c.after {
				start = max(start, ends[id])
			}
			ends = append(ends, start+c.takes)
		}
		total, first = total+slices.Max(ends), first+len(said)
	}
	return total
}

// levels groups the calls as a tool-call loop must make them: it needs a turn of
// the model to see a result before it can use it.
func (s shape) levels() [][]call {
	if s.stepwise {
		return s.rounds()
	}
	var levels [][]call
	depth := make([]int, len(s.calls)+1)
	for i, c := range s.calls {
		for _, id := range c.after {
			depth[i+1] = max(depth[i+1], depth[id]+1)
		}
		if depth[i+1] == len(levels) {
			levels = append(levels, nil)
		}
		calls := []call{c}
		if c.each {
			calls = nil
			for _, url := range items() {
				calls = append(calls, call{tool: c.tool, text: url, takes: c.takes})
			}
		}
		levels[depth[i+1]] = append(levels[depth[i+1]], calls...)
	}
	return levels
}

func items() []string {
	urls := make([]string, listed)
	for i := range urls {
		urls[i] = fmt.Sprintf("https://example.com/reports/2026/item-%02d", i)
	}
	return urls
}
