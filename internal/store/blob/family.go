package blob

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/store/object"
)

// A run's forks, and theirs, must know of each other's writes. One object lists them, and outlives that run.
const familiesFolder = Folder + "forks/"

const familyVersion = 1

type family struct {
	Version int      `json:"version"`
	Runs    []string `json:"runs"`
}

func parseFamily(key string, data []byte) (f family, _ error) {
	if data != nil && (json.Unmarshal(data, &f) != nil || f.Version != familyVersion) {
		return f, fmt.Errorf("%w, or is a newer Plait's: %s", ErrDamaged, key)
	}
	return f, nil
}

// Family lists the forks of a family, oldest first. It adds the one that joins, if any,
// in the same step, so that of two forks that begin together at least one sees the other.
func (s *Shelf) Family(ctx context.Context, name, joins string) (runs []string, _ error) {
	key := familiesFolder + jsonx.SHA256(name)
	err := s.objects.Update(ctx, key, func(old []byte) ([]byte, error) {
		f, err := parseFamily(key, old)
		if runs = f.Runs; err != nil || joins == "" || slices.Contains(runs, joins) {
			return old, err
		}
		return jsonx.Marshal(family{familyVersion, append(runs, joins)})
	})
	return runs, err
}

// PruneFamilies removes the lists of which keep wants no run. It calls keep concurrently.
func (s *Shelf) PruneFamilies(ctx context.Context, keep func(context.Context, string) (bool, error)) error {
	entries, err := s.objects.List(ctx, familiesFolder)
	return errors.Join(err, object.Each(ctx, entries, func(ctx context.Context, entry object.Entry) error {
		return s.objects.Update(ctx, entry.Key, func(old []byte) ([]byte, error) {
			f, err := parseFamily(entry.Key, old)
			if err != nil {
				return old, nil // its runs cannot be told
			}
			for _, id := range f.Runs {
				if kept, err := keep(ctx, id); err != nil || kept {
					return old, err
				}
			}
			return nil, nil
		})
	}))
}
