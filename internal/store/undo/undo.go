// Package undo records the changes that file tools make, and rolls them back. It
// also records the writes that have a declared undo, and lets one claimant send each.
//
// Several processes share one log. Changes to files are made under one file lock:
//
//	lock
//	clock               the last sequence number, which orders changes across runs
//	runs/KEY/run.json   the format version, the run, its untracked tools
//	runs/KEY/journal    one JSON line for each event
//	runs/KEY/HASH       content that the run replaced
//	runs/KEY/call-KEY   a write that a call undoes, and how that stands
//
// A change is durable in the journal before it is made, so the journal may
// hold a change that never happened but never lacks one that did.
//
// Workers with a store keep calls and untracked tools there, in the same layout
// and with no lock. Only the changes to files stay in the state directory.
package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/sys/atomicfile"
	"github.com/plait-run/plait/internal/sys/workspace"
)

// MaxFileBytes is the size of the largest file that [Log.Edit] replaces.
const MaxFileBytes = 128 << 20

// Run identifies who makes a change.
type Run struct {
	// ID is the workflow id.
	ID string `json:"id"`
	// Session is, for a sub-agent, that of the top run.
	Session   string    `json:"session,omitempty"`
	Workspace string    `json:"workspace,omitempty"`
	Started   time.Time `json:"started"`
	// Root is set for a sub-agent: the id of the top run, whose rollback includes it.
	Root string `json:"root,omitempty"`
	// Firing tells apart the runs of a cron schedule, which have one id.
	Firing string `json:"firing,omitempty"`
	// Step is the call that makes the change.
	Step string `json:"-"`
}

// resolved names the workspace as a record does.
func (r Run) resolved() Run {
	if dir, err := filepath.EvalSymlinks(r.Workspace); err == nil && r.Workspace != "" {
		r.Workspace = dir
	}
	return r
}

// Log is the record of file changes. It is safe for concurrent use.
type Log struct {
	dir string
	// local and shared are the same unless there is a store. id is then the state directory's.
	local, shared *side
	id            string
	// turn queues this process's goroutines, so that only one polls the file lock.
	turn chan struct{}
}

// Open returns the log kept in dir, which is created by the first change.
func Open(dir string) *Log {
	local := &side{Store: object.NewDir(dir, false), runs: "runs/", dir: dir}
	return &Log{dir: dir, local: local, shared: local, turn: make(chan struct{}, 1)}
}

// Folder is where a state directory or a store has the log's records.
const Folder = "undo/runs/"

// Share has the log keep all but changes to files in a store. id is the state directory's.
func (l *Log) Share(store object.Store, id string) {
	l.shared, l.id = &side{Store: store, runs: Folder}, id
}

// IsShared reports whether a key in [Folder] belongs in a store. The content of files does not.
func IsShared(key string) bool {
	name := path.Base(key)
	return name == runFile || name == journalFile || strings.HasPrefix(name, callPrefix)
}

// Edit replaces the located file name with what edit makes of it, recording
// the change first. A file keeps its mode, and the zero File deletes it. No
// other recorded change comes between the read and the write.
func (l *Log) Edit(ctx context.Context, run Run, root *workspace.Root, name string, edit func(workspace.File) (workspace.File, error)) error {
	unlock, err := l.lock(ctx)
	if err != nil {
		return notRecorded(err)
	}
	defer unlock()
	before, err := root.Read(name, MaxFileBytes)
	if errors.Is(err, workspace.ErrTooLarge) {
		return fmt.Errorf("%w to keep for rollback, so it was not changed", err)
	} else if err != nil {
		return err
	}
	after, err := edit(before)
	if err != nil {
		return err
	}
	rec, entry, err := l.begin(ctx, run, root, name, before, after)
	if err != nil {
		return notRecorded(err)
	}
	mode := &before.Mode
	if !before.Exists {
		mode = nil
	}
	done := event{Kind: kindDone, Seq: entry.Seq}
	if after.Exists {
		done.Mode, err = root.Write(name, after.Content, mode)
	} else {
		err = root.Remove(name)
	}
	if err == nil {
		_ = rec.append(done, false) // without it, rollback treats the change as interrupted
	}
	return err
}

// begin makes the intent to change a file durable.
func (l *Log) begin(ctx context.Context, run Run, root *workspace.Root, name string, before, after workspace.File) (*record, event, error) {
	run.Workspace = root.Dir()
	rec, err := l.local.ensure(ctx, run, asItIs)
	if err != nil {
		return nil, event{}, err
	}
	entry := event{Kind: kindChange, Step: run.Step, Path: name, Before: stateOf(before), After: stateOf(after), Dirs: root.MissingDirs(name)}
	if entry.Seq, err = l.tick(); err != nil {
		return nil, event{}, err
	}
	if before.Exists {
		if err := rec.keep(entry.Before.Hash, before.Content); err != nil {
			return nil, event{}, err
		}
	}
	return rec, entry, rec.append(entry, true)
}

func notRecorded(err error) error {
	return fmt.Errorf("the change was not made, because it could not be recorded for rollback: %w", workspace.Cause(err))
}

// Untracked notes that a tool whose changes are not recorded is about to run.
func (l *Log) Untracked(ctx context.Context, run Run, tool string) error {
	run = run.resolved()
	if rec := l.shared.of(run); l.shared == l.local && rec.read(ctx) == nil && slices.Contains(rec.Untracked, tool) {
		return nil // without a lock
	}
	_, err := l.shared.ensure(ctx, run, func(rec *record) {
		if !slices.Contains(rec.Untracked, tool) {
			rec.Untracked = append(rec.Untracked, tool)
		}
	})
	return err
}

// Tracked notes that a tool is about to use [Log.Edit], so that a rollback on a
// worker with another state directory can say what it is leaving.
func (l *Log) Tracked(ctx context.Context, run Run, tool string) error {
	if l.shared == l.local {
		return nil
	}
	_, err := l.shared.ensure(ctx, run.resolved(), func(rec *record) {
		if rec.Journals == nil {
			rec.Journals = map[string]string{}
		}
		rec.Journals[l.id] = cmp.Or(rec.Journals[l.id], tool)
	})
	return err
}

func (l *Log) lock(ctx context.Context) (unlock func(), err error) {
	if err := atomicfile.MkdirAll(l.dir); err != nil {
		return nil, err
	}
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	file := flock.New(filepath.Join(l.dir, "lock"))
	if _, err := file.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		<-l.turn
		return nil, err
	}
	return func() {
		_ = file.Close()
		<-l.turn
	}, nil
}

// tick returns a number above all earlier ones, though hosts' clocks may
// differ. It follows the time so that the file need not be synced.
func (l *Log) tick() (int64, error) {
	clock := filepath.Join(l.dir, "clock")
	data, _ := os.ReadFile(clock)
	last, _ := strconv.ParseInt(string(data), 10, 64)
	next := max(last+1, time.Now().UnixMicro())
	file, err := os.OpenFile(clock, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	_, err = file.WriteString(strconv.FormatInt(next, 10))
	return next, errors.Join(err, file.Close())
}
