package undo

import (
	"context"
	"errors"
	"io/fs"

	"github.com/plait-run/plait"
)

// apply removes before it restores, since a file may return to where a
// directory is now.
func (p *plan) apply(ctx context.Context) error {
	p.sweep()
	if err := p.revert(ctx, plait.FileRemove); err != nil {
		return err
	}
	if err := p.removeDirs(); err != nil {
		return err
	}
	return p.revert(ctx, plait.FileRestore)
}

// sweep clears away the temporary files of writes that a crash interrupted.
func (p *plan) sweep() {
	swept := map[string]bool{}
	for _, f := range p.files {
		if dir := f.parent(); !swept[dir.key()] && dir.check() == nil {
			swept[dir.key()] = true
			dir.root.Sweep(dir.name)
		}
	}
}

func (p *plan) revert(ctx context.Context, action plait.FileAction) error {
	for _, f := range p.files {
		if f.action() != action {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := f.revert(); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) revert() error {
	// People do not take the lock, so look again at the last moment.
	if now, err := f.current(); err != nil || now != f.found {
		f.back, f.conflict = nil, reasonChanged
		return nil
	}
	if err := f.put(f.back.Before); err != nil {
		return err
	}
	for _, w := range f.writes {
		if err := w.record.append(event{Kind: kindUndone, Seq: w.Seq}, false); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) put(s state) error {
	if s == (state{}) {
		return f.root.Remove(f.name)
	}
	content, intact := f.back.record.kept(s.Hash)
	if !intact {
		return errors.New(f.name + ": " + reasonLost)
	}
	_, err := f.root.Write(f.name, content, &s.Mode)
	return err
}

// removeDirs drops from the plan the directories that are no longer empty.
func (p *plan) removeDirs() error {
	var removed []place
	for _, dir := range p.dirs {
		if children, err := dir.root.Children(dir.name); err != nil || len(children) > 0 {
			continue
		}
		dir.root.Sweep(dir.name)
		if err := dir.root.Remove(dir.name); err == nil {
			removed = append(removed, dir)
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	p.dirs = removed
	return nil
}
