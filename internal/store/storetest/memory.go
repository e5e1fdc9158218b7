package storetest

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/store/object"
)

// Memory is a bucket service. As in S3, a version is a hash of the content. The zero value is empty and ready.
type Memory struct {
	// Before, if set, is called before each request, which its error fails.
	Before func(ctx context.Context, request, key string) error
	// Ignores, if set, says which conditions it does not keep to.
	Ignores func(version string) bool

	mu      sync.Mutex
	objects map[string][]byte
}

func (m *Memory) do(ctx context.Context, request, key string, do func() error) error {
	if m.Before != nil {
		if err := m.Before(ctx, request, key); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.objects == nil {
		m.objects = map[string][]byte{}
	}
	return do()
}

// Read implements [object.Service].
func (m *Memory) Read(ctx context.Context, key string) (body object.Body, _ error) {
	err := m.do(ctx, "read", key, func() error {
		data, held := m.objects[key]
		if !held {
			return object.ErrNotFound
		}
		body = object.Body{ReadCloser: io.NopCloser(bytes.NewReader(data)), Size: int64(len(data)), Version: jsonx.SHA256(data)}
		return nil
	})
	return body, err
}

// Write implements [object.Service].
func (m *Memory) Write(ctx context.Context, key string, data []byte, version string) error {
	return m.do(ctx, "write", key, func() error {
		at := object.Absent
		if old, held := m.objects[key]; held {
			at = jsonx.SHA256(old)
		}
		if version != object.Any && version != at && (m.Ignores == nil || !m.Ignores(version)) {
			return object.ErrConflict
		}
		m.objects[key] = slices.Clone(data)
		return nil
	})
}

// List implements [object.Service], with short pages.
func (m *Memory) List(ctx context.Context, prefix, token string) (page []object.Entry, next string, _ error) {
	err := m.do(ctx, "list", prefix, func() error {
		for _, key := range slices.Sorted(maps.Keys(m.objects)) {
			if !strings.HasPrefix(key, prefix) || key < token {
				continue
			} else if len(page) == 3 {
				next = key
				break
			}
			page = append(page, object.Entry{Key: key, Size: int64(len(m.objects[key]))})
		}
		return nil
	})
	return page, next, err
}

// Delete implements [object.Service].
func (m *Memory) Delete(ctx context.Context, key string) error {
	return m.do(ctx, "delete", key, func() error {
		delete(m.objects, key)
		return nil
	})
}

// Close does nothing.
func (*Memory) Close() error { return nil }
