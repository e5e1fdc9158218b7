package mcptools

import (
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

type listedTool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema"`
	Annotations  struct {
		// Raw, so that a hint of the wrong type counts as absent.
		ReadOnly  json.RawMessage `json:"readOnlyHint"`
		OpenWorld json.RawMessage `json:"openWorldHint"`
	} `json:"annotations"`
}

type toolPage struct {
	Tools      []listedTool `json:"tools"`
	NextCursor *string      `json:"nextCursor"`
}

// List asks the server for its tools, under their original names. A failure is
// a [*plait.TransportError] that says what to fix.
func (p *Pool) List(ctx context.Context, s Server) ([]plait.ToolSpec, error) {
	var (
		tools []listedTool
		again bool
	)
	list := func(session *session) (err error) {
		bounded, cancel := context.WithTimeout(ctx, p.patience(&s))
		defer cancel()
		tools, err = session.listTools(bounded)
		again = err != nil && bounded.Err() == nil && lostContact(err)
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
		return nil, s.explain(notSent(err))
	}
	return p.choose(&s, tools), nil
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
		names    = map[string]bool{"": true}
		followed = map[string]bool{}
	)
	for {
		raw, err := s.request(ctx, methodListTools, params{Cursor: cursor})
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
func (p *Pool) choose(s *Server, tools []listedTool) []plait.ToolSpec {
	include, exclude := s.Config.IncludeTools, s.Config.ExcludeTools
	for _, pattern := range slices.Concat(include, exclude) {
		if !slices.ContainsFunc(tools, func(tool listedTool) bool { return tool.matches(pattern) }) {
			p.log.Warn("An entry of includeTools or excludeTools matches no tool", zap.String("server", s.Name), zap.String("entry", pattern))
		}
	}
	specs := make([]plait.ToolSpec, 0, len(tools))
	for _, tool := range tools {
		if (len(include) == 0 || slices.ContainsFunc(include, tool.matches)) && !slices.ContainsFunc(exclude, tool.matches) {
			specs = append(specs, tool.spec())
		}
	}
	return specs
}

func (t *listedTool) matches(pattern string) bool {
	matched, _ := path.Match(pattern, t.Name)
	return matched || pattern == t.Name
}

func (t *listedTool) spec() plait.ToolSpec {
	spec := plait.ToolSpec{
		Name: t.Name, Description: t.Description, InputSchema: json.RawMessage(`{"type":"object"}`),
		Effect: plait.EffectWrite, Network: string(t.Annotations.OpenWorld) == "true",
	}
	if present(t.InputSchema) {
		spec.InputSchema = tidy(t.InputSchema, nil)
	}
	if present(t.OutputSchema) {
		spec.OutputSchema = tidy(t.OutputSchema, nil)
	}
	if string(t.Annotations.ReadOnly) == "true" {
		spec.Effect = plait.EffectRead
	}
	return spec
}
