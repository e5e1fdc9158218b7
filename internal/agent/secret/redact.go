package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// Placeholder stands where a secret was.
const Placeholder = "[redacted]"

// Refusal begins the message of a call that would have carried the placeholder.
const Refusal = "not sent: the arguments hold " + Placeholder + ", which Plait put in place of a secret"

// Marked reports whether a text holds the placeholder, as it is or in a URL.
func Marked(text []byte) bool {
	return bytes.Contains(text, []byte(Placeholder)) || bytes.Contains(text, []byte(url.QueryEscape(Placeholder)))
}

// minLength is the shortest secret. Shorter values turn up in ordinary text.
const minLength = 6

// dummyKeys are what local model servers tell people to use in place of a key.
var dummyKeys = []string{"ollama", "lm-studio", "not-needed", "unused"}

// Redactor removes known secrets from text. The zero value is ready, it is
// safe for concurrent use, and it never forgets a secret that was added.
type Redactor struct {
	// Tokens, if set, are hidden too.
	Tokens *Tokens

	mu    sync.RWMutex
	known map[string]bool
	forms []string // append only, so readers keep their slice without the lock
}

// Add registers secrets, with their JSON-escaped and URL-escaped forms. It
// ignores values under six bytes.
func (r *Redactor) Add(values ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range values {
		value = strings.TrimSpace(value)
		if len(value) < minLength || r.known[value] || slices.Contains(dummyKeys, value) {
			continue
		}
		if r.known == nil {
			r.known = map[string]bool{}
		}
		r.known[value] = true
		r.forms = append(r.forms, escapedForms(value)...)
	}
}

func escapedForms(value string) []string {
	inner := func(quoted []byte) string { return string(quoted[1 : len(quoted)-1]) }
	plain := inner(jsonx.Must(value))
	forHTML, _ := json.Marshal(value)
	query := url.QueryEscape(value)
	forms := []string{
		value, plain, inner(forHTML), asciiOnly(plain), strings.ReplaceAll(plain, "/", `\/`),
		query, strings.ReplaceAll(query, "+", "%20"), strings.ReplaceAll(query, "%2F", "/"), url.PathEscape(value),
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// asciiOnly escapes as Python's json module does.
func asciiOnly(s string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(s)) {
		if unit < utf8.RuneSelf {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func (r *Redactor) snapshot() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.Tokens != nil {
		if tokens := r.Tokens.forms.Load(); tokens != nil {
			return slices.Concat(r.forms, *tokens)
		}
	}
	return r.forms
}

// Tokens are secrets that come and go while the redactors which share them are in use.
type Tokens struct{ forms atomic.Pointer[[]string] }

// Set replaces them all.
func (t *Tokens) Set(values []string) {
	var r Redactor
	r.Add(values...)
	t.forms.Store(&r.forms)
}

// String replaces each secret in s with [Placeholder].
func (r *Redactor) String(s string) string { return redact(s, r.snapshot()) }

// Start is [Redactor.String] for a text that is still arriving. It leaves out an end
// that may turn out to be a secret, so it gives a start of what String will.
func (r *Redactor) Start(s string) string {
	forms, open := r.snapshot(), len(s)
	for _, form := range forms {
		for at := max(0, len(s)-len(form)+1); at < open; at++ {
			if strings.HasPrefix(form, s[at:]) {
				open = at
			}
		}
	}
	if open == len(s) {
		return redact(s, forms)
	}
	return strings.TrimSuffix(redact(s, forms, span{open, len(s)}), Placeholder)
}

// redact finds every match before it replaces any, so that no part of a secret
// is left behind where two overlap. It hides the spans given too.
func redact(s string, forms []string, spans ...span) string {
	for _, form := range forms {
		for from := 0; ; {
			at := strings.Index(s[from:], form)
			if at < 0 {
				break
			}
			spans = append(spans, span{from + at, from + at + len(form)})
			from += at + len(form)
		}
	}
	return hide(s, spans)
}

// hide replaces the spans of s, those that overlap as one.
func hide(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	out.Grow(len(s))
	done := 0
	for _, match := range spans {
		if match.start >= done {
			out.WriteString(s[done:match.start])
			out.WriteString(Placeholder)
		}
		done = max(done, match.end)
	}
	out.WriteString(s[done:])
	return out.String()
}

// JSON redacts the strings and keys of a JSON value, however they are escaped,
// and leaves all other bytes alone. A number that is exactly a secret becomes
// the placeholder string. Input that is not JSON is redacted as text.
func (r *Redactor) JSON(raw json.RawMessage) json.RawMessage {
	forms := r.snapshot()
	visible := slices.DeleteFunc(slices.Clone(forms), func(form string) bool { return !bytes.Contains(raw, []byte(form)) })
	if len(forms) == 0 || len(visible) == 0 && bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	if len(visible) > 0 && !json.Valid(raw) {
		return json.RawMessage(redact(string(raw), visible))
	}
	var out []byte
	done := 0
	for start, end := nextScalar(raw, 0); start < len(raw); start, end = nextScalar(raw, end) {
		if clean, changed := redactScalar(raw[start:end], forms, visible); changed {
			out = append(append(out, raw[done:start]...), jsonx.Must(clean)...)
			done = end
		}
	}
	if out == nil {
		return raw
	}
	return append(out, raw[done:]...)
}

// redactScalar takes one string or number. Only escapes can hide the forms that
// are not visible in the document's bytes.
func redactScalar(token []byte, forms, visible []string) (clean string, changed bool) {
	var value string
	switch {
	case bytes.IndexByte(token, '\\') >= 0:
		if json.Unmarshal(token, &value) != nil {
			return "", false
		}
	case len(visible) == 0:
		return "", false
	case token[0] == '"':
		value, forms = string(token[1:len(token)-1]), visible
	default:
		return Placeholder, slices.Contains(visible, string(token))
	}
	clean = redact(value, forms)
	return clean, clean != value
}

// nextScalar finds the next string or number at or after from.
func nextScalar(raw []byte, from int) (start, end int) {
	start = from
	for start < len(raw) && raw[start] != '"' && raw[start] != '-' && (raw[start] < '0' || raw[start] > '9') {
		start++
	}
	end = start + 1
	if start < len(raw) && raw[start] == '"' {
		for ; end < len(raw) && raw[end] != '"'; end++ {
			if raw[end] == '\\' {
				end++
			}
		}
		return start, min(end+1, len(raw))
	}
	for end < len(raw) && strings.IndexByte("0123456789+-.eE", raw[end]) >= 0 {
		end++
	}
	return start, end
}
