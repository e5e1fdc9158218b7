package blob

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait/internal/base/memo"
	"github.com/plait-run/plait/internal/store/object"
)

// Folder holds all of a Shelf's objects.
const Folder = "blobs/"

// ownerFile holds the id of a folder's run. It sorts after the values, and so is deleted last.
const ownerFile = "owner"

var keyShape = regexp.MustCompile(`^(agents|[0-9a-f]{16})/[0-9a-f]{64}$`)

// Shelf is the Store that workers share.
type Shelf struct {
	objects object.Store
	codec   converter.PayloadCodec
	// marked has the folders whose owner has lately been written.
	marked *memo.Cache[struct{}]
}

// NewShelf keeps values as objects. A codec, which may be nil, protects them as well as history is.
func NewShelf(objects object.Store, codec converter.PayloadCodec) *Shelf {
	return &Shelf{objects, codec, memo.New[struct{}](4096)}
}

// Put implements [Store].
func (s *Shelf) Put(ctx context.Context, owner, key string, data []byte) error {
	if owner == Agents {
		return s.objects.Update(ctx, Folder+key, func(old []byte) ([]byte, error) {
			old = pardoned(old)
			if held, err := s.decode(key, old); err == nil && Intact(key, held) {
				return old, nil
			}
			return s.encode(data)
		})
	}
	stored, err := s.encode(data)
	if err != nil {
		return err
	}
	// It is written again each minute, as an id can be used again after a prune.
	if _, err := s.marked.Get(fmt.Sprint(time.Now().Unix()/60, " ", owner), 1, func() (struct{}, error) {
		return struct{}{}, s.objects.Put(context.WithoutCancel(ctx), Folder+folder(owner)+"/"+ownerFile, []byte(owner))
	}); err != nil {
		return err
	}
	return s.objects.Put(ctx, Folder+key, stored)
}

// Get implements [Store].
func (s *Shelf) Get(ctx context.Context, key string) ([]byte, error) {
	if !keyShape.MatchString(key) {
		return nil, fmt.Errorf("%w: %.100q is not a key", ErrNotFound, key)
	}
	stored, err := s.objects.Get(ctx, Folder+key)
	if errors.Is(err, object.ErrNotFound) {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, key)
	} else if err != nil {
		return nil, err
	}
	return s.decode(key, pardoned(stored))
}

func (s *Shelf) encode(data []byte) ([]byte, error) {
	if s.codec == nil {
		return data, nil
	}
	return Encode(s.codec, data)
}

// decode also reads a value that was stored before there was a codec.
func (s *Shelf) decode(key string, stored []byte) ([]byte, error) {
	if s.codec == nil || Intact(key, stored) {
		return stored, nil
	}
	data, err := Decode(s.codec, stored)
	if err != nil {
		return nil, fmt.Errorf("decoding %s: %w", key, err)
	}
	return data, nil
}

// Prune removes the values of every run that keep declines, and returns their size. It calls keep concurrently.
func (s *Shelf) Prune(ctx context.Context, keep func(context.Context, string) (bool, error), dryRun bool) (int64, error) {
	entries, err := s.objects.List(ctx, Folder)
	if err != nil {
		return 0, err
	}
	folders := map[string][]object.Entry{}
	for _, entry := range entries {
		dir := path.Dir(entry.Key) + "/"
		folders[dir] = append(folders[dir], entry)
	}
	var bytes atomic.Int64
	err = object.Each(ctx, slices.Collect(maps.Keys(folders)), func(ctx context.Context, dir string) error {
		owner, err := s.objects.Get(ctx, dir+ownerFile)
		if err != nil && !errors.Is(err, object.ErrNotFound) {
			return err
		} else if len(owner) == 0 || folder(string(owner)) != path.Base(dir) {
			return nil // the agents or their pins, or a folder whose run cannot be told
		}
		wanted := func() (bool, error) { return keep(ctx, string(owner)) }
		if kept, err := wanted(); err != nil || kept {
			return err
		}
		for _, entry := range folders[dir] {
			bytes.Add(entry.Size)
		}
		if dryRun {
			return nil
		}
		return object.Sweep(ctx, s.objects, dir, folders[dir], wanted) // a new run may take the id
	})
	return bytes.Load(), err
}
