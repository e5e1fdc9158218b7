// Package testsuite tests agents with go test. A [Harness] runs the real
// workflow and activities on Temporal's test environment, with a scripted
// [Model] and fake tools ([Tool]). [Replay] runs a frozen recording the same way.
// Neither needs or links a Temporal server.
package testsuite

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	historypb "go.temporal.io/api/history/v1"
	temporaltest "go.temporal.io/sdk/testsuite"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/store/statedir"
)

// defaultModel is the name that an agent which names no model gets.
const defaultModel = "test/scripted"

// Harness describes the worker that a test runs an agent on. Every field is
// optional. Agent files need no confirmation, and the user's own are not read.
type Harness struct {
	// Model stands in for every model that an agent names, so no provider is
	// contacted and no key is needed.
	Model plait.Model
	// Agents are defined in code. They hide files of the same name.
	Agents []plait.Agent
	// AgentDir is the project whose agents/ directory is read. The default is Dir.
	AgentDir string
	// Tools are offered to the agents that name them in [plait.Agent.GoTools].
	Tools []plait.Tool
	// Fakes are offered to every agent, and one with a built-in tool's name takes
	// that tool's calls. With any, agents lose their MCP servers, REST APIs,
	// activities and hooks, and Go tools that are not in Tools.
	Fakes []plait.Tool

	// OnAsk settles each question, approval, review and paused step of an interactive
	// run. The Decision's Step and At are not read, and nor is Proceed for a question.
	// Its Arguments are for a retry, and edit an approval only if its Kind is [plait.AskApproval].
	OnAsk func(plait.Ask) plait.Decision
	// Before gets the environment before the run starts, to register delayed
	// signals, Updates and queries, or the activities that an agent calls. It
	// must leave the worker options alone. Time skips ahead whenever no model or
	// tool is at work.
	Before func(*temporaltest.TestWorkflowEnvironment)

	// ID is the request id. The default is a new one for each run.
	ID string
	// Dir is the workspace, where file tools, hooks and MCP servers work.
	// StateDir holds sessions, large values, and the runs that a later one can fork. Each defaults to a temporary
	// directory that lasts for one run.
	Dir, StateDir string
	// Env adds NAME=value entries to the process's environment, for Plait alone.
	Env []string
	// Log gets the worker's log. The default discards it.
	Log *zap.Logger
}

// Run runs a request to its end and returns the whole result, however large. A
// rejected, failed or cancelled run is a Result too. The error is for a harness
// that cannot be set up, and for a run that waits for an answer that never
// comes. Ending ctx cancels the run.
func (h Harness) Run(ctx context.Context, request plait.Request) (plait.Result, error) {
	scratch, err := os.MkdirTemp("", "plait-test-")
	if err != nil {
		return plait.Result{}, err
	}
	defer os.RemoveAll(scratch)
	if h.Dir == "" {
		h.Dir = filepath.Join(scratch, "workspace")
		if err := os.Mkdir(h.Dir, 0o700); err != nil {
			return plait.Result{}, err
		}
	}
	state, err := statedir.Open(cmp.Or(h.StateDir, filepath.Join(scratch, "state")))
	if err != nil {
		return plait.Result{}, err
	}
	earlier := &past{dir: filepath.Join(state.Path, "histories"), open: map[string][]*historypb.HistoryEvent{}}
	earlier.complete(ctx, &request)
	w, err := h.world(&request, state.Path, filepath.Join(scratch, "config"))
	if err != nil {
		return plait.Result{}, err
	}
	defer w.Close()
	run := execution{
		id: cmp.Or(h.ID, "test-"+strings.ToLower(rand.Text()[:8])), request: request, onAsk: h.OnAsk, before: h.Before,
		setup: world.Setup{World: w, Keeper: w, Store: resolve.NewStore(state.ID, w.Blobs), Secrets: w.Secrets, Log: w.Log},
	}
	if run.setup.Source = earlier.sources(run.setup, w.Blobs).Read; h.StateDir != "" {
		run.past = earlier
	}
	return run.execute(ctx)
}

// world builds a real host around the stand-ins. It renames a request's agent
// that is given by path and has to be rewritten.
func (h Harness) world(request *plait.Request, stateDir, configDir string) (*fakedWorld, error) {
	config := host.Config{
		Dir: h.Dir, StateDir: stateDir, ConfigDir: configDir, Runs: noOtherRuns{}, Trust: true, Log: cmp.Or(h.Log, zap.NewNop()),
		Environ: slices.Concat(os.Environ(), []string{"PLAIT_MODEL=" + defaultModel}, h.Env),
		Agents:  h.Agents, Tools: h.Tools, Models: map[string]plait.Model{},
	}
	dir := cmp.Or(h.AgentDir, h.Dir)
	involved := cast{finder: agentfile.Finder{Dir: dir, Lookup: lookupIn(config.Environ)}, coded: h.Agents, names: map[string]string{}}
	name := involved.add(request.Agent)
	if h.Model == nil {
		h.Model = new(Model)
	}
	for _, provider := range involved.providers(request.Model, defaultModel) {
		config.Models[provider] = h.Model
	}
	w := &fakedWorld{builtins: map[string]plait.Tool{}}
	if len(h.Fakes) > 0 {
		request.Agent = name
		w.fake(&config, involved, h.Fakes)
	}
	var err error
	if w.Host, err = host.New(config); err != nil {
		return nil, err
	}
	w.Finder.Dir = dir
	return w, nil
}

// lookupIn reads an environment as the host will, so that no file which the host can load keeps its real servers.
func lookupIn(environ []string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, entry := range slices.Backward(environ) {
			if value, set := strings.CutPrefix(entry, name+"="); set {
				return value, true
			}
		}
		return "", false
	}
}

// loadUnstarted loads an agent even if the variables of its servers are not set.
func loadUnstarted(finder agentfile.Finder, name string) (*agentfile.File, error) {
	if file, err := finder.Load(name, ""); err == nil {
		return file, nil
	}
	finder.Lookup = anyVariable
	return finder.Load(name, "")
}

// anyVariable lets a file load whose servers and providers will not be used. The
// value is one that passes for a URL.
func anyVariable(string) (string, bool) { return "https://unused.invalid/v1", true }

// noOtherRuns is Temporal's view of the runs before this one, which have all ended. Nothing prunes them.
type noOtherRuns struct{ host.Runs }

func (noOtherRuns) IsOpen(context.Context, string, string) (bool, error) { return false, nil }

func (noOtherRuns) Namespace(context.Context) (string, error) { return "", errors.ErrUnsupported }
