// Package home finds where a worker keeps what its task queue's workers share:
// in its state directory, or in the store that a URL names.
package home

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/session"
	"github.com/plait-run/plait/internal/store/statedir"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

const (
	formatVersion = 1
	// linkName is a file in a state directory that has used a store. It says which.
	linkName = "store.json"
)

// Home is an open store.
type Home struct {
	object.Store
	// ID lasts as long as the store does, whatever its address. Admission records it.
	ID string
	// Name is its URL without parameters, or "" for the state directory.
	Name string
	// Dir is set if it is a directory.
	Dir         string
	Credentials Credentials

	service Service
	copied  sync.Map
}

// Refusal is the error for a choice of store that is wrong, where another try would do no better.
type Refusal struct{ error }

func refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// stamp is a bucket's [object.Stamp], and with a Name a link.
type stamp struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Name    string `json:"name,omitempty"`
}

func parseStamp(where string, data []byte) (s stamp, _ error) {
	switch err := json.Unmarshal(data, &s); {
	case s.Version > formatVersion:
		return s, fmt.Errorf("%s has format version %d, and this Plait reads only version %d: upgrade Plait", where, s.Version, formatVersion)
	case err != nil || s.Version < 1 || s.ID == "":
		return s, fmt.Errorf("%s is damaged, or is not Plait's: restore it from a backup", where)
	}
	return s, nil
}

// Open returns the store at a URL, or without one the state directory. It refuses
// a choice by which the sessions that this directory's workers had would be forgotten.
func Open(ctx context.Context, state *statedir.Dir, address string) (*Home, error) {
	h, link, err := open(ctx, state, address)
	if err != nil || h.Name == link.Name {
		return h, err
	}
	var sessions []object.Entry
	if link.ID == "" { // else the store has only moved
		sessions, err = object.NewDir(state.Path, true).List(ctx, session.Folder)
	}
	if err == nil && len(sessions) > 0 {
		err = refusef("%s has sessions that were not copied to the store %s; run `plait store copy`, or delete %s to start without them",
			state.Path, h.Name, filepath.Join(state.Path, session.Folder))
	} else if err == nil {
		err = h.link(state)
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// open also returns the state directory's link, which is zero or to that store.
func open(ctx context.Context, state *statedir.Dir, address string) (h *Home, link stamp, err error) {
	linkPath := filepath.Join(state.Path, linkName)
	if link, err = readLink(state.Path); err != nil {
		return nil, link, err
	} else if link.ID != "" && address == "" {
		return nil, link, refusef("this project keeps its runs' values and its sessions in the store %s; set --store or PLAIT_STORE, or delete %s to go on without them",
			link.Name, linkPath)
	}
	if h, err = reach(ctx, state, address, link.ID == ""); err != nil {
		return nil, link, err
	}
	if link.ID == "" || link.ID == h.ID {
		return h, link, nil
	}
	h.Close()
	return nil, link, refusef("this project keeps its runs' values and its sessions in the store %s, and %s is another or has been emptied; "+
		"check --store or PLAIT_STORE, or delete %s to go on without them", link.Name, cmp.Or(h.Name, h.Dir), linkPath)
}

func readLink(stateDir string) (stamp, error) {
	path := filepath.Join(stateDir, linkName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return stamp{}, nil
	} else if err != nil {
		return stamp{}, err
	}
	return parseStamp(path, data)
}

// Linked is the name of the store that a state directory's workers use, or "".
func Linked(stateDir string) string {
	link, _ := readLink(stateDir) // a worker will say what is wrong with it
	return link.Name
}

func (h *Home) link(state *statedir.Dir) error {
	return atomicfile.Write(filepath.Join(state.Path, linkName), jsonx.Must(stamp{formatVersion, h.ID, h.Name}), 0o600)
}

// reach stamps a store that has no stamp, if it may be new. Else it leaves it without an id:
// a stamp would have running workers take an emptied bucket or a bare mount point for their store.
func reach(ctx context.Context, state *statedir.Dir, address string, mayBeNew bool) (*Home, error) {
	own := &Home{Store: object.NewDir(state.Path, true), ID: state.ID, Dir: state.Path}
	if address == "" {
		return own, nil
	}
	u, err := parse(address)
	if err != nil {
		return nil, Refusal{err}
	} else if u.Scheme != "file" {
		return reachBucket(ctx, u, mayBeNew)
	}
	// One that was made here could be in the place of a volume that is not mounted.
	if _, err := os.Stat(localPath(u)); errors.Is(err, fs.ErrNotExist) {
		return nil, refusef("the store %s does not exist; make or mount that directory, or correct the URL", nameOf(u))
	} else if _, err := os.Stat(filepath.Join(localPath(u), object.Stamp)); errors.Is(err, fs.ErrNotExist) && !mayBeNew {
		return &Home{Name: nameOf(u)}, nil
	}
	dir, err := statedir.Open(localPath(u))
	if err != nil {
		return nil, err
	} else if here, _ := os.Stat(state.Stamp()); sameFile(here, dir.Stamp()) {
		return own, nil
	}
	objects := object.NewDir(dir.Path, true)
	objects.Name = nameOf(u)
	return &Home{Store: objects, ID: dir.ID, Name: objects.Name, Dir: dir.Path}, nil
}

func sameFile(info fs.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(info, other)
}

func reachBucket(ctx context.Context, u *url.URL, mayBeNew bool) (*Home, error) {
	driver := drivers[u.Scheme]
	h := &Home{Name: nameOf(u), Credentials: driver.Credentials}
	var err error
	if h.service, err = driver.Open(ctx, u); err != nil {
		return nil, refusef("the store %s cannot be opened: %w", h.Name, err)
	}
	bucket := object.NewBucket(h.Name, h.service)
	if h.Store, err = bucket, bucket.Probe(ctx); err == nil {
		err = bucket.Update(ctx, object.Stamp, func(data []byte) ([]byte, error) {
			if data == nil && !mayBeNew {
				return nil, nil
			} else if data == nil {
				data = jsonx.Must(stamp{Version: formatVersion, ID: rand.Text()})
			}
			s, err := parseStamp(h.Name+"/"+object.Stamp, data)
			h.ID = s.ID
			return data, err
		})
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// Close lets go of a bucket.
func (h *Home) Close() {
	if h.service != nil {
		_ = h.service.Close() // nothing is buffered
	}
}
