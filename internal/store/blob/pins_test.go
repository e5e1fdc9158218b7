package blob_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/store/blob"
)

// server is a disk, and a Temporal that retains some runs.
type server struct {
	disk
	t *testing.T
	// agents has each retained run's key, and unlisted those that no list shows yet.
	agents   map[string]string
	unlisted map[string]bool
	// onRead runs as a history is read.
	onRead func() error
}

func newServer(t *testing.T) *server {
	return &server{disk: newDisk(t.TempDir(), nil), t: t, agents: map[string]string{}, unlisted: map[string]bool{}, onRead: func() error { return nil }}
}

func (s *server) Exists(_ context.Context, id string) (bool, error) { return s.agents[id] != "", nil }

func (s *server) AgentOf(_ context.Context, id string) (string, error) {
	return s.agents[id], s.onRead()
}

func (s *server) List(context.Context) (map[string]bool, error) {
	listed := map[string]bool{}
	for id := range s.agents {
		if !s.unlisted[id] {
			listed[id] = true
		}
	}
	return listed, nil
}

// admit stores an agent for a run. The first release did so without a pin.
func (s *server) admit(id, agent string, pin bool) {
	key := blob.Key(blob.Agents, []byte(agent))
	if s.agents[id] = key; pin {
		require.NoError(s.t, s.Pin(s.t.Context(), id, key))
	}
	require.NoError(s.t, s.Put(s.t.Context(), blob.Agents, key, []byte(agent)))
}

func (s *server) prune(dryRun bool) int {
	bytes, err := s.PruneAgents(s.t.Context(), s, dryRun)
	require.NoError(s.t, err)
	return int(bytes)
}

// files lists what the files of a folder hold.
func (s *server) files(folder string) (held []string) {
	paths, err := filepath.Glob(filepath.Join(s.Dir, folder, "*"))
	require.NoError(s.t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(s.t, err)
		held = append(held, string(data))
	}
	return held
}

func TestAnAgentGoesWithItsLastRun(t *testing.T) {
	s := newServer(t)
	require.Zero(t, s.prune(false))
	s.admit("a", "shared", true)
	s.admit("b", "shared", true)
	s.admit("c", "alone", true)
	s.admit("d", "old", false)
	s.admit("e", "leftover", false)
	s.admit("f", "new", true)
	s.unlisted["f"] = true
	for _, id := range []string{"a", "c", "e"} {
		delete(s.agents, id)
	}
	require.Equal(t, len("alone")+len("leftover"), s.prune(true))
	require.Len(t, s.files("agents"), 5)
	require.Equal(t, len("alone")+len("leftover"), s.prune(false))
	require.ElementsMatch(t, []string{"shared", "old", "new"}, s.files("agents"))
	require.ElementsMatch(t, []string{"b", "f"}, s.files("pins"))
}

func TestARunThatIsAdmittedDuringAPruneKeepsItsAgent(t *testing.T) {
	for _, id := range []string{"another id", "expired"} {
		s := newServer(t)
		s.admit("old", "old", false)
		s.admit("expired", "agent", true)
		delete(s.agents, "expired")
		s.onRead = func() error { s.admit(id, "agent", true); return nil }
		require.Zero(t, s.prune(false))
		require.ElementsMatch(t, []string{"old", "agent"}, s.files("agents"))
		require.Equal(t, []string{id}, s.files("pins"))
	}
}

func TestNoAgentGoesWhileAHistoryCannotBeRead(t *testing.T) {
	s := newServer(t)
	s.admit("old", "old", false)
	s.admit("gone", "unused", false)
	delete(s.agents, "gone")
	s.onRead = func() error { return errors.New("no codec") }
	require.Zero(t, s.prune(false))
	require.Len(t, s.files("agents"), 2)
}
