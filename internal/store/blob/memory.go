package blob

import (
	"context"
	"fmt"
	"sync"
)

// Memory is a Store for replays. The zero value is empty and ready.
type Memory struct{ values sync.Map }

// Put implements [Store].
func (m *Memory) Put(_ context.Context, _, key string, data []byte) error {
	m.values.Store(key, data)
	return nil
}

// Get implements [Store].
func (m *Memory) Get(_ context.Context, key string) ([]byte, error) {
	if data, ok := m.values.Load(key); ok {
		return data.([]byte), nil
	}
	return nil, fmt.Errorf("%w: %s", ErrNotFound, key)
}

// Pin implements [Store]. Nothing prunes a Memory.
func (*Memory) Pin(context.Context, string, string) error { return nil }
