package resolve

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/lang/schema"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/tool"
)

const (
	// maxListBytes bounds a loop's list, which is built in memory.
	maxListBytes = 8 * plait.MaxResultBytes
	// Only models read asides, so one, or all of a loop's, need be no more than a prompt holds.
	asideBytes      = 128 << 10
	leastAsideBytes = 400
	// aboutInline is small because the workflow does not weigh what it holds.
	aboutInline = 100
	// valueOverhead is what the smallest value weighs in the cache.
	valueOverhead = 200
)

// KeepResult makes a Value of a tool's result, whose JSON is normal.
func (s *Store) KeepResult(ctx context.Context, run protocol.Run, result tool.Result, inline int) (protocol.Value, error) {
	about := protocol.About{Aside: result.Aside, Wraps: result.Wraps}
	if len(about.Aside) > asideBytes+len("… [clipped: 99999999 more bytes]") { // else a replay would clip it again
		about.Aside = prompt.ClipText(about.Aside, asideBytes)
	}
	if jsonx.Depth(result.Value) > plait.MaxResultDepth {
		// No JSON reader could open a report that held it. As text, its parts can still be referred to.
		result.Value, about.Wraps = jsonx.Must(string(result.Value)), ""
	}
	return s.KeepAbout(ctx, run, result.Value, about, inline)
}

// KeepAbout makes a Value of a result and of what came with it.
func (s *Store) KeepAbout(ctx context.Context, run protocol.Run, data json.RawMessage, about protocol.About, inline int) (protocol.Value, error) {
	value, err := s.Keep(ctx, run, data, inline)
	if err != nil || about.IsZero() {
		return value, err
	}
	kept, err := s.Keep(ctx, run, jsonx.Must(about), aboutInline)
	kept.Preview = ""
	value.About = &kept
	return value, err
}

// About reads what came with a result.
func (s *Store) About(ctx context.Context, value protocol.Value) (about protocol.About, err error) {
	if value.About == nil {
		return about, nil
	}
	data, err := s.Read(ctx, *value.About)
	if err == nil {
		err = json.Unmarshal(data, &about)
	}
	return about, err
}

// Gather builds a loop's list, with null where an element has no result.
func (s *Store) Gather(ctx context.Context, input protocol.GatherInput) (list protocol.Finished, err error) {
	if err := s.Check(input.Run.Store); err != nil {
		return list, err
	}
	elements, err := Unpack(ctx, s, input.Elements)
	if err != nil {
		return list, err
	}
	size := len("null,") * input.Length
	for _, element := range elements {
		size += element.Size + len(element.JSON)
	}
	if size > maxListBytes {
		return protocol.Finished{Problem: fmt.Sprintf("the loop's results come to more than %d MiB; loop over less", maxListBytes>>20)}, nil
	}
	stored, err := s.readStored(ctx, elements)
	if err != nil {
		return list, err
	}
	data, items := append(make([]byte, 0, size+2), '['), map[int]protocol.About{}
	for index := range input.Length {
		value := elements[index+1]
		element, read := stored[value.Key]
		if !read {
			element = jsonx.Unescape(value.JSON)
		}
		if index > 0 {
			data = append(data, ',')
		}
		if data = append(data, element...); value.IsZero() {
			data = append(data, "null"...)
		}
		if value.About != nil {
			about, err := s.About(ctx, value)
			if err != nil {
				return list, err
			}
			about.Aside = prompt.ClipText(about.Aside, max(8*asideBytes/len(elements), leastAsideBytes))
			items[index] = about
		}
	}
	list.Value, err = s.KeepAbout(ctx, input.Run, append(data, ']'), protocol.About{Items: items}, input.Inline)
	return list, err
}

// readStored reads those of a loop's elements that are stored, several at a time. It returns them by key.
func (s *Store) readStored(ctx context.Context, elements map[int]protocol.Value) (map[string][]byte, error) {
	stored := map[string][]byte{}
	for _, element := range elements {
		if element.Key != "" {
			stored[element.Key] = nil
		}
	}
	var mu sync.Mutex
	err := object.Each(ctx, slices.Collect(maps.Keys(stored)), func(ctx context.Context, key string) error {
		data, err := s.get(ctx, key)
		mu.Lock()
		defer mu.Unlock()
		stored[key] = data
		return err
	})
	return stored, err
}

// parsed shares a value among a loop's elements, which would otherwise each read
// and parse the whole list, and work out again what the step derives from it.
func (s *Store) parsed(ctx context.Context, value protocol.Value) (*plan.Value, error) {
	return s.values.Get(string(jsonx.Must(value)), weight(value)+valueOverhead, func() (*plan.Value, error) {
		data, err := s.Read(ctx, value)
		if err != nil {
			return nil, err
		}
		about, err := s.About(ctx, value)
		items := map[int]string{}
		for index, item := range about.Items {
			if item.Wraps != "" {
				items[index] = item.Wraps
			}
		}
		return plan.NewWrapped(data, about.Wraps, items), err
	})
}

// weight is the length of a value and of what came with it.
func weight(value protocol.Value) int {
	size := value.Size + len(jsonx.Unescape(value.JSON))
	if value.About != nil {
		size += weight(*value.About)
	}
	return size
}

// shown is a task's result as a model reads it.
func (s *Store) shown(ctx context.Context, agent *Agent, task protocol.Report) (output prompt.Output, err error) {
	if output.Value, err = s.Read(ctx, task.Output); err != nil || agent.Version < spec.VersionTolerant && task.Output.About == nil {
		return output, err
	}
	about, err := s.About(ctx, task.Output)
	if err != nil {
		return output, err
	}
	if about.Aside != "" {
		output.Asides = []string{about.Aside}
	}
	var items []json.RawMessage
	if task.Loop == nil || json.Unmarshal(output.Value, &items) != nil {
		output.Value = unwrapped(output.Value, about.Wraps)
		return output, nil
	}
	for index := range items {
		items[index] = unquoted(unwrapped(items[index], about.Items[index].Wraps))
	}
	for _, index := range slices.Sorted(maps.Keys(about.Items)) {
		if aside := about.Items[index].Aside; aside != "" {
			output.Asides = append(output.Asides, fmt.Sprintf("position %d: %s", index, aside))
		}
	}
	output.Value = jsonx.Unescape(jsonx.Must(items))
	return output, nil
}

// unwrapped is what a wrapper stands for. If that has a field of the same name
// the wrapper stays, since a reference by the name leads to the outer one.
func unwrapped(data json.RawMessage, field string) json.RawMessage {
	var wrapper map[string]json.RawMessage
	if field == "" || json.Unmarshal(data, &wrapper) != nil || wrapper[field] == nil {
		return data
	}
	if inner := jsonx.Text(wrapper[field]); strings.Contains(inner, `"`+field+`"`) {
		held, _ := schema.FromText(inner)
		object, _ := held.(map[string]any)
		if _, repeats := object[field]; repeats {
			return data
		}
	}
	return wrapper[field]
}

// unquoted is the list or object that a string holds, which reads better without its escapes.
func unquoted(data json.RawMessage) json.RawMessage {
	if !bytes.HasPrefix(data, []byte(`"`)) {
		return data
	}
	held, err := jsonx.Normal([]byte(jsonx.Text(data)))
	if err != nil || held[0] != '{' && held[0] != '[' || jsonx.Depth(held) > plait.MaxResultDepth {
		return data
	}
	return held
}
