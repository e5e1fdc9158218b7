package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/lang/schema"
)

// The variables of an undo.
const (
	undoResult = "result"
	undoArgs   = "args"
)

const oneCall = "an undo is one call, with nothing after it"

// Undo is the call that takes a write back, such as cancel($result.id, guest=$args.guest).
type Undo struct {
	Tool Tool
	// ByPosition lists the fields of $args that it passes with no parameter's name.
	ByPosition []string

	compiled *Compiled
	// fields holds the first key of each path, by variable.
	fields map[string][]string
}

// ParseUndo reads an undo, and checks its call as a plan's would be. find is given one of tools.
func ParseUndo(text string, tools []string, find func(name string) Tool) (*Undo, error) {
	text = strings.TrimSpace(text)
	h := readHead(text, 0)
	if h.numbered || h.name == "" || !startsWithAny(h.rest, "(") {
		return nil, errors.New("write one call, such as cancel($result.id)")
	}
	if !slices.Contains(tools, h.name) {
		return nil, fmt.Errorf("there is no tool %s; %s", quote(h.name), suggest(h.name, tools))
	}
	undo := &Undo{Tool: find(h.name), fields: map[string][]string{}}
	l := lexer{at: h.parenthesis()}
	l.feed(text)
	p := parser{tokens: l.finish(), scope: names{has: func(int) bool { return false }}, fields: undo.fields}
	p.variables = []string{undoResult, undoArgs}
	s := p.statement(h)
	if p.broken == nil && len(p.flaws) == 0 {
		for _, arg := range s.args {
			if ref, ok := arg.value.(*reference); ok && !arg.named && ref.name == undoArgs && len(ref.path) == 1 {
				undo.ByPosition = append(undo.ByPosition, ref.path[0].key)
			}
		}
		s.args = bind(s, undo.Tool, &p.flaws).fields
	}
	switch {
	case p.broken != nil:
		return nil, errors.New(p.broken.message)
	case len(p.uses)+len(p.watches) > 0 || p.usesInput:
		return nil, errors.New("an undo can refer only to $result and $args")
	case len(p.flaws) > 0:
		return nil, errors.New(p.flaws[0].message)
	case l.at < len(text):
		return nil, errors.New(oneCall)
	}
	undo.compiled = &Compiled{statement: s}
	return undo, nil
}

// Params names the parameters that it sets.
func (u *Undo) Params() (names []string) {
	for _, arg := range u.compiled.statement.args {
		names = append(names, arg.name)
	}
	return names
}

// noteField keeps what an undo reads of a variable.
func (p *parser) noteField(ref *reference) {
	if p.fields == nil || ref.name == "" {
		return
	}
	key := ""
	if len(ref.path) > 0 && !ref.path[0].numeric {
		key = ref.path[0].key
	}
	p.fields[ref.name] = append(p.fields[ref.name], key)
}

// Check refuses a field that the write's schemas rule out. Its output's may be nil.
func (u *Undo) Check(input, output *schema.Schema) error {
	for _, key := range u.fields[undoArgs] {
		if key != "" && !input.Accepts(key) {
			return fmt.Errorf("$args has no %s; %s", quote(key), suggest(key, input.Params()))
		}
	}
	if output == nil || slices.Equal(output.Params(), []string{"result"}) || slices.Equal(output.Params(), []string{"content"}) {
		return nil // a wrapper stands for what it holds
	}
	for _, key := range u.fields[undoResult] {
		if key != "" && !output.Accepts(key) {
			return fmt.Errorf("$result has no %s; %s", quote(key), suggest(key, output.Params()))
		}
	}
	return nil
}

// Arguments gives the undo's checked arguments, for a write that was sent args.
// An argument that the write left out is null. The result is nil if it was lost.
func (u *Undo) Arguments(args json.RawMessage, result *Value) (json.RawMessage, error) {
	sent := NewValue(args)
	if err := sent.load(); err != nil {
		return nil, err
	}
	for _, key := range u.fields[undoArgs] {
		if fields, ok := sent.data.(map[string]any); ok && key != "" && fields[key] == nil {
			fields[key] = nil
		}
	}
	if result == nil && len(u.fields[undoResult]) > 0 {
		return nil, errors.New("it needs the write's result, which was lost")
	} else if result != nil {
		if err := result.load(); err != nil {
			return nil, err
		}
	}
	e := u.compiled.evaluate(Scope{})
	e.element = &variable{undoResult, result, &variable{name: undoArgs, value: sent}}
	return e.arguments(u.Tool)
}

// keepUndoable refuses a write that could follow one which has no undo.
func (d *draft) keepUndoable(s *statement, tool Tool) {
	const why = "; if a later change failed, this one could not be taken back. "
	if d.final != nil && !tool.Read {
		d.flaws.add(d.final.pos, notAtomic, "%s cannot be undone, and step %d changes something after it"+why+
			"Make it the plan's last change, or leave it for a later plan", d.final.tool, s.id)
		d.final = nil
	}
	if tool.Final && tool.Followed {
		d.flaws.add(s.pos, notAtomic, "%s cannot be undone, and other changes follow this request"+why+"Leave it out, and say so in the answer", s.tool)
	} else if tool.Final && slices.ContainsFunc(s.loops, mayRepeat) {
		d.flaws.add(s.pos, notAtomic, "%s cannot be undone, and this loop may call it more than once"+why+"Call it once in each plan", s.tool)
	} else if tool.Final {
		d.final = s
	}
}

func mayRepeat(l loop) bool {
	items, literal := l.over.(*list)
	return !literal || len(items.items) > 1
}
