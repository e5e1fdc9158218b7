package host

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/store/undo"
	"github.com/plait-run/plait/internal/sys/proc"
	"github.com/plait-run/plait/internal/tool"
)

// Call implements world.World.
func (h *Host) Call(ctx context.Context, call world.Call) (tool.Result, error) {
	if of := call.Undo; of != nil && of.Reverts {
		call.Step = of.Step
		return tool.Result{}, h.undo.Revert(ctx, h.undoRun(call), h.forbidden())
	}
	policy := call.Tool.Policy
	caller, ok := h.drivers[policy.Kind].(tool.Caller)
	if !ok { // a newer worker admitted the run
		return tool.Result{}, &tool.Lack{Err: fmt.Errorf("this worker cannot call %s tools; upgrade it", policy.Kind)}
	}
	var err error
	if editor, edits := caller.(tool.Editor); edits && editor.Tracks(call.Tool) {
		err = h.undo.Tracked(ctx, h.undoRun(call), call.Tool.Name)
	} else if policy.Final() && call.Undo == nil {
		err = h.undo.Untracked(ctx, h.undoRun(call), call.Tool.Name)
	}
	if err != nil {
		return tool.Result{}, unrecorded(err)
	}
	if err := tool.MaySend(ctx); err != nil {
		return tool.Result{}, err
	}
	return caller.Call(ctx, h.toolCall(call))
}

// Preview implements world.World.
func (h *Host) Preview(call world.Call) string {
	if editor, ok := h.drivers[call.Tool.Policy.Kind].(tool.Editor); ok {
		return editor.Preview(h.toolCall(call))
	}
	return ""
}

func (h *Host) toolCall(call world.Call) tool.Call {
	scope := tool.Scope{Agent: call.Agent.Wiring.Written(), Environ: h.guard(call.Agent.Digest, call.Agent.Wiring).environ, Expand: h.expand}
	return tool.Call{Scope: scope, Tool: call.Tool, Arguments: call.Arguments, Run: h.undoRun(call)}
}

// forbidden is where file tools may not go. A run that could write the
// confirmations could confirm itself.
func (h *Host) forbidden() []string {
	configDir, _ := filepath.Abs(h.config.ConfigDir) // fails only without a working directory
	closed := append([]string{h.config.StateDir, h.config.Home.Dir, configDir}, h.config.Protected...)
	for _, name := range h.config.Home.Credentials.Files {
		closed = append(closed, h.env[name])
	}
	return closed
}

func (h *Host) undoRun(call world.Call) undo.Run {
	if call.Undo != nil { // another workflow may send it
		call.ID = call.Undo.ID
	}
	run := undo.Run{ID: call.ID, Firing: call.Run.Firing, Step: call.Step, Session: call.Run.Session, Workspace: filepath.Join(h.config.Dir, call.Run.Workspace), Started: call.Run.Started}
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
		Env: h.guard(agent.Digest, agent.Wiring).environ, Stdin: append(jsonx.Must(event), '\n'), MaxOutput: 64 << 10,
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
	return fmt.Sprintf("the %s hook %s", event.Event, text.Line(h.SecretsOf(agent).String(problem), 500))
}
