package gate

import (
	"container/list"
	"strings"
	"time"
)

// ticketLife ends the claim of a call that went to another worker or was cancelled.
const ticketLife = time.Minute

// tickets is the set of parked calls. Its zero value is empty.
type tickets struct {
	byAge  list.List // of parking, oldest first
	byName map[string]*list.Element
}

type parking struct {
	ticket string
	since  time.Time
}

// add parks a ticket that is not in the set.
func (t *tickets) add(ticket string, now time.Time) {
	if t.byName == nil {
		t.byName = map[string]*list.Element{}
	}
	t.expire(now)
	t.byName[ticket] = t.byAge.PushBack(parking{ticket, now})
}

func (t *tickets) remove(ticket string) {
	if element, ok := t.byName[ticket]; ok {
		t.byAge.Remove(element)
		delete(t.byName, ticket)
	}
}

func (t *tickets) removePrefix(prefix string) {
	for ticket := range t.byName {
		if strings.HasPrefix(ticket, prefix) {
			t.remove(ticket)
		}
	}
}

func (t *tickets) count(now time.Time) int {
	t.expire(now)
	return len(t.byName)
}

func (t *tickets) expire(now time.Time) {
	for t.byAge.Len() > 0 {
		oldest := t.byAge.Front().Value.(parking)
		if now.Sub(oldest.since) < ticketLife {
			return
		}
		t.remove(oldest.ticket)
	}
}
