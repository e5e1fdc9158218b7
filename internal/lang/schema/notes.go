package schema

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/plait-run/plait/internal/base/text"
)

// What one tool may add to every prompt, in bytes.
const (
	maxParam = 4000
	// Past maxSignature, each further parameter has only leastParam.
	maxSignature = 64 << 10
	leastParam   = 100
	maxResult    = 2000
	maxNote      = 2000
	maxNotes     = 16 << 10
	maxPattern   = 200
)

const maxCuts = 10

// Description is what a planner is told of a tool's parameters.
type Description struct {
	// Signature is like [Schema.Signature], with room for deep types and every enum value.
	Signature string
	// Notes are lines such as "items[].count (1 to 99): How many.".
	Notes []string
	// Cut names what there was no room for, as in "the pattern of mode".
	Cut []string
}

// Describe describes the parameters, with those in order first.
func (s *Schema) Describe(order []string) Description {
	n := notes{room: maxNotes, seen: map[*jsonschema.Schema]bool{}}
	spent := 0
	n.Signature = s.signature(order, func(name string, place Place) string {
		blank := sketch{limit: maxParam, enumRoom: maxEnumBytes}
		if spent > maxSignature {
			blank = sketch{limit: leastParam, enumRoom: leastParam}
		}
		shape, cut := place.draw(blank)
		if spent += len(shape); cut {
			spent, n.Cut = spent+maxParam, append(n.Cut, "all of the type of "+key(name))
		}
		return shape
	})
	for _, name := range s.ordered(order) {
		n.visit(key(name), s.Root().Field(name), true)
	}
	if len(n.unsaid) > 0 {
		n.Cut = append(n.Cut, fmt.Sprintf("the notes on %d fields, from %s on", len(n.unsaid), n.unsaid[0]))
	}
	if len(n.Cut) > maxCuts {
		n.Cut = append(n.Cut[:maxCuts], fmt.Sprintf("%d more such parts", len(n.Cut)-maxCuts))
	}
	return n.Description
}

// Returns describes a tool's result, and reports whether any of it was cut.
func (s *Schema) Returns() (shape string, cut bool) {
	return s.Root().draw(sketch{limit: maxResult, enumRoom: maxEnumBytes})
}

// notes collects what types cannot say.
type notes struct {
	Description
	room   int
	unsaid []string
	// seen keeps a definition that many fields share from being described for each.
	seen map[*jsonschema.Schema]bool
}

func (n *notes) visit(path string, place Place, top bool) {
	place = slices.DeleteFunc(place, func(node *jsonschema.Schema) bool { return n.seen[node] })
	if len(place) == 0 {
		return
	}
	for _, node := range place {
		n.seen[node] = true
	}
	n.note(path, place, top)
	for _, name := range place.fields(true) {
		n.visit(path+"."+key(name), place.Field(name), false)
	}
	n.visit(path+".*", place.Field(""), false)
	positions := 0
	for _, node := range place.expand(true) {
		first, _ := items(node)
		positions = max(positions, len(first))
	}
	for i := range positions {
		n.visit(fmt.Sprintf("%s[%d]", path, i), place.Item(i), false)
	}
	n.visit(path+"[]", place.Item(positions), false)
}

func (n *notes) note(path string, place Place, top bool) {
	var facts, words []string
	add := func(list *[]string, s string) {
		if s != "" && !slices.Contains(*list, s) {
			*list = append(*list, s)
		}
	}
	for _, node := range place.expand(true) {
		add(&facts, n.facts(path, node))
		if node.Default != nil && *node.Default != nil && !top { // a parameter's is in the signature
			add(&facts, "default "+show(*node.Default))
		}
		description := strings.Join(strings.Fields(node.Description), " ")
		if description != "" && node.Const != nil {
			description = show(*node.Const) + " = " + description
		}
		add(&words, description)
	}
	line := path
	if len(facts) > 0 {
		line += " (" + strings.Join(facts, "; ") + ")"
	}
	if len(words) > 0 {
		line += ": " + strings.Join(words, " / ")
	}
	switch size := min(len(line), maxNote); {
	case line == path:
	case size > n.room:
		n.unsaid = append(n.unsaid, path)
	default:
		if len(line) > maxNote {
			n.Cut = append(n.Cut, "the end of the description of "+path)
		}
		n.room, n.Notes = n.room-size, append(n.Notes, text.Safe(text.Clip(line, maxNote)))
	}
}

// facts words one subschema's format and bounds.
func (n *notes) facts(path string, node *jsonschema.Schema) string {
	var facts []string
	switch {
	case node.Format != nil: // it says more than the pattern that generators derive from it
		facts = append(facts, text.Line(node.Format.Name, maxPattern))
	case node.Pattern == nil:
	case len(node.Pattern.String()) > maxPattern:
		n.Cut = append(n.Cut, "the pattern of "+path)
	default:
		facts = append(facts, "matches "+strings.ReplaceAll(node.Pattern.String(), "\n", `\n`))
	}
	facts = append(facts,
		span(bound(node.Minimum), bound(node.Maximum), ""),
		prefixed("over ", bound(node.ExclusiveMinimum)), prefixed("under ", bound(node.ExclusiveMaximum)),
		prefixed("multiple of ", bound(node.MultipleOf)),
		span(length(node.MinLength), length(node.MaxLength), " chars"), span(length(node.MinItems), length(node.MaxItems), " items"))
	if node.UniqueItems {
		facts = append(facts, "no repeats")
	}
	return strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), ", ")
}

// machineBound is where a bound only tells how a server stores its numbers.
var machineBound = big.NewRat(1<<53-1, 1)

func bound(number *big.Rat) string {
	if number == nil || new(big.Rat).Abs(number).Cmp(machineBound) >= 0 {
		return ""
	}
	return decimal(number)
}

func length(n *int) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(*n)
}

func span(least, most, unit string) string {
	switch {
	case least != "" && most != "":
		return least + " to " + most + unit
	case least != "":
		return "min " + least + unit
	case most != "":
		return "max " + most + unit
	}
	return ""
}

func prefixed(words, number string) string {
	if number == "" {
		return ""
	}
	return words + number
}
