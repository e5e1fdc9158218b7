package mcptools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
)

const maxPages = 10_000

var errListTooLong = errors.New("its list of tools is too long or never ends")

// Listing is what a server offers.
type Listing struct {
	// Instructions is the server's own advice on using its tools.
	Instructions string
	Tools        []Tool
	// Withheld has the tools that are well-formed but that Plait cannot call.
	Withheld []plait.ToolSpec
	// Warnings says why each tool that was withheld, or unreadable, is not offered.
	Warnings []string
}

// Tool is a tool under its original name. Its flags tell a declaration from
// silence, which its spec does not.
type Tool struct {
	plait.ToolSpec
	NoNetwork     bool
	DeclaredWrite bool
}

type listedTool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema"`
	// These two are raw, so that one of the wrong type, such as PHP's [] for {}, counts as absent.
	Annotations json.RawMessage `json:"annotations"`
	Execution   json.RawMessage `json:"execution"`

	// flaw says why the entry cannot be read.
	flaw error
}

// UnmarshalJSON never fails, so that a malformed entry costs that tool alone.
func (t *listedTool) UnmarshalJSON(data []byte) error {
	type plain listedTool
	err := json.Unmarshal(data, (*plain)(t))
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		t.flaw = fmt.Errorf("its %s cannot be a JSON %s", cmp.Or(wrong.Field, "entry"), wrong.Value)
	} else if t.Name == "" {
		t.flaw = errors.New("it has no name")
	}
	return nil
}

type toolPage struct {
	Tools      []listedTool `json:"tools"`
	NextCursor *string      `json:"nextCursor"`
}

// List asks the server for its tools. A failure is a [*plait.TransportError]
// that says what to fix.
func (p *Pool) List(ctx context.Context, s Server) (Listing, error) {
	var (
		tools        []listedTool
		instructions string
		again        bool
	)
	list := func(session *session) (err error) {
		bounded, cancel := context.WithTimeout(ctx, p.patience(&s))
		defer cancel()
		tools, err = session.listTools(bounded)
		instructions = session.sdk.InitializeResult().Instructions
		again = err != nil && bounded.Err() == nil && lostContact(err) && !errors.Is(err, errNoToken)
		return err
	}
	err := p.use(ctx, &s, list)
	if again {
		err = p.use(ctx, &s, list)
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = tooSlow(methodListTools, p.patience(&s))
	}
	if err != nil {
		return Listing{}, s.explain(notSent(err))
	}
	listing := p.choose(&s, tools)
	listing.Instructions = instructions
	return listing, nil
}

// lostContact reports whether a pooled connection may just have gone stale.
func lostContact(err error) bool {
	failed, ok := errors.AsType[*plait.TransportError](err)
	return spoils(err) || ok && failed.Reason == plait.ReasonTransient && failed.StatusCode == 0
}

// listTools reads every page. An empty cursor is the end on some servers and a
// real cursor on others, so it is followed once, and may be refused or start the
// list over.
func (s *session) listTools(ctx context.Context) ([]listedTool, error) {
	var (
		tools    []listedTool
		cursor   *string
		size     int
		names    = map[string]bool{}
		followed = map[string]bool{}
	)
	for {
		raw, err := s.listPage(ctx, cursor)
		if size += len(raw); errors.Is(err, ErrTooLarge) || size > plait.MaxResultBytes || len(followed) > maxPages {
			return nil, errListTooLong
		}
		// A server that offers only prompts or resources lacks the method.
		if cursor == nil && hasCode(err, jsonrpc.CodeMethodNotFound) || cursor != nil && *cursor == "" && refused(err) {
			break
		}
		page, err := parsePage(raw, err)
		if err != nil {
			return nil, err
		}
		for _, tool := range page.Tools {
			if !names[tool.Name] {
				names[tool.Name], tools = true, append(tools, tool)
			}
		}
		if cursor = page.NextCursor; cursor == nil || followed[*cursor] {
			break
		}
		followed[*cursor] = true
	}
	if s.stateless() {
		s.learnMirrors(tools)
	}
	return tools, nil
}

func parsePage(raw json.RawMessage, err error) (toolPage, error) {
	var page toolPage
	if err == nil {
		err = json.Unmarshal(raw, &page)
	}
	if _, unreachable := errors.AsType[*plait.TransportError](err); err != nil && !unreachable {
		err = fmt.Errorf("cannot list its tools: %w", err)
	}
	return page, err
}

// choose applies the server's filters, which hold names or globs.
func (p *Pool) choose(s *Server, tools []listedTool) (listing Listing) {
	include, exclude := s.Config.IncludeTools, s.Config.ExcludeTools
	for _, pattern := range slices.Concat(include, exclude) {
		if !slices.ContainsFunc(tools, func(tool listedTool) bool { return tool.matches(pattern) }) {
			p.log.Warn("An entry of includeTools or excludeTools matches no tool", zap.String("server", s.Name), zap.String("entry", pattern))
		}
	}
	for _, tool := range tools {
		if len(include) > 0 && !slices.ContainsFunc(include, tool.matches) || slices.ContainsFunc(exclude, tool.matches) {
			continue
		}
		flaw := tool.flaw
		if flaw == nil && tool.needsTask() {
			flaw = errors.New(`it runs only as an MCP task (taskSupport is "required"), which Plait does not support`)
			listing.Withheld = append(listing.Withheld, tool.read().ToolSpec)
		}
		if flaw != nil {
			listing.Warnings = append(listing.Warnings, fmt.Sprintf("tool %q of MCP server %q is not offered: %v", tool.Name, s.Name, flaw))
			continue
		}
		listing.Tools = append(listing.Tools, tool.read())
	}
	return listing
}

func (t *listedTool) needsTask() bool {
	var execution struct {
		TaskSupport string `json:"taskSupport"`
	}
	return json.Unmarshal(t.Execution, &execution) == nil && execution.TaskSupport == "required"
}

func (t *listedTool) matches(pattern string) bool {
	matched, _ := path.Match(pattern, t.Name)
	return matched || pattern == t.Name
}

func (t *listedTool) read() Tool {
	var hints map[string]json.RawMessage
	_ = json.Unmarshal(t.Annotations, &hints)
	spec := plait.ToolSpec{
		Name: t.Name, Description: t.Description, InputSchema: json.RawMessage(`{"type":"object"}`),
		Effect: plait.EffectWrite, Network: string(hints["openWorldHint"]) == "true",
	}
	if present(t.InputSchema) {
		spec.InputSchema = tidy(t.InputSchema, nil)
	}
	if present(t.OutputSchema) {
		spec.OutputSchema = tidy(t.OutputSchema, nil)
	}
	if string(hints["readOnlyHint"]) == "true" {
		spec.Effect = plait.EffectRead
	}
	declared := string(hints["readOnlyHint"]) == "false" || string(hints["destructiveHint"]) == "true"
	return Tool{ToolSpec: spec, NoNetwork: string(hints["openWorldHint"]) == "false", DeclaredWrite: declared && spec.Effect == plait.EffectWrite}
}
