package home

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/session"
	"github.com/plait-run/plait/internal/store/statedir"
	"github.com/plait-run/plait/internal/store/undo"
)

const (
	// Tenants has an object, named by its id, for each Temporal namespace whose runs have used the store.
	Tenants = "namespaces/"
	// receipts has one for each state directory that was copied into the store.
	receipts = "copies/"
)

// receipt has the hash that each session and undo record had when it was last copied.
type receipt struct {
	Version int               `json:"version"`
	Hashes  map[string]string `json:"hashes"`
}

func receiptKey(id string) string { return receipts + jsonx.SHA256(id)[:32] + ".json" }

// HasCopyOf reports whether the state directory with an id was copied into the store, which then serves its runs.
func (h *Home) HasCopyOf(id string) (bool, error) {
	if _, known := h.copied.Load(id); known {
		return true, nil
	}
	_, err := h.Get(context.Background(), receiptKey(id))
	if errors.Is(err, object.ErrNotFound) {
		return false, nil
	} else if err == nil {
		h.copied.Store(id, true)
	}
	return err == nil, err
}

// Copy copies a state directory into the store at a URL, and ties the directory to
// that store. Repeating it copies what is new, and undoes nothing that workers did in the store.
func Copy(ctx context.Context, state *statedir.Dir, address string) (plait.Copied, error) {
	h, _, err := open(ctx, state, address)
	if err != nil {
		return plait.Copied{}, err
	}
	defer h.Close()
	if h.Name == "" {
		return plait.Copied{}, refusef("name a store other than the state directory, with --store or PLAIT_STORE")
	}
	c := &copier{from: object.NewDir(state.Path, true), to: h, report: plait.Copied{Store: h.Name, Conflicts: []string{}}}
	// Sessions and undo records come last, as they are the ones that a worker could take up half-way.
	for _, folder := range []string{Tenants, blob.Folder} {
		if err := c.add(ctx, folder); err != nil {
			return c.report, err
		}
	}
	if err := c.merge(ctx, receiptKey(state.ID)); err != nil {
		return c.report, err
	}
	if err := c.add(ctx, receipts); err != nil {
		return c.report, err
	}
	slices.Sort(c.report.Conflicts)
	return c.report, h.link(state)
}

type copier struct {
	from, to object.Store

	mu     sync.Mutex
	report plait.Copied
}

func (c *copier) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// read returns nil for an object that is gone, or that damage has emptied.
func read(ctx context.Context, from object.Store, key string) ([]byte, error) {
	data, err := from.Get(ctx, key)
	if errors.Is(err, object.ErrNotFound) || err == nil && len(data) == 0 {
		return nil, nil
	}
	return data, err
}

// add copies the objects that the store lacks, of a folder in which none changes.
func (c *copier) add(ctx context.Context, folder string) error {
	ours, err := c.from.List(ctx, folder)
	if err != nil {
		return err
	}
	theirs, err := c.to.List(ctx, folder)
	if err != nil {
		return err
	}
	held := map[string]bool{}
	for _, entry := range theirs {
		held[entry.Key] = true
	}
	return object.Each(ctx, slices.DeleteFunc(ours, func(e object.Entry) bool { return held[e.Key] }), func(ctx context.Context, entry object.Entry) error {
		data, err := read(ctx, c.from, entry.Key)
		if folder == Tenants { // the first release left these empty
			data = []byte(path.Base(entry.Key))
		}
		if err != nil || data == nil {
			return err
		}
		c.locked(func() { c.report.Objects, c.report.Bytes = c.report.Objects+1, c.report.Bytes+int64(len(data)) })
		return c.to.Put(ctx, entry.Key, data)
	})
}

// merge carries over how sessions and undo records have changed since the last copy, and leaves a receipt.
func (c *copier) merge(ctx context.Context, at string) error {
	last, next := receipt{Version: formatVersion}, receipt{formatVersion, map[string]string{}}
	if data, err := read(ctx, c.to, at); err != nil {
		return err
	} else if data != nil && (json.Unmarshal(data, &last) != nil || last.Version != formatVersion) {
		return fmt.Errorf("%s in the store is damaged, or is a newer Plait's", at)
	}
	var keys []string
	for key := range last.Hashes {
		keys = append(keys, key)
	}
	for _, folder := range []string{session.Folder, undo.Folder} {
		entries, err := c.from.List(ctx, folder)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if last.Hashes[entry.Key] == "" && (folder == session.Folder || undo.IsShared(entry.Key)) {
				keys = append(keys, entry.Key)
			}
		}
	}
	if err := object.Each(ctx, keys, func(ctx context.Context, key string) error {
		copied, err := c.carry(ctx, key, last.Hashes[key])
		if copied != "" {
			c.locked(func() { next.Hashes[key] = copied })
		}
		return err
	}); err != nil {
		return err
	}
	return c.to.Put(ctx, at, jsonx.Must(next))
}

// carry changes an object in the store only if it is as the last copy left it. It returns the hash of what is now the last copy.
func (c *copier) carry(ctx context.Context, key, last string) (string, error) {
	data, err := read(ctx, c.from, key)
	if err != nil || hash(data) == last {
		return last, err
	}
	var held []byte
	if err := c.to.Update(ctx, key, func(old []byte) ([]byte, error) {
		if held = old; hash(old) == last {
			return data, nil
		}
		return old, nil
	}); err != nil {
		return last, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch hash(held) {
	case last:
		c.report.Objects, c.report.Bytes = c.report.Objects+1, c.report.Bytes+int64(len(data))
	case hash(data):
	default:
		c.report.Conflicts = append(c.report.Conflicts, describe(key, data, held))
		return last, nil
	}
	return hash(data), nil
}

func hash(data []byte) string {
	if data == nil {
		return ""
	}
	return jsonx.SHA256(data)
}

func describe(key string, versions ...[]byte) string {
	var named plait.Session
	for _, data := range versions {
		if strings.HasPrefix(key, session.Folder) && json.Unmarshal(data, &named) == nil {
			return fmt.Sprintf("session %q", named.Name)
		}
	}
	return key
}
