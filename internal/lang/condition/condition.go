// Package condition is the language of ask_if: expr's, with exact arithmetic.
package condition

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/schema"
)

const maxBytes = 4000

// The names that a condition reads.
const (
	nameArgs    = "args"
	nameContext = "context"
	nameCount   = "count"
	nameTotal   = "total"
)

// plain lists the functions of expr that do no arithmetic, and so serve as they are.
var plain = []string{
	"all", "any", "count", "filter", "first", "hasPrefix", "hasSuffix", "keys", "last", "len", "lower", "map", "none", "one", "split", "trim", "upper", "values",
}

// Condition is a compiled condition, safe for concurrent use.
type Condition struct {
	program *vm.Program
	// paths is what it reads, such as [args, cents]. whole is set if it is nothing but one of them.
	paths [][]string
	whole bool
}

// Compile reads a condition. [Condition.Check] knows more.
func Compile(source string) (*Condition, error) {
	if len(source) > maxBytes {
		return nil, fmt.Errorf("it is over %d bytes", maxBytes)
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, explain(err)
	}
	r := &reader{at: map[ast.Node]int{}, declared: []string{nameArgs, nameContext, nameCount, nameTotal}}
	ast.Walk(&tree.Node, r)
	if err := r.fault(tree.Node); err != nil {
		return nil, err
	}
	options := []expr.Option{expr.Env(Facts{}.env(nil)), expr.Optimize(false), expr.Patch(exact{})}
	for name, function := range functions {
		options = append(options, expr.Function(hidden(name), function))
	}
	c := &Condition{paths: r.paths}
	_, c.whole = r.at[tree.Node]
	c.program, err = expr.Compile(source, options...)
	return c, explain(err)
}

// explain shortens expr's errors, which quote the whole source.
func explain(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(text.Line(located.Message, 200))
	}
	return err
}

// reader finds what a condition names.
type reader struct {
	paths                      [][]string
	at                         map[ast.Node]int
	names, declared, functions []string
}

func (r *reader) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if r.names = append(r.names, n.Value); slices.Contains(r.declared[:4], n.Value) {
			r.at[n], r.paths = len(r.paths), append(r.paths, []string{n.Value})
		}
	case *ast.MemberNode:
		field, constant := n.Property.(*ast.StringNode)
		if i, ours := r.at[n.Node]; ours && constant {
			r.at[n], r.paths[i] = i, append(r.paths[i], field.Value)
		}
	case *ast.VariableDeclaratorNode:
		r.declared = append(r.declared, n.Name)
	case *ast.BuiltinNode:
		r.functions = append(r.functions, n.Name)
	case *ast.CallNode:
		r.functions = append(r.functions, n.Callee.String())
	}
}

func (r *reader) fault(top ast.Node) error {
	known := slices.Concat(plain, arithmetic)
	for _, name := range r.functions {
		if !slices.Contains(known, name) {
			return unknown("function", name, slices.Sorted(slices.Values(known)))
		}
	}
	for _, name := range r.names {
		if !slices.Contains(r.declared, name) {
			return fmt.Errorf("there is no name %q; write args.NAME, context.NAME, total.NAME or count, and put text in quotes", name)
		}
	}
	switch n := top.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.StringNode, *ast.ArrayNode, *ast.MapNode, *ast.NilNode:
		return errNoTest
	case *ast.BinaryNode:
		if strings.Contains("+ - ** / % ^", n.Operator) {
			return errNoTest
		}
	}
	return nil
}

var errNoTest = errors.New("it is neither true nor false; compare it, as in args.cents > 5000")

func unknown(what, name string, known []string) error {
	advice := "use one of: " + text.Clip(strings.Join(known, ", "), 300)
	if near := text.Closest(name, known); near != "" {
		advice = fmt.Sprintf("did you mean %q?", near)
	} else if len(known) == 0 {
		advice = "none is declared"
	}
	return fmt.Errorf("there is no %s %q; %s", what, name, advice)
}

