package calc

import (
	"errors"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
)

const maxNodes = 100_000

// These functions have names that an expression cannot spell.
const (
	meterName  = "(meter)"
	negateName = "(negate)"
	sumName    = "(sum)"
)

var errTooLong = errors.New("the expression is too long; split it into several steps")

// checkTree bounds the size of the tree as the compiler will see it. The parser
// shares b between the halves of a < b < c, so nesting doubles the work.
func checkTree(source string) (err error) {
	config := conf.CreateNew()
	config.MaxNodes = maxNodes
	tree, err := parser.ParseWithConfig(source, config)
	if err != nil {
		return err
	}
	defer func() {
		if recover() != nil {
			err = errTooLong
		}
	}()
	ast.Walk(&tree.Node, new(nodeCounter))
	return nil
}

type nodeCounter int

// Visit panics past the limit, as a walk has no other way to stop.
func (c *nodeCounter) Visit(*ast.Node) {
	if *c++; *c > maxNodes {
		panic(errTooLong)
	}
}

// rewriter turns operators into calls of checked functions, and sends through
// the meter every value that is computed, reused or looped over.
type rewriter struct {
	functions map[string]function
	metered   map[ast.Node]bool
}

func newRewriter(functions map[string]function) *rewriter {
	return &rewriter{functions: functions, metered: map[ast.Node]bool{}}
}

func (r *rewriter) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		if r.functions[n.Operator] != nil {
			replace(node, n.Operator, n.Left, n.Right)
		}
	case *ast.UnaryNode:
		if n.Operator == "-" {
			replace(node, negateName, n.Node)
		}
	case *ast.BuiltinNode:
		if n.Name == "sum" {
			replace(node, sumName, terms(n))
		} else {
			r.meter(node)
		}
	case *ast.PredicateNode:
		r.meter(&n.Node)
	case *ast.PointerNode:
		r.meter(node)
	case *ast.IdentifierNode:
		if r.functions[n.Value] == nil {
			r.meter(node)
		}
	}
}

func (r *rewriter) meter(node *ast.Node) {
	if !r.metered[*node] {
		r.metered[*node] = true
		replace(node, meterName, *node)
		r.metered[*node] = true
	}
}

// terms is the list that sum(list) or sum(list, predicate) adds up.
func terms(sum *ast.BuiltinNode) ast.Node {
	if len(sum.Arguments) == 1 {
		return sum.Arguments[0]
	}
	mapped := &ast.BuiltinNode{Name: "map", Arguments: sum.Arguments}
	mapped.SetLocation(sum.Location())
	return mapped
}

func replace(node *ast.Node, name string, arguments ...ast.Node) {
	ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments})
}
