package blob

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/plait-run/plait/internal/store/object"
)

// Runs share agents, so each admission leaves a pin: an object that is named after
// the agent's hash and holds the run's id. Temporal is asked about every run that has none.
const pinsFolder = Folder + "pins/"

// condemned begins a first line, which a prune puts before an agent that it means to remove.
const condemned = "condemned by "

// Retained is what Temporal knows of runs.
type Retained interface {
	// Exists reports whether a run is retained. It is never out of date.
	Exists(ctx context.Context, id string) (bool, error)
	// List has the ids of the retained runs, perhaps without the very latest.
	List(ctx context.Context) (map[string]bool, error)
	// AgentOf is the key of a run's agent, or "" if it has none.
	AgentOf(ctx context.Context, id string) (string, error)
}

// Pin implements [Store].
func (s *Shelf) Pin(ctx context.Context, id, key string) error {
	// A name of its own, so that a prune cannot take it for that of an expired run with this id.
	return s.objects.Put(ctx, pinsFolder+path.Base(key)+"-"+rand.Text(), []byte(id))
}

// PruneAgents removes the agents that no retained run was admitted with, and returns their size.
func (s *Shelf) PruneAgents(ctx context.Context, runs Retained, dryRun bool) (size int64, _ error) {
	agents, err := s.objects.List(ctx, Folder+agentsFolder+"/")
	if err != nil || len(agents) == 0 {
		return 0, err
	}
	unused := map[string]object.Entry{}
	for _, agent := range agents {
		unused[path.Base(agent.Key)] = agent
	}
	expired, err := s.markUsed(ctx, runs, unused)
	if err == nil && !dryRun {
		err = s.remove(ctx, unused, expired)
	}
	for _, agent := range unused {
		size += agent.Size
	}
	return size, err
}

// markUsed takes the agents of retained runs out of unused, and returns the other runs' pins.
func (s *Shelf) markUsed(ctx context.Context, runs Retained, unused map[string]object.Entry) (expired map[string]bool, err error) {
	pins, err := s.objects.List(ctx, pinsFolder)
	if err != nil {
		return nil, err
	}
	listed, err := runs.List(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	expired, hasPin := map[string]bool{}, map[string]bool{}
	if err := object.Each(ctx, pins, func(ctx context.Context, pin object.Entry) error {
		id, err := s.objects.Get(ctx, pin.Key)
		kept := listed[string(id)] || len(id) == 0 // one that cannot be told keeps its agent
		if !kept {
			kept, err = runs.Exists(ctx, string(id))
		}
		if err != nil && !errors.Is(err, object.ErrNotFound) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if hasPin[string(id)] = true; kept {
			delete(unused, pinned(pin))
		} else {
			expired[pin.Key] = true
		}
		return nil
	}); err != nil {
		return nil, err
	}
	for id := range listed {
		if len(unused) > 0 && !hasPin[id] {
			key, err := runs.AgentOf(ctx, id)
			if err != nil { // as under another worker's codec: it may use any of them
				clear(unused)
			}
			delete(unused, path.Base(key))
		}
	}
	return expired, nil
}

// remove deletes expired pins and unused agents, and takes those that it spared out of unused.
//
// It condemns the agents, looks at the pins again, and deletes the agents that are still condemned.
// An admission pinned before that look, or else stores its agent after it, which lifts the sentence.
// That needs no lock, so a prune that stalls or dies holds nothing up.
func (s *Shelf) remove(ctx context.Context, unused map[string]object.Entry, expired map[string]bool) error {
	sentence := []byte(condemned + rand.Text() + "\n")
	for _, agent := range unused {
		if err := s.objects.Update(ctx, agent.Key, func(old []byte) ([]byte, error) {
			if old == nil {
				return nil, nil
			}
			return slices.Concat(sentence, pardoned(old)), nil
		}); err != nil {
			return err
		}
	}
	pins, err := s.objects.List(ctx, pinsFolder)
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, pin := range pins {
		wanted[pinned(pin)] = wanted[pinned(pin)] || !expired[pin.Key]
	}
	for hash, agent := range unused {
		if err := s.objects.Update(ctx, agent.Key, func(old []byte) ([]byte, error) {
			if bytes.HasPrefix(old, sentence) && !wanted[hash] {
				return nil, nil
			}
			delete(unused, hash)
			return bytes.TrimPrefix(old, sentence), nil
		}); err != nil {
			return err
		}
	}
	return object.Each(ctx, slices.Collect(maps.Keys(expired)), s.objects.Delete)
}

// pardoned is what was stored, without any sentence.
func pardoned(stored []byte) []byte {
	if bytes.HasPrefix(stored, []byte(condemned)) {
		_, stored, _ = bytes.Cut(stored, []byte("\n"))
	}
	return stored
}

// pinned is the hash of a pin's agent.
func pinned(pin object.Entry) string {
	hash, _, _ := strings.Cut(path.Base(pin.Key), "-")
	return hash
}
