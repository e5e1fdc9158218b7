// Package memo remembers the results of slow, pure work, within a memory budget.
package memo

import (
	"container/list"
	"sync"
)

// Cache keeps the most recently used results. Callers that want the same key
// at once share one computation.
type Cache[V any] struct {
	budget int

	mu      sync.Mutex
	used    int
	entries map[string]*list.Element
	order   list.List
}

type entry[V any] struct {
	key    string
	weight int
	get    func() (V, error)
}

// New makes a cache whose entries' weights stay within budget.
func New[V any](budget int) *Cache[V] {
	return &Cache[V]{budget: budget, entries: map[string]*list.Element{}}
}

// Get returns the key's value, computing it if need be. Errors are not kept.
// The newest entry stays even if it outweighs the budget.
func (c *Cache[V]) Get(key string, weight int, compute func() (V, error)) (V, error) {
	c.mu.Lock()
	element := c.entries[key]
	if element == nil {
		element = c.order.PushFront(&entry[V]{key, weight, sync.OnceValues(compute)})
		c.entries[key] = element
		for c.used += weight; c.used > c.budget && c.order.Len() > 1; {
			c.remove(c.order.Back())
		}
	}
	c.order.MoveToFront(element)
	c.mu.Unlock()

	value, err := element.Value.(*entry[V]).get()
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.entries[key] == element {
			c.remove(element)
		}
	}
	return value, err
}

func (c *Cache[V]) remove(element *list.Element) {
	e := c.order.Remove(element).(*entry[V])
	c.used -= e.weight
	delete(c.entries, e.key)
}
