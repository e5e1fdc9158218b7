// Package blob stores the values that are too large for a workflow's history.
package blob

import (
	"context"
	"errors"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// Store keeps immutable data under keys made by [Key].
type Store interface {
	// Put stores data durably on behalf of a run. Storing it again does nothing,
	// unless the stored copy is damaged, which that mends.
	Put(ctx context.Context, owner, key string, data []byte) error
	Get(ctx context.Context, key string) ([]byte, error)
	// Pin keeps an agent for as long as the run with the id is retained. It comes before the agent's Put.
	Pin(ctx context.Context, id, key string) error
}

// ErrNotFound means that a key is not in the store.
var ErrNotFound = errors.New("the stored value is missing")

// ErrDamaged means that what is stored under a key is not what was put there.
var ErrDamaged = errors.New("the stored value is damaged")

// Agents is the owner of admitted agents, which runs share and clients may not read.
const Agents = ""

const agentsFolder = "agents"

// Key addresses data by its content, within its owner's folder. Everything
// that a run stores is in one folder, so pruning needs no reference counts.
func Key(owner string, data []byte) string { return folder(owner) + "/" + jsonx.SHA256(data) }

// IsAgent reports whether key is that of an admitted agent.
func IsAgent(key string) bool { return strings.HasPrefix(key, agentsFolder+"/") }

// Intact reports whether data is what key addresses.
func Intact(key string, data []byte) bool { return strings.HasSuffix(key, "/"+jsonx.SHA256(data)) }

func folder(owner string) string {
	if owner == Agents {
		return agentsFolder
	}
	return jsonx.SHA256(owner)[:16]
}
