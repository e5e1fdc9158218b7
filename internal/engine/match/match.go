// Package match pairs the calls that were wanted with those that were made, in
// any order, and says how they differ.
package match

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/plan"
)

// Call is one call of a tool. Arguments are a JSON object, or absent.
type Call struct {
	// Step only labels the call.
	Step      string          `json:"step,omitempty"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// Difference is a wanted call that was not made, a call that was not wanted, or
// a near miss: both, with the Arguments in which they differ.
type Difference struct {
	Wanted    *Call    `json:"wanted,omitempty"`
	Made      *Call    `json:"made,omitempty"`
	Arguments []string `json:"arguments,omitempty"`
}

// nearest bounds the unpaired calls, of each side, among which near misses are sought.
const nearest = 300

// Compare pairs as many calls as can be paired, and returns what is left: first the
// wanted calls in their order, and then the others. It is empty if the two sides agree.
func Compare(wanted, made []Call, rule Rule) (differences []Difference) {
	p := pairing{rule: rule, wanted: parse(wanted), made: parse(made)}
	p.partner, p.visited = slices.Repeat([]int{-1}, len(made)), make([]bool, len(made))
	var extra []int
	for w := range wanted {
		if p.place(w) {
			clear(p.visited) // a search that fails changes nothing, so its marks hold for the next
		} else {
			p.missing, differences = append(p.missing, w), append(differences, Difference{Wanted: &wanted[w]})
		}
	}
	for m, w := range p.partner {
		if w < 0 {
			extra = append(extra, m)
		}
	}
	for _, miss := range p.nearMisses(extra) {
		if d := &differences[miss.missing]; d.Made == nil && p.partner[miss.made] < 0 {
			d.Made, d.Arguments, p.partner[miss.made] = &made[miss.made], miss.arguments, p.missing[miss.missing]
		}
	}
	for _, m := range extra {
		if p.partner[m] < 0 {
			differences = append(differences, Difference{Made: &made[m]})
		}
	}
	return differences
}

type parsed struct {
	tool      string
	arguments map[string]any
}

func parse(calls []Call) []parsed {
	all := make([]parsed, len(calls))
	for i, call := range calls {
		value, _ := jsonx.Decode(call.Arguments) // what is no object has no arguments
		all[i].tool = call.Tool
		all[i].arguments, _ = plan.Normal(value).(map[string]any)
	}
	return all
}

// pairing is Kuhn's algorithm for a largest bipartite matching.
type pairing struct {
	rule         Rule
	wanted, made []parsed
	// partner has each made call's wanted one, or -1.
	partner []int
	visited []bool
	missing []int
}

// place finds a wanted call a partner: a free one, or one whose own partner can do with another.
func (p *pairing) place(w int) bool {
	for m, other := range p.partner {
		if other < 0 && p.fits(w, m) {
			p.partner[m] = w
			return true
		}
	}
	for m := range p.partner {
		if p.partner[m] < 0 || p.visited[m] || !p.fits(w, m) {
			continue
		}
		if p.visited[m] = true; p.place(p.partner[m]) {
			p.partner[m] = w
			return true
		}
	}
	return false
}

func (p *pairing) fits(w, m int) bool {
	return p.wanted[w].tool == p.made[m].tool && len(p.rule(p.wanted[w].arguments, p.made[m].arguments)) == 0
}

type nearMiss struct {
	missing, made int
	arguments     []string
}

// nearMisses lists the unpaired calls that have a tool in common, the most alike first.
func (p *pairing) nearMisses(extra []int) (misses []nearMiss) {
	for i, w := range p.missing[:min(len(p.missing), nearest)] {
		for _, m := range extra[:min(len(extra), nearest)] {
			if p.wanted[w].tool == p.made[m].tool {
				misses = append(misses, nearMiss{i, m, slices.Sorted(slices.Values(p.rule(p.wanted[w].arguments, p.made[m].arguments)))})
			}
		}
	}
	slices.SortStableFunc(misses, func(a, b nearMiss) int { return len(a.arguments) - len(b.arguments) })
	return misses
}

const valueBytes, callBytes = 80, 240

func (c Call) fields() (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(c.Arguments, &fields) // as in parse
	return fields
}

// String is the call as a plan would have it, on one safe line.
func (c Call) String() string {
	var arguments []string
	fields := c.fields()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		arguments = append(arguments, name+"="+text.Clip(compact(fields[name]), valueBytes))
	}
	return text.Line(c.Tool, valueBytes) + "(" + text.Line(strings.Join(arguments, ", "), callBytes) + ")"
}

func compact(value json.RawMessage) string {
	if normal, err := jsonx.Normal(value); err == nil {
		return string(normal)
	}
	return "absent"
}

// String is one safe line.
func (d Difference) String() string {
	switch {
	case d.Made == nil:
		return "missing: " + d.Wanted.String()
	case d.Wanted == nil:
		return "extra: " + d.Made.String()
	}
	var parts []string
	wanted, made := d.Wanted.fields(), d.Made.fields()
	for _, name := range d.Arguments {
		was, is := text.FromChange(compact(wanted[name]), compact(made[name]), valueBytes)
		parts = append(parts, fmt.Sprintf("%s is %s, not %s", name, text.Clip(is, valueBytes), text.Clip(was, valueBytes)))
	}
	return "changed: " + d.Made.String() + ": " + text.Clip(text.Safe(strings.Join(parts, "; ")), 2*callBytes)
}

// Account has a line for each of the first differences, and counts the rest.
func Account(differences []Difference, most int) (lines []string) {
	for _, d := range differences[:min(len(differences), most)] {
		lines = append(lines, d.String())
	}
	if more := len(differences) - most; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
