// Package secret expands variables in agent files, works out which values are
// credentials, and keeps those out of text, JSON and logs.
package secret

import (
	"errors"
	"fmt"
	"strings"
)

// maxNesting bounds defaults within defaults, as in ${A:-${B}}.
const maxNesting = 8

var errNotAVariable = errors.New("has a ${…} that is neither ${NAME} nor ${NAME:-default}; write $$ for a plain dollar sign")

// Expand replaces ${VAR}, ${VAR:-default}, ${env:VAR} and $VAR, and turns $$
// into a dollar sign. An unset ${VAR} is an error, but an unset $VAR stays as
// written, since it may be meant for a shell. Values are not expanded again,
// and errors hold names only.
func Expand(s string, lookup func(string) (string, bool)) (string, error) {
	e := expander{lookup: lookup}
	out := e.expand(s, 0)
	if e.err != nil {
		return "", e.err
	}
	return out, nil
}

// Variables lists the names that Expand may read, each once, in order.
func Variables(s string) []string {
	var names []string
	seen := map[string]bool{}
	expandLoosely(s, func(name string) (string, bool) {
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
		return "", false
	})
	return names
}

// IsName reports whether s can be the name of a variable.
func IsName(s string) bool { return s != "" && leadingName(s) == s }

// expandLoosely leaves as written whatever Expand would refuse.
func expandLoosely(s string, lookup func(string) (string, bool)) string {
	return (&expander{lookup: lookup}).expand(s, 0)
}

type expander struct {
	lookup func(string) (string, bool)
	err    error // the first
}

func (e *expander) expand(s string, depth int) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(s, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		value, used := e.reference(after, depth)
		out.WriteString(value)
		s = after[used:]
	}
}

// reference reads what follows a dollar sign and says how many bytes it took.
func (e *expander) reference(s string, depth int) (value string, used int) {
	switch {
	case strings.HasPrefix(s, "$"):
		return "$", 1
	case strings.HasPrefix(s, "{"):
		end := closingBrace(s)
		if end < 0 {
			e.fail(errors.New("has a ${ with no closing brace; write $$ for a plain dollar sign"))
			return "$" + s, len(s)
		}
		value, err := e.braced(s[1:end], depth)
		if err != nil {
			e.fail(err)
			value = "$" + s[:end+1]
		}
		return value, end + 1
	}
	name := leadingName(s)
	if name != "" {
		if value, ok := e.lookup(name); ok {
			return value, len(name)
		}
	}
	return "$" + name, len(name)
}

func (e *expander) braced(body string, depth int) (string, error) {
	name, fallback, hasDefault := strings.Cut(body, ":-")
	if strings.HasPrefix(name, "input:") {
		return "", errors.New("${input:…} asks an editor to prompt, which a worker cannot do; put the value in a variable and write ${NAME}")
	}
	name = strings.TrimPrefix(name, "env:")
	if !IsName(name) || depth > maxNesting {
		return "", errNotAVariable
	}
	switch value, ok := e.lookup(name); {
	case hasDefault && (!ok || value == ""):
		return e.expand(fallback, depth+1), nil
	case ok:
		return value, nil
	case name == "workspaceFolder":
		return "", errors.New("${workspaceFolder} is an editor's variable; write a path relative to the project")
	}
	return "", fmt.Errorf("variable %s is not set; export it, load it with --env-file, or write ${%[1]s:-default}", name)
}

func (e *expander) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// closingBrace finds the match of the brace that s starts with.
func closingBrace(s string) int {
	depth := 0
	for i := range len(s) {
		switch s[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

func leadingName(s string) string {
	for i, c := range s {
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (i == 0 || c < '0' || c > '9') {
			return s[:i]
		}
	}
	return s
}
