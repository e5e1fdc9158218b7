// Package prompt writes what the models read. Stable text comes first, for
// provider caching, and a prompt depends on results, never on their timing.
package prompt

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// Templates is this version's prompts. Admission copies it into each agent, so
// the fields that templates name may be added to but never removed.
//
//go:embed prompts.tmpl
var Templates string

// Agent is the part of a prompt that is the same for every run of an agent.
type Agent struct {
	Templates       string
	Instructions    string
	Planner, Joiner plait.RoleSettings
	// Tools holds each tool's entry.
	Tools []string
	// Guides holds what each server says of its own tools, by server.
	Guides       map[string]string
	DirectFinish bool
	OutputSchema json.RawMessage
	// Conversation means that one model plans and answers.
	Conversation bool
	// Summaries has a line for each tool, for a joiner that cannot call them.
	Summaries []string
	// Atomic means that a plan's writes stand or fall together. Final names the tools
	// that have no undo, which with Followed cannot be called.
	Atomic, Followed bool
	Final            []string
}

// Prompt is one model's input.
type Prompt struct {
	System   string          `json:"system,omitempty"`
	Messages []plait.Message `json:"messages"`
	// Prefix is that of a [plait.ModelRequest].
	Prefix int `json:"-"`
}

// SHA256 identifies the prompt.
func (p Prompt) SHA256() string { return jsonx.SHA256(jsonx.Must(p)) }

// Writer writes the prompts of one agent. It is safe for concurrent use.
type Writer struct {
	templates       *template.Template
	planner, joiner string
	conversation    bool
}

var closingGuide = regexp.MustCompile(`(?i)</(\s*guide)`)

// New parses an agent's templates and writes its system prompts.
func New(agent Agent) (*Writer, error) {
	templates, err := template.New("").Funcs(template.FuncMap{"quoted": quoted, "untagged": untagged}).Parse(agent.Templates)
	if err != nil {
		return nil, fmt.Errorf("parsing the prompts: %w", err)
	}
	w := &Writer{templates: templates, conversation: agent.Conversation}
	guides := map[string]string{}
	for server, guide := range agent.Guides {
		guides[server] = closingGuide.ReplaceAllString(guide, `<\/$1`)
	}
	system := func(name string, role plait.RoleSettings) (string, error) {
		return w.render(name, struct {
			Instructions, OutputSchema    string
			Tools, Summaries, OwnExamples []string
			DirectFinish, Conversation    bool
			Guides                        map[string]string
			Joiner                        plait.RoleSettings
			Atomic, Followed              bool
			Final                         string
		}{
			strings.TrimSpace(agent.Instructions + "\n\n" + role.Instructions), canonical(agent.OutputSchema),
			agent.Tools, agent.Summaries, role.Examples, agent.DirectFinish, agent.Conversation, guides, agent.Joiner,
			agent.Atomic, agent.Followed, strings.Join(agent.Final, ", "),
		})
	}
	var plannerErr, joinerErr error
	w.planner, plannerErr = system("planner.system", agent.Planner)
	w.joiner, joinerErr = system("joiner.system", agent.Joiner)
	return w, errors.Join(plannerErr, joinerErr)
}

// canonical prints a schema the same way however it was stored.
func canonical(schema json.RawMessage) string {
	if len(schema) == 0 {
		return ""
	}
	data, _ := jsonx.Canonical(schema) // a schema that was not JSON never got this far
	return string(data)
}

// Planner asks for a plan whose first step is nextID.
func (w *Writer) Planner(story Story, nextID int) (Prompt, error) {
	return w.turn(w.planner, "planner.turn", struct {
		Story
		NextID int
	}{story, nextID})
}

// Joiner asks for an answer, or unless last is set, a reason to replan.
func (w *Writer) Joiner(story Story, last bool) (Prompt, error) {
	return w.turn(w.joiner, "joiner.turn", struct {
		Story
		Last bool
	}{story, last})
}

// LLM is the prompt of the llm tool.
func (w *Writer) LLM(text string, schema json.RawMessage) (Prompt, error) {
	return w.turn("", "llm.turn", struct{ Prompt, Schema string }{text, canonical(schema)})
}

// Repair follows a prompt with the reply that it got and what was wrong with that.
func (w *Writer) Repair(p Prompt, role plait.Role, reply, defect string) (Prompt, error) {
	const replyBytes = 32 << 10
	if w.conversation && role != plait.RoleLLM {
		role = "either"
	}
	ask, err := w.render("repair", struct{ Role, Defect string }{string(role), defect})
	// Some providers refuse an empty turn.
	reply = cmp.Or(strings.TrimSpace(ClipText(reply, replyBytes)), "(no reply)")
	p.Messages = append(p.Messages[:len(p.Messages):len(p.Messages)],
		plait.Message{Role: "assistant", Content: reply}, plait.Message{Role: "user", Content: ask})
	return p, err
}

func (w *Writer) turn(system, name string, data any) (Prompt, error) {
	content, err := w.render(name, data)
	return Prompt{System: system, Messages: []plait.Message{{Role: "user", Content: content}}}, err
}

func (w *Writer) render(name string, data any) (string, error) {
	var out strings.Builder
	if err := w.templates.ExecuteTemplate(&out, name, data); err != nil {
		return "", fmt.Errorf("writing the %s prompt: %w", name, err)
	}
	return out.String(), nil
}
