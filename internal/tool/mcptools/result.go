package mcptools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
	"github.com/plait-run/plait/internal/tool"
)

type toolResult struct {
	Content    []block         `json:"content"`
	Structured json.RawMessage `json:"structuredContent"`
	IsError    bool            `json:"isError"`
	ResultType string          `json:"resultType"`
}

// block is a piece of content, or the resource inside one.
type block struct {
	Type        string `json:"type"`
	Text        string `json:"text"`
	Data        string `json:"data"`
	Blob        string `json:"blob"`
	MIMEType    string `json:"mimeType"`
	URI         string `json:"uri"`
	Name        string `json:"name"`
	Title       string `json:"title"`
	Description string `json:"description"`
	Resource    *block `json:"resource"`
}

// toolValue turns the result of tools/call into the task's value or the tool's error.
func toolValue(raw, outputSchema json.RawMessage) (tool.Result, error) {
	var r toolResult
	if err := json.Unmarshal(raw, &r); err != nil {
		return tool.Result{}, fmt.Errorf("%w, as it does not have the shape that MCP requires: %w", tool.ErrUnreadable, err)
	}
	if err := r.failure(); err != nil {
		return tool.Result{}, err
	}
	var result tool.Result
	// Beside content, null is how some servers spell an absent field.
	if present(r.Structured) || r.Structured != nil && len(r.Content) == 0 {
		result = r.fromStructured(outputSchema)
	} else {
		result = r.fromText(outputSchema)
	}
	if len(result.Value) > plait.MaxResultBytes {
		return tool.Result{}, ErrTooLarge
	}
	return result, nil
}

// fromStructured takes the structured content as the value, and sets aside what it does not say.
func (r *toolResult) fromStructured(outputSchema json.RawMessage) tool.Result {
	result := tool.Result{Value: tidy(r.Structured, r.placeholders())}
	if len(result.Value) > plait.MaxResultBytes {
		return result
	}
	structured, _ := jsonx.Decode(result.Value) // it was decoded as part of the result
	texts, others := r.split()
	result.Wraps = wrapperField(structured, texts, outputSchema)
	object, _ := structured.(map[string]any)
	if spells(texts, structured) || result.Wraps != "" && spells(texts, object[result.Wraps]) {
		texts = nil
	}
	if aside := slices.Concat(texts, others); len(aside) > 0 {
		said := map[string]bool{"": true}
		noteParts(said, structured, 3)
		result.Aside = strings.Join(slices.DeleteFunc(aside, func(text string) bool {
			held, isJSON := schema.FromText(text)
			return said[strings.TrimSpace(text)] || isJSON && said[string(jsonx.Must(held))]
		}), "\n")
	}
	return result
}

// noteParts notes a value and its parts, some levels deep, as a text block would spell them.
func noteParts(said map[string]bool, value any, levels int) {
	if levels < 0 {
		return
	}
	said[strings.TrimSpace(jsonx.Text(jsonx.Must(value)))] = true
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			noteParts(said, item, levels-1)
		}
	case map[string]any:
		for _, field := range value {
			noteParts(said, field, levels-1)
		}
	}
}

// fromText makes the value of a result that has only content.
func (r *toolResult) fromText(outputSchema json.RawMessage) tool.Result {
	texts, others := r.split()
	result, ok := promised(texts, outputSchema)
	if !ok && len(texts) > 1 {
		result.Value, ok = jsonList(texts)
	}
	if ok {
		result.Aside = strings.Join(others, "\n")
		return result
	}
	var links []string
	for _, b := range r.Content {
		if described := b.described(); described != b.text() {
			links = append(links, described)
		}
	}
	return tool.Result{Value: jsonx.Must(r.text()), Aside: strings.Join(links, "\n")}
}

// split parts the blocks that hold text from the links and binary data, which it describes.
func (r *toolResult) split() (texts, others []string) {
	for _, b := range r.Content {
		if b.Type == "text" || b.Text != "" || b.Resource != nil && b.Resource.Blob == "" {
			texts = append(texts, b.text())
		} else {
			others = append(others, b.described())
		}
	}
	return texts, others
}

