// Package builtin holds the tools that come with Plait.
//
// A model reads their errors, so each gives the cause and the fix, and none
// shows a path on the host.
package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/store/undo"
	"github.com/plait-run/plait/internal/sys/workspace"
	"github.com/plait-run/plait/internal/tool/builtin/calc"
	"github.com/plait-run/plait/internal/tool/builtin/web"
)

// ErrTooLarge means that a result is over [plait.MaxResultBytes].
var ErrTooLarge = fmt.Errorf("the result is larger than %d MiB; ask for less at a time", plait.MaxResultBytes>>20)

// Env is what a call may use.
type Env struct {
	Workspace workspace.Workspace
	// Undo records changes for Run. The tools that change files need it.
	Undo *undo.Log
	Run  undo.Run
	// Environ is all of shell's environment, already free of secrets.
	Environ []string
	// AllowHosts names the hosts that fetch may reach at addresses that are not
	// public, each as host, host:port or *.suffix.
	AllowHosts []string
}

type callFunc func(ctx context.Context, env Env, arguments json.RawMessage) (json.RawMessage, error)

// entry is a tool. It has a call, or a change, or neither if the engine runs it.
type entry struct {
	name        string
	description string
	parameters  []parameter
	output      string
	effect      plait.Effect
	network     bool
	local       bool // it acts on the workspace
	call        callFunc
	change      func(arguments json.RawMessage) (change, error)
}

// Call runs a built-in tool other than llm and ask_user.
func Call(ctx context.Context, env Env, name string, arguments json.RawMessage) (json.RawMessage, error) {
	t, _ := find(name)
	if t.call == nil && t.change == nil {
		return nil, fmt.Errorf("%q is not a built-in tool that can be called directly", name)
	}
	if err := errors.Join(ctx.Err(), t.checkPresent(arguments)); err != nil {
		return nil, err
	}
	call := t.call
	if t.change != nil {
		call = t.applyChange
	}
	result, err := call(ctx, env, arguments)
	if len(result) > plait.MaxResultBytes {
		return nil, ErrTooLarge
	}
	return result, err
}

// checkPresent keeps a missing argument from passing for an empty one, which
// would empty a file.
func (t entry) checkPresent(arguments json.RawMessage) error {
	var given map[string]json.RawMessage
	if json.Unmarshal(arguments, &given) != nil {
		return fmt.Errorf("the arguments of %s must be a JSON object", t.name)
	}
	for _, p := range t.parameters {
		if value := given[p.name]; !p.optional && (value == nil || string(value) == "null") {
			return fmt.Errorf("%s needs the argument %s", t.name, p.name)
		}
	}
	return nil
}

func decode[A any](raw json.RawMessage) (A, error) {
	var arguments A
	err := jsonx.Strict(raw, &arguments)
	return arguments, err
}

// decoding adapts a function with typed arguments and a typed result.
func decoding[A, R any](fn func(context.Context, Env, A) (R, error)) callFunc {
	return func(ctx context.Context, env Env, raw json.RawMessage) (json.RawMessage, error) {
		arguments, err := decode[A](raw)
		if err != nil {
			return nil, err
		}
		result, err := fn(ctx, env, arguments)
		if err != nil {
			return nil, err
		}
		return jsonx.Marshal(result)
	}
}

func calculate(ctx context.Context, _ Env, arguments struct{ Expression string }) (json.RawMessage, error) {
	return calc.Eval(ctx, arguments.Expression)
}

func fetch(ctx context.Context, env Env, arguments struct{ URL string }) (json.RawMessage, error) {
	page, err := web.Fetch(ctx, arguments.URL, env.AllowHosts)
	if errors.Is(err, web.ErrTooLarge) {
		return nil, ErrTooLarge
	}
	return page, err
}
