// Package undo records the changes that file tools make, and rolls them back. It
// also records the writes that have a declared undo, and lets one claimant send each.
//
// Several processes share one log, under one file lock:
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
package undo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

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
	// turn queues this process's goroutines, so that only one polls the file lock.
	turn chan struct{}
}

// Open returns the log kept in dir, which is created by the first change.
func Open(dir string) *Log { return &Log{dir: dir, turn: make(chan struct{}, 1)} }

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
	rec, entry, err := l.begin(run, root, name, before, after)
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
func (l *Log) begin(run Run, root *workspace.Root, name string, before, after workspace.File) (*record, event, error) {
	run.Workspace = root.Dir()
	rec, err := l.ensure(run)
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
func (l *Log) Untracked(run Run, tool string) error {
	run = run.resolved()
	if rec, err := readRecord(l.recordDir(run)); err == nil && slices.Contains(rec.Untracked, tool) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	unlock, err := l.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	rec, err := l.ensure(run)
	if err != nil || slices.Contains(rec.Untracked, tool) {
		return err
	}
	rec.Untracked = append(rec.Untracked, tool)
	return rec.save()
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
	path := filepath.Join(l.dir, "clock")
	data, _ := os.ReadFile(path)
	last, _ := strconv.ParseInt(string(data), 10, 64)
	next := max(last+1, time.Now().UnixMicro())
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	_, err = file.WriteString(strconv.FormatInt(next, 10))
	return next, errors.Join(err, file.Close())
}
