package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/sys/workspace"
)

// Why a file is not taken all the way back.
const (
	reasonChanged = "it has changed since the run wrote it"
	reasonBetween = "it was changed between two recorded writes, and goes back no further than that change"
	reasonLink    = "its path now leads through a symbolic link"
	reasonLost    = "the kept copy is missing or damaged"
)

// place is a path in a workspace.
type place struct {
	root *workspace.Root
	name string
}

// key is the same for one file in nested workspaces.
func (p place) key() string { return filepath.Join(p.root.Dir(), p.name) }

func (p place) parent() place { return place{p.root, path.Dir(p.name)} }

// check holds a recorded path to the rules of the file tools as things are now.
func (p place) check() error {
	name, err := p.root.Locate(p.name)
	if err == nil && name != p.name {
		return errors.New(reasonLink)
	}
	return err
}

// file is one path that the covered runs wrote, and what is to become of it.
type file struct {
	place
	writes   []*write // newest first
	found    state
	isDir    bool
	back     *write // the file returns to the state before this write; nil leaves it
	conflict string
}

func (f *file) action() plait.FileAction {
	switch {
	case f.back == nil:
		return ""
	case f.back.Before == state{}:
		return plait.FileRemove
	}
	return plait.FileRestore
}

// plan is the work of one rollback.
type plan struct {
	roots map[string]*workspace.Root
	files []*file
	dirs  []place // to remove, deepest first
}

func newPlan(ctx context.Context, writes []*write, forbidden []string) (*plan, error) {
	p := &plan{roots: map[string]*workspace.Root{}}
	created, err := p.gather(writes, forbidden)
	for _, f := range p.files {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			f.inspect()
		}
	}
	if err != nil {
		p.close()
		return nil, err
	}
	gone := p.emptied(created)
	for _, f := range p.files {
		if f.isDir && gone[f.key()] { // a run deleted the file and made a directory in its place
			f.decide()
		}
	}
	return p, nil
}

// gather groups writes by file and returns the directories that they created.
func (p *plan) gather(writes []*write, forbidden []string) ([]place, error) {
	var created []place
	byKey := map[string]*file{}
	for _, w := range writes {
		root, err := p.open(w.record.Workspace, forbidden)
		if err != nil {
			return nil, err
		}
		for _, dir := range w.Dirs {
			created = append(created, place{root, dir})
		}
		if w.undone {
			continue
		}
		at := place{root, w.Path}
		f := byKey[at.key()]
		if f == nil {
			f = &file{place: at}
			byKey[at.key()], p.files = f, append(p.files, f)
		}
		f.writes = append(f.writes, w)
	}
	return created, nil
}

func (p *plan) open(dir string, forbidden []string) (*workspace.Root, error) {
	if root := p.roots[dir]; root != nil {
		return root, nil
	}
	root, err := workspace.Workspace{Dir: dir, Forbidden: forbidden}.Open()
	if err == nil {
		p.roots[dir] = root
		if root.Dir() == dir {
			return root, nil
		}
		err = errors.New(reasonLink)
	}
	return nil, &plait.Error{Code: plait.CodeWorkingDirMissing, Message: fmt.Sprintf("cannot roll back in %s: %v", dir, err)}
}

func (p *plan) close() {
	for _, root := range p.roots {
		_ = root.Close()
	}
}

func (f *file) current() (state, error) {
	if err := f.check(); err != nil {
		return state{}, err
	}
	content, err := f.root.Read(f.name, MaxFileBytes)
	return stateOf(content), err
}

func (f *file) inspect() {
	var err error
	if f.found, err = f.current(); err != nil {
		f.conflict, f.isDir = err.Error(), errors.Is(err, workspace.ErrDirectory)
		return
	}
	f.decide()
}

// decide steps back through the writes for as long as each one explains the
// state after it. Where one does not, someone else changed the file.
func (f *file) decide() {
	f.back, f.conflict = nil, ""
	if f.found == f.writes[len(f.writes)-1].Before {
		return
	}
	at := f.found
	for _, w := range f.writes {
		if w.produced(at) {
			at, f.back = w.Before, w
		} else if w.done || at != w.Before { // else it was recorded but never made
			f.conflict = reasonChanged
			break
		}
	}
	if at == f.found {
		f.back = nil
	} else if f.conflict != "" {
		f.conflict = reasonBetween
	}
	if f.action() == plait.FileRestore {
		if _, intact := f.back.record.kept(at.Hash); !intact {
			f.back, f.conflict = nil, reasonLost
		}
	}
}

// emptied plans the removal of the created directories that will hold nothing,
// and returns the keys of all that will be gone.
func (p *plan) emptied(created []place) map[string]bool {
	gone, needed := map[string]bool{}, map[string]bool{}
	for _, f := range p.files {
		gone[f.key()] = f.action() == plait.FileRemove
		for dir := f.parent(); f.action() == plait.FileRestore && dir.name != "."; dir = dir.parent() {
			needed[dir.key()] = true
		}
	}
	slices.SortFunc(created, func(a, b place) int { return cmp.Compare(b.key(), a.key()) })
	for _, dir := range created {
		if gone[dir.key()] || needed[dir.key()] || dir.check() != nil {
			continue
		}
		children, err := dir.root.Children(dir.name)
		stays := func(name string) bool { return !gone[place{dir.root, name}.key()] }
		if err == nil && !slices.ContainsFunc(children, stays) {
			gone[dir.key()], p.dirs = true, append(p.dirs, dir)
		}
	}
	return gone
}

func (p *plan) changes() []plait.FileChange {
	changes := []plait.FileChange{}
	for _, f := range p.files {
		if f.back != nil {
			changes = append(changes, plait.FileChange{Path: f.name, Action: f.action()})
		}
		if f.conflict != "" {
			changes = append(changes, plait.FileChange{Path: f.name, Action: plait.FileConflict, Reason: f.conflict})
		}
	}
	for _, dir := range p.dirs {
		changes = append(changes, plait.FileChange{Path: dir.name + "/", Action: plait.FileRemove})
	}
	return changes
}
