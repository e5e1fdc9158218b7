package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/store/undo"
	"github.com/plait-run/plait/internal/sys/proc"
	"github.com/plait-run/plait/internal/sys/workspace"
	"github.com/plait-run/plait/internal/tool/builtin"
	"github.com/plait-run/plait/internal/tool/mcptools"
)

// Call implements world.World.
func (h *Host) Call(ctx context.Context, call world.Call) (json.RawMessage, error) {
	tool := call.Tool
	if tool.Policy.Effect != plait.EffectRead && (tool.Policy.Kind != spec.KindBuiltin || !builtin.Tracked(tool.Original)) {
		if err := h.undo.Untracked(h.undoRun(call), tool.Name); err != nil {
			return nil, &plait.TransportError{NotSent: true, Err: fmt.Errorf("the state directory failed: %w", err)}
		}
	}
	output, err := h.call(ctx, call)
	if errors.Is(err, builtin.ErrTooLarge) || errors.Is(err, mcptools.ErrTooLarge) {
		return nil, spec.Errorf(plait.CodeResultTooLarge, "%v", err)
	}
	return output, err
}

func (h *Host) call(ctx context.Context, call world.Call) (json.RawMessage, error) {
	switch tool := call.Tool; tool.Policy.Kind {
	case spec.KindMCP:
		server, err := h.server(call.Agent.Digest, call.Agent.Wiring, tool.Server)
		if err != nil {
			return nil, &plait.TransportError{Reason: plait.ReasonPermanent, NotSent: true, Err: err}
		}
		return h.pool.Call(ctx, server, tool.Original, call.Arguments)
	case spec.KindGo:
		h.environ(call.Agent.Digest, call.Agent.Wiring)
		own := h.goTools[tool.Original]
		if own == nil { // another worker on the queue may have it
			return nil, &plait.TransportError{NotSent: true, Err: fmt.Errorf("this worker has no Go tool %s", tool.Original)}
		}
		output, err := own.Call(ctx, call.Arguments)
		if _, coded := errors.AsType[*plait.Error](err); coded { // its code is about something else
			err = errors.New(err.Error())
		}
		return output, err
	default:
		return builtin.Call(ctx, h.builtinEnv(call), tool.Original, call.Arguments)
	}
}

// Preview implements world.World.
func (h *Host) Preview(call world.Call) string {
	if call.Tool.Policy.Kind != spec.KindBuiltin {
		return ""
	}
	return builtin.Preview(h.builtinEnv(call), call.Tool.Original, call.Arguments)
}

func (h *Host) builtinEnv(call world.Call) builtin.Env {
	run := h.undoRun(call)
	return builtin.Env{
		Workspace: workspace.Workspace{Dir: run.Workspace, Forbidden: h.forbidden()},
		Undo:      h.undo, Run: run, AllowHosts: call.Tool.AllowHosts,
		Environ: h.environ(call.Agent.Digest, call.Agent.Wiring),
	}
}

// forbidden is where file tools may not go. A run that could write the
// confirmations could confirm itself.
func (h *Host) forbidden() []string {
	configDir, _ := filepath.Abs(h.config.ConfigDir) // fails only without a working directory
	return []string{h.config.StateDir, configDir}
}

func (h *Host) undoRun(call world.Call) undo.Run {
	run := undo.Run{ID: call.ID, Session: call.Run.Session, Workspace: filepath.Join(h.config.Dir, call.Run.Workspace), Started: call.Run.Started}
	if call.Run.Root != call.ID {
		run.Root = call.Run.Root
	}
	return run
}

// Hook implements world.Keeper.
func (h *Host) Hook(ctx context.Context, agent *spec.Agent, dir string, event protocol.HookEvent) string {
	ctx, cancel := context.WithTimeout(ctx, protocol.HookTimeout)
	defer cancel()
	output, err := proc.Run(ctx, proc.Command{
		Argv: protocol.HookCommand(agent.Wiring.Hooks, event.Event), Dir: filepath.Join(h.config.Dir, dir),
		Env: h.environ(agent.Digest, agent.Wiring), Stdin: append(jsonx.Must(event), '\n'), MaxOutput: 64 << 10,
	})
	var problem string
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		problem = fmt.Sprintf("was stopped after %s", protocol.HookTimeout)
	case err != nil:
		problem = "did not run: " + err.Error()
	case output.ExitCode != 0:
		problem = strings.TrimSuffix(fmt.Sprintf("exited with status %d: %s%s", output.ExitCode, output.Stderr, output.Stdout), ": ")
	default:
		return ""
	}
	return fmt.Sprintf("the %s hook %s", event.Event, text.Line(h.Secrets.String(problem), 500))
}
