package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/view/outline"
)

// call is the call of an approval or a retry, or one change of a review.
type call struct {
	plait.Change
	Fields []*field
	// Preview is all there is of arguments that could not be read.
	Preview string
	// Left names the dropped step for which this one would not be sent.
	Left            string
	Dropped, Edited bool
}

// field is one argument. One that is not edited keeps its JSON to the byte.
type field struct {
	Name, Note string
	// Shown is the planned value, and Edit what takes its place if Edited.
	Shown, Edit     string
	Edited, Removed bool
	// Input names its control, which a bound argument lacks. The control began
	// with first and holds Typed: plain text if Text is set, and otherwise JSON.
	Input, Typed string
	Text, Wrong  bool

	key, first string
	// free is the value without its bound parts, which an edit must leave out.
	free json.RawMessage
}

func newCall(n int, change plait.Change) *call {
	c := &call{Change: change}
	fields, ok := outline.Fields(change.Arguments)
	if !ok {
		c.Preview = visible(string(change.Arguments))
	}
	for i, argument := range fields {
		f := &field{Name: visible(argument.Name), key: argument.Name, free: argument.Value}
		c.Fields = append(c.Fields, f)
		if f.Shown, _ = spell(argument.Value); slices.Contains(change.Bound, f.key) {
			f.Note = "from the context"
			continue
		}
		referred := slices.Contains(change.References, f.key)
		if referred {
			f.Note = outline.Referred
		}
		for _, bound := range change.Bound {
			if path, inside := strings.CutPrefix(bound, f.key+"."); inside {
				f.free, f.Note = without(f.free, path), outline.Join("; ", f.Note, visible(path)+" is from the context, and stays")
			}
		}
		if f.first, f.Text = spell(f.free); referred { // what replaces it need not be text
			f.first, f.Text = asJSON(f.free), false
		}
		f.Input, f.Typed = fmt.Sprintf("a%d.%d", n, i), f.first
	}
	return c
}

// edit reads the call's controls. It returns all the arguments that an answer gives, if any was changed.
func (c *call) edit(posted url.Values) (arguments json.RawMessage, problem string) {
	var kept []outline.Field
	for _, f := range c.Fields {
		if f.Input == "" {
			continue
		}
		if posted.Has(f.Input) {
			f.Typed = typed(posted.Get(f.Input))
		}
		value := f.value()
		if f.Wrong {
			problem = fmt.Sprintf(`%s of %s must be JSON, such as 12.5, true or "text".`, f.Name, line(c.Step))
		} else if f.Edited = !bytes.Equal(value, f.free); f.Edited {
			f.Edit, _ = spell(value)
			f.Removed, c.Edited = value == nil, true
		}
		if value != nil {
			kept = append(kept, outline.Field{Name: f.key, Value: value})
		}
	}
	if !c.Edited || problem != "" {
		return nil, problem
	}
	return object(kept), ""
}

// value is what the control holds, or nil to leave the argument out.
func (f *field) value() json.RawMessage {
	switch {
	case f.Typed == f.first:
		return f.free
	case f.Text:
		return jsonx.Must(f.Typed)
	case strings.TrimSpace(f.Typed) == "":
		return nil
	}
	// Decoding keeps each number's digits, and drops a repeated key as the run would.
	decoded, err := jsonx.Decode([]byte(f.Typed))
	if f.Wrong = err != nil; f.Wrong {
		return nil
	}
	return jsonx.Must(decoded)
}

// Open says that one of the call's controls needs mending.
func (c *call) Open() bool {
	return slices.ContainsFunc(c.Fields, func(f *field) bool { return f.Wrong })
}

// Kind labels the field's control.
func (f *field) Kind() string {
	if f.Text {
		return "text"
	} else if strings.IndexAny(f.first, "-0123456789") == 0 {
		return "number"
	}
	return "JSON"
}

// Rows is the height of the field's control.
func (f *field) Rows() int { return min(1+strings.Count(f.Typed, "\n")+len(f.Typed)/80, 12) }

type diffLine struct{ Class, Text string }

// Lines is the diff, which no longer holds once the call is edited.
func (c *call) Lines() (lines []diffLine) {
	if c.Edited {
		return nil
	}
	for text := range strings.Lines(c.Diff) {
		lines = append(lines, diffLine{map[byte]string{'+': "added", '-': "removed", '@': "hunk"}[text[0]], visible(text)})
	}
	return lines
}

// spell shows a string as plain text where that could not pass for any other value, and all else as JSON.
func spell(value json.RawMessage) (shown string, isText bool) {
	s := jsonx.Text(value)
	if len(value) > 0 && value[0] == '"' && strings.TrimSpace(s) != "" && strings.TrimSpace(s) == strings.TrimSuffix(s, "\n") && visible(s) == s && !json.Valid([]byte(s)) {
		return s, true
	}
	return asJSON(value), false
}

func asJSON(value json.RawMessage) string {
	return visible(string(jsonx.Indent([]byte(outline.Compact(value)))))
}

// visible writes the characters that cannot be seen, or that reorder text, as JSON's escapes.
func visible(s string) string {
	var out strings.Builder
	for _, r := range s {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) && !unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// without takes the field at a dotted path out of an object.
func without(value json.RawMessage, path string) json.RawMessage {
	fields, ok := outline.Fields(value)
	if !ok {
		return value
	}
	for i, f := range fields {
		if rest, inside := strings.CutPrefix(path, f.Name+"."); inside {
			fields[i].Value = without(f.Value, rest)
		}
	}
	return object(slices.DeleteFunc(fields, func(f outline.Field) bool { return f.Name == path }))
}

func object(fields []outline.Field) json.RawMessage {
	members := make([]string, len(fields))
	for i, f := range fields {
		members[i] = string(jsonx.Must(f.Name)) + ":" + string(f.Value)
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}
