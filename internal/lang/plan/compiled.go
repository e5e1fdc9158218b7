package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
)

// Scope holds what references refer to.
type Scope struct {
	Results map[int]*Value
	// Failed lists the steps for which failed($N) is true.
	Failed []int
	// Awaited lists the steps that had no result when a person was shown the arguments.
	Awaited []int
	// Element is the loop's element, when the rest of its list does not exist yet.
	Element *Value
	Input   string
	// Output is the schema of the agent's answer, if it has one.
	Output *schema.Schema
}

// Compiled is a step or an end, ready to evaluate. It is safe for concurrent use.
type Compiled struct {
	statement *statement
	// input is the last Scope.Input, kept so that a loop over it parses it once.
	input atomic.Pointer[Value]
	// last is weak, so that a step that is kept does not keep its results.
	last atomic.Pointer[weak.Pointer[shared]]
}

// Compile reads a [Step.Source] or an [End.Source].
func Compile(source string) (*Compiled, error) {
	h := readHead(source, 0)
	if !h.numbered || h.name == "" || !startsWithAny(h.rest, "(") {
		return nil, fmt.Errorf("%s is not a step", quote(source))
	}
	l := lexer{at: h.parenthesis()}
	l.feed(source)
	p := parser{tokens: l.finish(), scope: names{has: func(int) bool { return true }}}
	c := &Compiled{statement: p.statement(h)}
	switch {
	case p.broken != nil:
		return nil, fmt.Errorf("step %d does not parse: %s", h.id, p.broken.message)
	case len(p.flaws) > 0:
		return nil, fmt.Errorf("step %d does not parse: %s", h.id, p.flaws[0].message)
	case !c.ends() && slices.ContainsFunc(c.statement.args, func(a argument) bool { return !a.named }):
		return nil, fmt.Errorf("step %d has an argument without a name", h.id)
	}
	return c, nil
}

func (c *Compiled) ends() bool { return c.statement.tool == nameJoin || c.statement.tool == nameFinish }

// Select says which elements of a step run. For a loop, length is that of its
// list, and keep holds the positions that are not null and pass the condition.
// Any other step has length 1.
func (c *Compiled) Select(scope Scope) (length int, keep []int, err error) {
	e := c.evaluate(scope)
	if length, err = e.length(); err != nil {
		return 0, nil, err
	}
	for index := range length {
		runs, err := e.runs(index)
		if err != nil {
			return 0, nil, err
		}
		if runs {
			keep = append(keep, index)
		}
	}
	return length, keep, nil
}

// Runs is Select for one element.
func (c *Compiled) Runs(scope Scope, index int) (bool, error) { return c.evaluate(scope).runs(index) }

// Arguments gives the checked arguments of one element, with sorted keys.
// Outside a loop, index is ignored.
func (c *Compiled) Arguments(scope Scope, index int, tool Tool) (json.RawMessage, error) {
	e := c.evaluate(scope)
	if err := e.enter(index); err != nil {
		return nil, err
	}
	return e.arguments(tool)
}

func (e *evaluation) arguments(tool Tool) (json.RawMessage, error) {
	arguments, err := e.build(&object{fields: e.statement.args}, tool.Schema.Root())
	if err != nil {
		return nil, err
	}
	arguments = tool.Schema.OmitNulls(arguments)
	if err := tool.validate(arguments); err != nil {
		return nil, err
	}
	return encode(arguments)
}

// Answer gives the value of a finish, or a join's note as a JSON string.
func (c *Compiled) Answer(scope Scope) (json.RawMessage, error) {
	if !c.ends() {
		return nil, errors.New("only join and finish have an answer")
	}
	if len(c.statement.args) == 0 {
		return json.RawMessage(`""`), nil
	}
	var place schema.Place
	if c.statement.tool == nameFinish {
		place = scope.Output.Root()
	}
	answer, err := c.evaluate(scope).build(c.statement.args[0].value, place)
	if err != nil {
		return nil, err
	}
	if c.statement.tool == nameJoin {
		answer = (&Value{data: answer}).text()
	}
	return encode(answer)
}

func encode(value any) (json.RawMessage, error) {
	data, err := jsonx.Marshal(value)
	if len(data) > maxBuiltBytes { // turning JSON into text adds escapes
		return nil, ErrTooLarge
	}
	if jsonx.Depth(data) > maxBuiltDepth { // and turning text into JSON adds levels
		return nil, fmt.Errorf("with its references filled in, this step nests more than %d deep; pass the result as text", maxBuiltDepth)
	}
	return data, err
}

func (c *Compiled) inputValue(input string) *Value {
	value := c.input.Load()
	if value == nil || value.data != input {
		value = &Value{data: input}
		c.input.Store(value)
	}
	return value
}
