package testsuite

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/runtime/recording"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/store/blob"
)

// ReplayOptions replace parts of a recording with today's. With the zero value
// a replay reads no file or variable and opens no connection.
type ReplayOptions struct {
	// Agent names an agent to test against the recording: one of Agents, or a
	// file. Its instructions, settings, built-in tools and activities count. The
	// prompt templates, MCP and Go tools, and sub-agents are the recorded ones.
	// Nothing in the file is started, so it needs no key and no confirmation.
	Agent  string
	Agents []plait.Agent
	// Dir is the project directory. The default is the current one.
	Dir string

	// Model, as provider/model, is a live model to try on the recorded tools. Its
	// provider is one of Models, a built-in one, or one from the agent's file if
	// that is confirmed or Trust is set.
	Model  string
	Models map[string]plait.Model
	Trust  bool

	// Expect, as [ExpectWrites], judges Model by what it does. With Agent, today's sub-agents count too.
	Expect Expectation
	// Ignore names arguments, as TOOL.ARGUMENT, that may differ from the recorded ones, such as a message's text.
	Ignore []string

	// Request replaces the recorded request.
	Request *plait.Request
	// Log gets providers' own error messages, among others. The default discards them.
	Log *zap.Logger
}

// Expectation is what a replay with a live model must repeat. The zero value is no more than its calls being recorded ones.
type Expectation string

// ExpectWrites wants the recorded writes and no others, in any order, or else the replay fails
// as [plait.CodeWritesDiffer]. A read that was not recorded is then a tool error for the model.
const ExpectWrites Expectation = "writes"

// Replay runs the real workflow from a recording that `plait freeze` made, one
// task at a time in id order. No tool is called and no hook is run.
//
// It fails closed. A replay that leaves the recording has the status error and
// a code such as [plait.CodeModelPromptMismatch], and a damaged recording is
// rejected as [plait.CodeRecordingInvalid]. The error is only for not getting a Result.
func Replay(ctx context.Context, frozen []byte, options ReplayOptions) (plait.Result, error) {
	r, err := recording.Parse(frozen)
	if err != nil {
		return rejection("", err)
	}
	if err := options.check(r); err != nil {
		return rejection(r.RequestID, err)
	}
	if options.Expect != "" && r.LacksRefusals() {
		if _, err := play(ctx, r, recording.Changes{}, r.Request, zap.NewNop()); err != nil {
			return plait.Result{}, err
		}
	}
	request, log := *cmp.Or(options.Request, &r.Request), cmp.Or(options.Log, zap.NewNop())
	request.Simulate = request.Simulate && options.Expect == "" // the recording stands in for the writes
	var changes recording.Changes
	if options.Agent != "" || options.Model != "" {
		h, err := host.New(host.Config{
			Dir: cmp.Or(options.Dir, "."), Environ: os.Environ(), Trust: options.Trust, Agents: options.Agents, Models: options.Models, Log: log,
		})
		if err != nil {
			return rejection(r.RequestID, err)
		}
		defer h.Close()
		if changes, err = options.changes(h, r); err != nil {
			return rejection(r.RequestID, err)
		}
		if options.Model != "" {
			changes.Secrets, log = h.Secrets, h.Log
		}
	}
	return play(ctx, r, changes, request, log)
}

func (o ReplayOptions) check(r *recording.Recording) error {
	switch {
	case o.Expect != "" && o.Expect != ExpectWrites:
		return spec.Errorf(plait.CodeInvalidRequest, `a replay can expect "writes", and not %q`, o.Expect)
	case o.Expect != "" && o.Model == "":
		return spec.Errorf(plait.CodeInvalidRequest, "expecting writes tests a live model, as the recorded replies can make no others; name one with --model PROVIDER/MODEL")
	case o.Expect == "" && len(o.Ignore) > 0:
		return spec.Errorf(plait.CodeInvalidRequest, "arguments are ignored only where writes are compared; add --expect writes")
	}
	return r.CheckIgnored(o.Ignore)
}

func play(ctx context.Context, r *recording.Recording, changes recording.Changes, request plait.Request, log *zap.Logger) (plait.Result, error) {
	player := recording.NewPlayer(r, changes)
	setup := world.Setup{World: player, Source: player.Source, Store: resolve.NewStore("replay", new(blob.Memory)), Secrets: player.SecretsOf(nil), Log: log}
	run := execution{id: r.RequestID, request: request, setup: setup, paced: changes.Model != nil}
	result, err := run.execute(ctx)
	if err != nil {
		return result, err
	}
	return player.Judge(result), nil
}

// rejection makes a Result of a coded error.
func rejection(id string, err error) (plait.Result, error) {
	cause, coded := errors.AsType[*plait.Error](err)
	if !coded {
		return plait.Result{}, err
	}
	return protocol.Rejected(id, cause), nil
}

func (o ReplayOptions) changes(h *host.Host, r *recording.Recording) (changes recording.Changes, err error) {
	name := cmp.Or(o.Agent, r.Request.Agent)
	file, err := h.Load(name, "")
	if err != nil {
		file, err = loadUnstarted(h.Finder, name)
	}
	if o.Agent != "" {
		if err != nil {
			return changes, err
		}
		changes.Agent, changes.Digest = &file.Agent, file.Digest
	}
	if o.Model == "" {
		return changes, nil
	}
	switch changes.ExpectWrites, changes.Ignore = o.Expect != "", o.Ignore; {
	case !changes.ExpectWrites:
	case o.Agent != "":
		changes.SubAgent = func(name string) (*plait.Agent, error) {
			below, err := loadUnstarted(h.Finder, name)
			if err != nil {
				return nil, err
			}
			return &below.Agent, nil
		}
	case err == nil && file.Digest != r.Agent.Digest:
		changes.Warnings = []string{"this tested the recorded agent, and its file has changed since; to test the file, give -a " + r.Agent.Name}
	}
	if changes.ExpectWrites && r.Request.Plan != "" {
		changes.Warnings = append(changes.Warnings, "the recorded run followed a saved plan, so this does not test how the model plans; freeze a run that was asked in words")
	}
	if err := spec.CheckModel(o.Model); err != nil {
		return changes, spec.Errorf(plait.CodeInvalidRequest, "%v", err)
	}
	changes.ModelName = o.Model
	changes.Model, err = liveModel(h, file, o.Model)
	return changes, err
}

// liveModel reaches a model. file, which may be nil, says where keys are sent,
// so its providers count only once it is confirmed.
func liveModel(h *host.Host, file *agentfile.File, name string) (plait.Model, error) {
	var wired spec.Agent
	var unconfirmed error
	if file != nil {
		if _, unconfirmed = h.Confirmed(file); unconfirmed == nil {
			wired.Digest, wired.Wiring.Providers = file.Digest, file.Agent.Providers
		}
	}
	model, _, err := h.Model(&wired, name)
	if provider, _, _ := strings.Cut(name, "/"); err != nil && unconfirmed != nil {
		if _, declared := file.Agent.Providers[provider]; declared {
			return nil, unconfirmed
		}
	}
	return model, err
}
