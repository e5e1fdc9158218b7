// Package host is a live worker's world: the agent files, providers, tool
// servers, sessions and workspace that runs on this machine reach.
package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"go.temporal.io/sdk/converter"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/agent/confirm"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/memo"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/session"
	"github.com/plait-run/plait/internal/store/undo"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/kinds"
	"github.com/plait-run/plait/internal/tool/oauth"
)

// Runs answers questions about workflows.
type Runs interface {
	blob.Retained
	// IsOpen reports whether a run is open. An execution, if given, is the first
	// run id that it must have.
	IsOpen(ctx context.Context, id, execution string) (bool, error)
	// Namespace is the id of the calling activity's namespace, which no other server shares.
	Namespace(ctx context.Context) (string, error)
}

// Config is what a Host is made from.
type Config struct {
	// Dir is the project directory. StateDir and Runs may be left out by a host
	// that only inspects agents.
	Dir, StateDir, ConfigDir string
	Runs                     Runs
	// Home is where workers share their state, by default StateDir. StateID is StateDir's id. Close closes it.
	Home    *home.Home
	StateID string
	// Environ is the environment, as from os.Environ. A later entry wins.
	Environ []string
	// Protected is closed to the file tools, as are StateDir, Home and ConfigDir.
	Protected []string
	// StandIn leaves a request that this host lacks something for to another worker.
	StandIn bool
	// Trust waives confirmation.
	Trust  bool
	Agents []plait.Agent
	Tools  []plait.Tool
	// Models are the program's own, by provider name.
	Models map[string]plait.Model
	// Codec, if set, encodes stored values and the turns of sessions.
	Codec converter.PayloadCodec
	Log   *zap.Logger
}

// Host implements world.World and world.Keeper.
type Host struct {
	// Secrets knows the secrets of every agent that has been used, and Log redacts them.
	// What a run is given goes through [Host.SecretsOf] instead.
	Secrets *secret.Redactor
	Log     *zap.Logger
	Finder  agentfile.Finder
	Ledger  *confirm.Ledger
	Blobs   *blob.Shelf

	config    Config
	env       map[string]string
	coded     map[string]*agentfile.File
	drivers   map[spec.Kind]tool.Driver
	sessions  session.Store
	undo      *undo.Log
	tools     *memo.Cache[configured]
	guards    *memo.Cache[*guarded]
	redactors *memo.Cache[*secret.Redactor]
	keyring   *oauth.Keyring
	tokens    secret.Tokens
	enrolled  atomic.Bool

	mu        sync.Mutex
	endpoints map[string]*endpoint
	draining  bool
}

// New checks a configuration. It starts nothing.
func New(config Config) (*Host, error) {
	dir, err := filepath.Abs(config.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("the project directory cannot be used: %w", err)
	}
	if config.Dir = dir; config.Home == nil {
		config.Home = &home.Home{Store: object.NewDir(config.StateDir, false), Dir: config.StateDir}
	}
	h := &Host{
		config: config, env: map[string]string{},
		Blobs:     blob.NewShelf(config.Home, config.Codec),
		sessions:  session.Store{Objects: config.Home, Codec: config.Codec},
		undo:      undo.Open(filepath.Join(config.StateDir, "undo")),
		tools:     memo.New[configured](128),
		guards:    memo.New[*guarded](128),
		redactors: memo.New[*secret.Redactor](128),
		endpoints: map[string]*endpoint{},
	}
	if config.Home.Name != "" {
		h.undo.Share(config.Home, config.StateID)
	}
	for _, entry := range config.Environ {
		name, value, _ := strings.Cut(entry, "=")
		h.env[fold(name)] = value
	}
	if h.config.ConfigDir == "" {
		h.config.ConfigDir = agentfile.DefaultConfigDir(h.getenv)
	}
	h.keyring = oauth.NewKeyring(h.config.ConfigDir, h.tokens.Set)
	h.Secrets = h.redactor(nil)
	h.Log = h.Secrets.Logger(config.Log)
	h.Finder = agentfile.Finder{Dir: dir, ConfigDir: h.config.ConfigDir, Lookup: h.lookup}
	h.Ledger = confirm.Open(h.config.ConfigDir, dir)
	if err := errors.Join(h.addAgents(), h.openDrivers()); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func (h *Host) addAgents() error {
	h.coded = map[string]*agentfile.File{}
	for _, agent := range h.config.Agents {
		file, err := agentfile.FromCode(agent)
		if err != nil {
			return err
		}
		if h.coded[agent.Name] != nil {
			return fmt.Errorf("two agents are named %q", agent.Name)
		}
		h.coded[agent.Name] = file
	}
	return nil
}

func (h *Host) openDrivers() error {
	worker := tool.Worker{Dir: h.config.Dir, Forbidden: h.forbidden(), Tools: h.config.Tools, Undo: h.undo, Keyring: h.keyring, Log: h.Log}
	h.drivers = map[spec.Kind]tool.Driver{}
	for _, kind := range kinds.All {
		driver, err := kind.Open(worker)
		if err != nil {
			return err
		}
		h.drivers[kind.Name()] = driver
	}
	return nil
}

// Close stops the tool servers, and lets go of the store.
func (h *Host) Close() {
	defer h.config.Home.Close()
	for kind, driver := range h.drivers {
		if closer, ok := driver.(io.Closer); ok {
			if err := closer.Close(); err != nil {
				h.Log.Warn("tools were not stopped cleanly", zap.String("kind", string(kind)), zap.Error(err))
			}
		}
	}
}

func (h *Host) expand(value string) (string, error) {
	expanded, err := secret.Expand(value, h.lookup)
	if err != nil {
		return "", &tool.Lack{Err: err}
	}
	return expanded, nil
}

func (h *Host) getenv(name string) string { return h.env[fold(name)] }

func (h *Host) lookup(name string) (string, bool) {
	value, ok := h.env[fold(name)]
	return value, ok
}

// fold lets ${PATH} find what Windows calls Path.
func fold(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}