// Check refuses a name that the tool's parameters or the context lack. It would
// read as nil, so that a test for equality would never ask.
func (c *Condition) Check(parameters schema.Place, context map[string]schema.Place) error {
	for _, path := range c.paths {
		var place schema.Place
		var err error
		switch root := path[0]; {
		case root == nameCount && c.whole:
			return errors.New("count is a number; compare it, as in count > 3")
		case root == nameCount:
			continue
		case len(path) == 1:
			return fmt.Errorf("%s needs a name after it, as in %[1]s.NAME", root)
		case root != nameContext:
			place, err = Find(parameters, path[1:])
		case !slices.Contains(slices.Collect(maps.Keys(context)), path[1]):
			err = unknown("context value", path[1], slices.Sorted(maps.Keys(context)))
		default:
			place, err = descend(context[path[1]], path[2:])
		}
		switch {
		case err != nil:
			return err
		case c.whole && (path[0] == nameTotal || !place.Takes("boolean")):
			return errNoTest
		case path[0] == nameTotal && !place.Takes("number", "string"):
			return fmt.Errorf("%s has no total, as it is not a number", strings.Join(path[1:], "."))
		}
	}
	return nil
}

// Find is the place of a parameter, or of a field of one.
func Find(parameters schema.Place, path []string) (schema.Place, error) {
	if !slices.Contains(parameters.Fields(), path[0]) {
		return nil, unknown("parameter", path[0], parameters.Fields())
	}
	return descend(parameters.Field(path[0]), path[1:])
}

// descend takes any field of an object that lists none.
func descend(place schema.Place, path []string) (schema.Place, error) {
	for _, name := range path {
		if fields := place.Fields(); !place.TakesObject() || len(fields) > 0 && !slices.Contains(fields, name) {
			return nil, unknown("field", name, fields)
		}
		place = place.Field(name)
	}
	return place, nil
}

// Sums lists the parameters whose total it reads, each as its fields with dots
// between. It reports whether it reads any total, or the count.
func (c *Condition) Sums() (names []string, tallied bool) {
	for _, path := range c.paths {
		if tallied = tallied || path[0] == nameCount || path[0] == nameTotal; path[0] == nameTotal {
			names = append(names, strings.Join(path[1:], "."))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), tallied
}

// Facts is what a condition is tested against.
type Facts struct {
	// Args and Context are as jsonx.Decode gives them.
	Args, Context map[string]any
	// Totals include the call itself.
	Totals Totals
}

func (f Facts) env(totals map[string]any) map[string]any {
	return map[string]any{nameArgs: imported(f.Args), nameContext: imported(f.Context), nameCount: f.Totals.Count, nameTotal: totals}
}

// Holds tests the condition. Amounts of one sign must not make room for those of
// the other, so it holds if it does for their sum, or for either kind alone.
func (c *Condition) Holds(f Facts) (bool, error) {
	for _, side := range sides {
		totals := map[string]any{}
		for _, path := range c.paths {
			if name := strings.Join(path[1:], "."); path[0] == nameTotal {
				sum := f.Totals.Sums[name]
				if sum.Unknown {
					return false, fmt.Errorf("total.%s is not known, as a call's %[1]s was not a number", name)
				}
				nest(totals, path[1:], lowest(side(sum)))
			}
		}
		result, err := expr.Run(c.program, f.env(totals))
		holds, ok := result.(bool)
		if err == nil && !ok {
			err = errNoTest
		}
		if holds || err != nil {
			return holds, explain(err)
		}
	}
	return false, nil
}

func nest(object map[string]any, path []string, value any) {
	for _, name := range path[:len(path)-1] {
		inner, ok := object[name].(map[string]any)
		if !ok {
			inner = map[string]any{}
		}
		object[name], object = inner, inner
	}
	object[path[len(path)-1]] = value
}

// Figures gives the count and the totals that the condition reads, for a person.
func (c *Condition) Figures(t Totals) (figures []string) {
	if slices.ContainsFunc(c.paths, func(path []string) bool { return path[0] == nameCount }) {
		figures = append(figures, fmt.Sprintf("count is %d", t.Count))
	}
	names, _ := c.Sums()
	for _, name := range names {
		figures = append(figures, fmt.Sprintf("total.%s is %s", name, t.Sums[name]))
	}
	return figures
}
