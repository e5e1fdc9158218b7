// Package home finds where a worker keeps what its task queue's workers share:
// in its state directory, or in the store that a URL names.
package home

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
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
	h, linked, err := open(ctx, state, address)
	if err != nil || linked || h.Name == "" {
		return h, err
	}
	sessions, err := object.NewDir(state.Path, true).List(ctx, session.Folder)
	if err == nil && len(sessions) > 0 {
		err = fmt.Errorf("%s has sessions that were not copied to the store %s; run `plait store copy`, or delete %s to start without them",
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

// open also reports whether the state directory has used that store before.
func open(ctx context.Context, state *statedir.Dir, address string) (h *Home, linked bool, err error) {
	var link stamp
	linkPath := filepath.Join(state.Path, linkName)
	if data, err := os.ReadFile(linkPath); err == nil {
		if link, err = parseStamp(linkPath, data); err != nil {
			return nil, false, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, false, err
	}
	if h, err = reach(ctx, state, address); err != nil {
		return nil, false, err
	}
	if link.ID == "" || link.ID == h.ID {
		return h, link.ID != "", nil
	}
	h.Close()
	if h.Name == "" {
		return nil, false, fmt.Errorf("this project keeps its runs' values and its sessions in the store %s; set --store or PLAIT_STORE, or delete %s to go on without them",
			link.Name, linkPath)
	}
	return nil, false, fmt.Errorf("this project keeps its runs' values and its sessions in the store %s (id %s), and %s is another or has been emptied (id %s); "+
		"check --store or PLAIT_STORE, or delete %s to go on without them", link.Name, link.ID, h.Name, h.ID, linkPath)
}

func (h *Home) link(state *statedir.Dir) error {
	return atomicfile.Write(filepath.Join(state.Path, linkName), jsonx.Must(stamp{formatVersion, h.ID, h.Name}), 0o600)
}

func reach(ctx context.Context, state *statedir.Dir, address string) (*Home, error) {
	own := &Home{Store: object.NewDir(state.Path, true), ID: state.ID, Dir: state.Path}
	if address == "" {
		return own, nil
	}
	u, err := parse(address)
	if err != nil {
		return nil, err
	} else if u.Scheme != "file" {
		return reachBucket(ctx, u)
	}
	dir, err := statedir.Open(localPath(u))
	if err != nil {
		return nil, err
	} else if here, _ := os.Stat(state.Stamp()); sameFile(here, dir.Stamp()) {
		return own, nil
	}
	return &Home{Store: object.NewDir(dir.Path, true), ID: dir.ID, Name: u.String(), Dir: dir.Path}, nil
}

func sameFile(info fs.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(info, other)
}

func reachBucket(ctx context.Context, u *url.URL) (*Home, error) {
	driver := drivers[u.Scheme]
	h := &Home{Name: strings.TrimSuffix(u.Scheme+"://"+u.Host+"/"+u.Path, "/"), Credentials: driver.Credentials}
	var err error
	if h.service, err = driver.Open(ctx, u); err != nil {
		return nil, fmt.Errorf("the store %s cannot be opened: %w", h.Name, err)
	}
	bucket := object.NewBucket(h.Name, h.service)
	if h.Store, err = bucket, bucket.Probe(ctx); err == nil {
		err = bucket.Update(ctx, object.Stamp, func(data []byte) ([]byte, error) {
			if data == nil {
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
