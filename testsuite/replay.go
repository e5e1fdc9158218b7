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
	"github.com/plait-run/plait/internal/agent/secret"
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

	// Request replaces the recorded request.
	Request *plait.Request
	// Log gets providers' own error messages, among others. The default discards them.
	Log *zap.Logger
}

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
	setup := world.Setup{Store: resolve.NewStore("replay", new(blob.Memory)), Secrets: new(secret.Redactor), Log: cmp.Or(options.Log, zap.NewNop())}
	var changes recording.Changes
	if options.Agent != "" || options.Model != "" {
		h, err := host.New(host.Config{
			Dir: cmp.Or(options.Dir, "."), Environ: os.Environ(), Trust: options.Trust, Agents: options.Agents, Models: options.Models, Log: setup.Log,
		})
		if err != nil {
			return rejection(r.RequestID, err)
		}
		defer h.Close()
		if changes, err = options.changes(h, r); err != nil {
			return rejection(r.RequestID, err)
		}
		if options.Model != "" {
			changes.Secrets, setup.Secrets, setup.Log = h.Secrets, h.Secrets, h.Log
		}
	}
	player := recording.NewPlayer(r, changes)
	setup.World, setup.Source = player, player.Source
	run := execution{id: r.RequestID, request: *cmp.Or(options.Request, &r.Request), setup: setup, paced: options.Model != ""}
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
	file, err := loadUnstarted(h, cmp.Or(o.Agent, r.Request.Agent))
	if o.Agent != "" {
		if err != nil {
			return changes, err
		}
		changes.Agent, changes.Digest = &file.Agent, file.Digest
	}
	if o.Model == "" {
		return changes, nil
	}
	if err := spec.CheckModel(o.Model); err != nil {
		return changes, spec.Errorf(plait.CodeInvalidRequest, "%v", err)
	}
	changes.ModelName = o.Model
	changes.Model, err = liveModel(h, file, o.Model)
	return changes, err
}

// loadUnstarted loads an agent even if the variables of its servers are not set.
func loadUnstarted(h *host.Host, name string) (*agentfile.File, error) {
	if file, err := h.Load(name, ""); err == nil {
		return file, nil
	}
	finder := h.Finder
	finder.Lookup = anyVariable
	return finder.Load(name, "")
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
