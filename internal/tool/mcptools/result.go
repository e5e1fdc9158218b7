package mcptools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

type toolResult struct {
	Content    []block         `json:"content"`
	Structured json.RawMessage `json:"structuredContent"`
	IsError    bool            `json:"isError"`
	ResultType string          `json:"resultType"`
}

// block is a piece of content, or the resource inside one.
type block struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Data     string `json:"data"`
	Blob     string `json:"blob"`
	MIMEType string `json:"mimeType"`
	URI      string `json:"uri"`
	Resource *block `json:"resource"`
}

// toolValue turns the result of tools/call into the task's value or the tool's error.
func toolValue(raw json.RawMessage) (json.RawMessage, error) {
	var result toolResult
	if err := json.Unmarshal(raw, &result); err != nil {
		return nil, fmt.Errorf("the tool's result does not have the shape that MCP requires: %w", err)
	}
	if err := result.failure(); err != nil {
		return nil, err
	}
	var value json.RawMessage
	// Beside content, null is how some servers spell an absent field.
	if present(result.Structured) || result.Structured != nil && len(result.Content) == 0 {
		value = tidy(result.Structured, result.placeholders())
	} else if text := result.text(); len(text) <= plait.MaxResultBytes {
		value = jsonx.Must(text)
	}
	if value == nil || len(value) > plait.MaxResultBytes {
		return nil, ErrTooLarge
	}
	return value, nil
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
