// Package agentfile finds, reads and validates agent files. It starts nothing
// and contacts nobody, so it is safe on a file that nobody has confirmed.
package agentfile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/memo"
	"github.com/plait-run/plait/internal/base/text"
)

// Where an agent came from.
const (
	OriginProject = "project"
	OriginUser    = "user"
	OriginBuiltin = "builtin"
	OriginCode    = "code"
)

// File is a valid agent and the bytes that define it.
type File struct {
	// Agent has its Name set, no variable expanded and no default applied. It
	// is the caller's own copy.
	Agent plait.Agent
	// Path is relative to the project, with forward slashes, or absolute for
	// the user's agents. It is empty for an agent that has no file.
	Path   string
	Origin string
	Source []byte
	// Digest covers Source and the content of Scripts, and no path.
	Digest  string
	Scripts []Script
}

// Text is Source as UTF-8 with plain newlines.
func (f *File) Text() string { return decodeText(f.Source) }

// FromCode validates an agent defined in Go by the rules for files. Its
// variables are left to be checked when they are expanded.
func FromCode(agent plait.Agent) (*File, error) {
	name := agent.Name
	if err := ValidName(name); err != nil {
		return nil, invalid("%v", err)
	}
	where := fmt.Sprintf("agent %q", name)
	agent.Name = ""
	source, err := jsonx.Marshal(agent)
	if err != nil {
		return nil, invalid("%s: %v", where, err)
	}
	parsed := parse(source, true)
	problems := parsed.check(func(string) (string, bool) { return "set", true }, false)
	for i := range problems {
		problems[i].line = 0
	}
	if len(problems) > 0 {
		return nil, invalid("%s", report(where, problems))
	}
	return &File{Agent: parsed.named(name), Origin: OriginCode, Source: source, Digest: digest(source, nil)}, nil
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// ValidName says why name cannot be an agent's, or returns nil.
func ValidName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%s is not an agent name; use 1 to 64 letters, digits, _, - or ., and start with a letter or digit", quote(name))
	}
	if hasExtension(name, pathExtensions) {
		return fmt.Errorf("%q is a file's name; an agent's name has no extension", name)
	}
	return nil
}

// parsed is all that can be known from a file's bytes alone.
type parsed struct {
	agent     json.RawMessage // decoded for each caller, so that none shares a map
	problems  []problem
	templates []template
}

func parse(source []byte, fromCode bool) *parsed {
	root, failure := readTree(source)
	if failure != nil {
		return &parsed{agent: json.RawMessage("{}"), problems: []problem{*failure}}
	}
	r := &reader{fromCode: fromCode}
	var agent plait.Agent
	if root.kind != kindNull {
		agent = agentShape.read(r, root, "")
	}
	return &parsed{agent: jsonx.Must(agent), problems: r.problems, templates: r.templates}
}

func (p *parsed) named(name string) plait.Agent {
	agent := plait.Agent{Name: name}
	if err := json.Unmarshal(p.agent, &agent); err != nil {
		panic(err) // parse encoded it from the same type
	}
	return agent
}

// parses keeps the latest 64, of at most a few MiB each.
var parses = memo.New[*parsed](64)

func parseCached(source []byte) *parsed {
	result, _ := parses.Get(jsonx.SHA256(source), 1, func() (*parsed, error) { return parse(source, false), nil })
	return result
}

// digest is the file's own hash when it names no script.
func digest(source []byte, scripts []Script) string {
	hashes := []string{jsonx.SHA256(source)}
	if len(scripts) == 0 {
		return "sha256:" + hashes[0]
	}
	for _, script := range scripts {
		hashes = append(hashes, script.SHA256)
	}
	return "sha256:" + jsonx.SHA256(strings.Join(hashes, "\n"))
}

func invalid(format string, args ...any) *plait.Error {
	return &plait.Error{Code: plait.CodeAgentInvalid, Message: text.Safe(fmt.Sprintf(format, args...))}
}

func notFound(format string, args ...any) *plait.Error {
	return &plait.Error{Code: plait.CodeAgentNotFound, Message: text.Safe(fmt.Sprintf(format, args...))}
}
