package provider

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/model/wire"
)

// Plait offers no native tools, but some models call them all the same. Such a
// call becomes text, which the reader of the reply runs or has repaired.

const strayCallHelp = "the model made a native tool call; it must write its whole reply as text"

// nativeCall is a call whose pieces are being joined.
type nativeCall struct {
	index     int
	id, name  string
	arguments []byte
}

// isContinuedBy allows for servers that repeat the name in every piece, and for
// those that give every call the same index and no id.
func (c *nativeCall) isContinuedBy(piece wire.Call) bool {
	switch {
	case piece.Name == "" || c.name == "":
		return true
	case piece.Name != c.name:
		return false
	case piece.ID != "":
		return piece.ID == c.id
	}
	return piece.Arguments == "" || !json.Valid(c.arguments)
}

func (r *reply) takeCall(piece wire.Call) {
	const perPiece = 8 // so that empty pieces run into the limit too
	r.callBytes += len(piece.Name) + len(piece.Arguments) + perPiece
	r.say(plait.Delta{Text: piece.Name + piece.Arguments, Reasoning: true})
	for _, call := range slices.Backward(r.calls) {
		if call.index != piece.Index {
			continue
		} else if !call.isContinuedBy(piece) {
			break
		}
		call.name, call.arguments = cmp.Or(call.name, piece.Name), append(call.arguments, piece.Arguments...)
		return
	}
	r.calls = append(r.calls, &nativeCall{piece.Index, piece.ID, piece.Name, []byte(piece.Arguments)})
}

// writeCalls puts the calls at the end of the reply, and reports whether they
// can stand as it. Beside text they cannot: nothing says whether they repeat it,
// or come before or after it.
func (r *reply) writeCalls() (usable bool) {
	usable = !r.spoke && r.request.Role != plait.RoleLLM
	for _, call := range r.calls {
		arguments := cmp.Or(strings.TrimSpace(string(call.arguments)), "{}")
		name, _ := json.Marshal(call.name)
		// Marshal puts the arguments on one line, and escapes a closing tag in them.
		if line, err := json.Marshal(json.RawMessage(arguments)); err == nil && line[0] == '{' && call.name != "" {
			arguments = string(line)
		} else {
			usable = false
		}
		r.writeLine(`<tool_call>{"name":` + string(name) + `,"arguments":` + arguments + "}</tool_call>")
	}
	return usable
}

func (r *reply) writeLine(line string) {
	if r.textBytes > 0 {
		line = "\n" + line
	}
	r.say(plait.Delta{Text: line})
}