func (r *toolResult) failure() error {
	switch {
	case r.ResultType == "input_required":
		return errors.New("the tool stopped to ask for more input (input_required), which Plait cannot give during a call; pass what it needs as arguments")
	case r.ResultType != "" && r.ResultType != "complete":
		return fmt.Errorf("the tool gave a result of type %q, which Plait does not support", r.ResultType)
	case !r.IsError:
		return nil
	}
	if text := r.text(); strings.TrimSpace(text) != "" {
		return errors.New(text)
	}
	if present(r.Structured) {
		return fmt.Errorf("the tool failed: %s", tidy(r.Structured, nil))
	}
	return errors.New("the tool failed and gave no reason")
}

func (r *toolResult) text() string {
	if len(r.Content) == 1 {
		return r.Content[0].text()
	}
	parts := make([]string, len(r.Content))
	for i := range r.Content {
		parts[i] = r.Content[i].text()
	}
	return strings.Join(parts, "\n")
}

// placeholders maps binary content to what stands for it, since some servers
// copy it into the structured content.
func (r *toolResult) placeholders() map[string]string {
	var found map[string]string
	for i := range r.Content {
		if data := r.Content[i].binary(); data != "" {
			if found == nil {
				found = map[string]string{}
			}
			found[data] = r.Content[i].text()
		}
	}
	return found
}

func (b *block) binary() string {
	if b.Resource != nil {
		return b.Resource.Blob
	}
	return b.Data
}

func (b *block) text() string {
	switch {
	case b.Type == "text" || b.Text != "":
		return b.Text
	case b.Type == "resource_link":
		return "[link: " + b.URI + "]"
	case b.Resource != nil && b.Resource.Blob == "":
		return b.Resource.Text
	case b.Resource != nil:
		return placeholder("resource "+b.Resource.URI, b.Resource.MIMEType, b.Resource.Blob)
	}
	return placeholder(cmp.Or(b.Type, "content"), b.MIMEType, b.Data)
}

// described is the text, and what a link says of itself.
func (b *block) described() string {
	if b.Type != "resource_link" {
		return b.text()
	}
	details := slices.DeleteFunc(slices.Compact([]string{b.Name, b.Title, b.MIMEType, b.Description}), func(s string) bool { return s == "" })
	return strings.TrimSuffix(b.text()+" "+strings.Join(details, "; "), " ")
}

func placeholder(kind, mimeType, base64 string) string {
	size := len(strings.TrimRight(base64, "=")) * 3 / 4
	return fmt.Sprintf("[%s omitted: %s, %d bytes]", kind, cmp.Or(mimeType, "unknown type"), size)
}

func present(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

// tidy rewrites valid JSON without spaces or needless escapes, and swaps the
// strings that have a placeholder. Numbers and key order stay. Without it a
// result's size, and how it reads in a prompt, would depend on the server's encoder.
func tidy(value json.RawMessage, placeholders map[string]string) json.RawMessage {
	out := make([]byte, 0, len(value))
	for i := 0; i < len(value); i++ {
		switch c := value[i]; c {
		case ' ', '\t', '\r', '\n':
		case '"':
			start := i
			for i++; value[i] != '"'; i++ {
				if value[i] == '\\' {
					i++
				}
			}
			out = append(out, tidyString(value[start:i+1], placeholders)...)
		default:
			out = append(out, c)
		}
	}
	return out
}

func tidyString(quoted []byte, placeholders map[string]string) []byte {
	if placeholders == nil && !bytes.Contains(quoted, []byte(`\u`)) && !bytes.Contains(quoted, []byte(`\/`)) && utf8.Valid(quoted) {
		return quoted
	}
	text := jsonx.Text(quoted)
	data := text
	if strings.HasPrefix(text, "data:") {
		_, data, _ = strings.Cut(text, ";base64,")
	}
	return jsonx.Must(cmp.Or(placeholders[data], text))
}
