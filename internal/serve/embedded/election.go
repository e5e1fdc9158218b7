package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

// patience is longer than a server takes to start or stop.
const patience = 3 * time.Second

const announcementVersion = 1

// announcement tells other processes where the host listens.
type announcement struct {
	Version  int    `json:"version"`
	Address  string `json:"address"`
	UIURL    string `json:"ui_url,omitempty"`
	Process  int    `json:"process"`
	Standing bool   `json:"standing,omitempty"`
}

// election decides which process hosts. It rests on file locks, which the
// system releases however their holder ends.
type election struct {
	dir string
	// office is held from before the server starts until after it stops.
	office *flock.Flock
	// ready is held only while the announcement is true, so a file left by a
	// dead host, or copied with the project, is never believed.
	ready *flock.Flock
	// standing is held by the standing host, also while it waits for office.
	standing *flock.Flock
	last     atomic.Pointer[announcement]
}

func newElection(dir string) *election {
	e := &election{
		dir:      dir,
		office:   flock.New(filepath.Join(dir, "host.lock")),
		ready:    flock.New(filepath.Join(dir, "ready.lock")),
		standing: flock.New(filepath.Join(dir, "standing.lock")),
	}
	e.last.Store(&announcement{})
	return e
}

func (e *election) file() string { return filepath.Join(e.dir, "host.json") }

// run tries once for office, giving way to a standing host that wants it.
func (e *election) run() (bool, error) {
	if !e.standing.Locked() {
		if wanted, err := held(e.standing); wanted || err != nil {
			return false, err
		}
	}
	return e.office.TryLock()
}

// stand makes this process the only standing host.
func (e *election) stand(ctx context.Context) error {
	deadline := time.Now().Add(patience)
	return poll(ctx, func() (bool, error) {
		if ok, err := e.standing.TryLock(); ok || err != nil {
			return ok, err
		}
		host, err := e.host()
		switch {
		case host != nil && host.Standing:
			where := "Temporal at " + host.Address
			if host.UIURL != "" {
				where += " and the Web UI at " + host.UIURL
			}
			return false, fmt.Errorf("plait dev is already running for this project (process %d), with %s: use that one, or stop it first",
				host.Process, where)
		case time.Now().After(deadline):
			return false, errors.New("another plait dev is already waiting to host this project's server: use that one, or stop it first")
		}
		return false, err
	})
}

// announce needs no durable write: the file means nothing once its host is gone.
func (e *election) announce(address, uiURL string) error {
	host := &announcement{announcementVersion, address, uiURL, os.Getpid(), e.standing.Locked()}
	data, err := json.Marshal(host)
	if err != nil {
		return err
	}
	if err := os.WriteFile(e.file(), data, 0o600); err != nil {
		return fmt.Errorf("record the server's address: %w", err)
	}
	e.last.Store(host)
	return e.ready.Lock()
}

func (e *election) withdraw() error { return e.ready.Unlock() }

func (e *election) resign() error { return errors.Join(e.office.Unlock(), e.standing.Unlock()) }

// host is the announcement of the host that is ready now, or nil.
func (e *election) host() (*announcement, error) {
	before, _ := os.ReadFile(e.file())
	if ready, err := held(e.ready); !ready {
		return nil, err
	}
	// Equal reads on both sides of the probe rule out a change of host between.
	data, err := os.ReadFile(e.file())
	if err == nil && string(data) != string(before) {
		return e.host()
	}
	var host announcement
	if err == nil {
		err = json.Unmarshal(data, &host)
	}
	switch {
	case host.Version > announcementVersion:
		return nil, errors.New("a newer Plait is hosting this project's server: use that version, or stop it first")
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: stop this project's other plait commands and try again: %w", e.file(), err)
	}
	e.last.Store(&host)
	return &host, nil
}

// latest is the current announcement, or between hosts the one before.
func (e *election) latest() *announcement {
	if host, _ := e.host(); host != nil {
		return host
	}
	return e.last.Load()
}

// probing is shared by this process's probes, and held while it is stopped. A probe
// that stopped half way would keep its lock, and no other host could become ready.
var probing sync.RWMutex

// held reports whether anyone holds lock exclusively. Probes share the lock,
// so they do not see each other.
func held(lock *flock.Flock) (bool, error) {
	probing.RLock()
	defer probing.RUnlock()
	probe := flock.New(lock.Path())
	free, err := probe.TryRLock()
	if err != nil {
		return false, err
	}
	return !free, probe.Unlock()
}

// poll calls try until it reports true or an error, or ctx ends: a blocking
// lock call could not be cancelled. It slows down, as a wait may last hours.
func poll(ctx context.Context, try func() (bool, error)) error {
	for pause := time.Millisecond; ctx.Err() == nil; pause = min(pause+pause/16, 25*time.Millisecond) {
		if done, err := try(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return ctx.Err()
}
