package undo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/sys/workspace"
)

// The kinds of event in a journal.
const (
	kindChange     = "change"      // a file is about to change
	kindDone       = "done"        // change Seq was made, leaving Mode
	kindUndone     = "undone"      // a rollback has dealt with change Seq
	kindRolledBack = "rolled_back" // a rollback has dealt with all before this
)

type event struct {
	Kind   string      `json:"kind"`
	Seq    int64       `json:"seq,omitempty"`
	Step   string      `json:"step,omitempty"`
	Path   string      `json:"path,omitempty"`
	Before state       `json:"before,omitzero"`
	After  state       `json:"after,omitzero"`
	Dirs   []string    `json:"dirs,omitempty"` // directories that the change creates
	Mode   fs.FileMode `json:"mode,omitempty"`
}

// state identifies a file's content and mode. The zero state is no file.
type state struct {
	Hash string      `json:"hash"`
	Mode fs.FileMode `json:"mode,omitempty"`
}

func stateOf(file workspace.File) state {
	if !file.Exists {
		return state{}
	}
	return state{Hash: jsonx.SHA256(file.Content), Mode: file.Mode}
}

const journalFile = "journal"

func (r *record) journalPath() string { return filepath.Join(r.dir, journalFile) }

// settle marks a record as rolled back, which is all that a journal in the store is for.
func (r *record) settle(ctx context.Context) error {
	if r.dir == "" {
		return r.side.Put(ctx, r.folder+journalFile, jsonx.Must(event{Kind: kindRolledBack}))
	}
	return r.append(event{Kind: kindRolledBack}, true)
}

// fetch reads the journal of a record in the store, if it has one.
func (r *record) fetch(ctx context.Context) (err error) {
	if r.dir == "" && slices.ContainsFunc(r.entries, func(e object.Entry) bool { return e.Key == r.folder+journalFile }) {
		r.journal, err = r.side.Get(ctx, r.folder+journalFile)
	}
	return err
}

// append adds an event. The newline goes first, so that a line torn by a crash
// cannot spoil the next.
func (r *record) append(e event, durable bool) error {
	file, err := os.OpenFile(r.journalPath(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte("\n"), jsonx.Must(e)...))
	if err == nil && durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// write is one recorded change and what became of it.
type write struct {
	event
	record *record
	done   bool
	undone bool
}

// produced reports whether s is what the write left. The mode is known only
// once the write is done.
func (w *write) produced(s state) bool {
	return s.Hash == w.After.Hash && (!w.done || s.Mode == w.After.Mode)
}

// history returns the writes since the last finished rollback, and whether
// there was such a rollback.
func (r *record) history() (writes []*write, rolledBack bool, err error) {
	data := r.journal
	if r.dir != "" {
		if data, err = os.ReadFile(r.journalPath()); err != nil {
			return nil, false, err
		}
	}
	bySeq := map[int64]*write{}
	for line := range bytes.Lines(data) {
		var e event
		if json.Unmarshal(line, &e) != nil {
			continue // torn, so what it announced never began
		}
		switch w := bySeq[e.Seq]; {
		case protocol.IsUndo(e.Step): // to take it back would be to redo its write
		case e.Kind == kindChange && r.dir != "": // a copy in the store lacks the content
			bySeq[e.Seq] = &write{event: e, record: r}
			writes = append(writes, bySeq[e.Seq])
		case e.Kind == kindDone && w != nil:
			w.done, w.After.Mode = true, e.Mode
		case e.Kind == kindUndone && w != nil:
			w.undone = true
		case e.Kind == kindRolledBack:
			writes, rolledBack = nil, true
		}
	}
	return writes, rolledBack, nil
}
