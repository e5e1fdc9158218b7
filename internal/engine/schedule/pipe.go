package schedule

import (
	"slices"

	"github.com/plait-run/plait"
)

// A loop of reads over another loop's results is piped: it is offered each element as
// soon as that exists. That is only a head start. Once its feeder has ended it is prepared
// like any loop, and that alone decides which elements it has, or that it fails.
//
// A write is never piped, since what comes later may show that it should not have started.

// pipe is a loop's head start.
type pipe struct {
	// Seen counts the feeder's elements that were offered, and Taken lists those that became calls.
	Seen  int   `json:"seen,omitempty"`
	Taken []int `json:"taken,omitempty"`
	// Offered says that an offer is open, and Closed that there are to be no more.
	Offered bool `json:"offered,omitempty"`
	Closed  bool `json:"closed,omitempty"`
	// Preparing says that the feeder has ended, and Ends how the loop will once its calls have.
	Preparing bool            `json:"preparing,omitempty"`
	Ends      plait.TaskState `json:"ends,omitempty"`
}

// yield is what a loop has made so far, and for whom.
type yield struct {
	// Most bounds its calls.
	Most      int   `json:"most,omitempty"`
	Items     []int `json:"items,omitempty"`
	Followers []int `json:"followers,omitempty"`
}

// Answer is the driver's reply to an offer.
type Answer int

// The answers.
const (
	Take  Answer = iota // the element becomes a call
	Pass                // it is left to the preparation
	Close               // and so are all that follow
)

// Answer settles an offer.
func (g *Graph) Answer(key Key, answer Answer) {
	t := g.Task(key.ID)
	g.Busy--
	t.Pipe.Offered, t.Pipe.Closed = false, answer == Close
	if answer == Take {
		t.Pipe.Taken, t.Pending = insert(t.Pipe.Taken, key.Item), insert(t.Pending, key.Item)
	}
	g.update(t)
}

// Taken lists the elements of a loop that had a head start, until it is expanded.
func (t *Task) Taken() []int {
	if t.Pipe == nil {
		return nil
	}
	return t.Pipe.Taken
}

// Demand is the tasks still to come if every loop that is not expanded yet is as long as a piped
// one may be. With less room than that, a head start could take what was another loop's.
func (g *Graph) Demand(id int) (tasks int) {
	for _, t := range g.Current() {
		if t.Loop && (t.State == plait.TaskPlanned || t.State == plait.TaskReady || t.Pipe != nil) {
			tasks += max(g.Yields[id].Most-len(t.Taken()), 0)
		}
	}
	return tasks
}

// follow makes t a follower of the loop that it runs over, if it may be one.
func (g *Graph) follow(t *Task) {
	if !t.Loop || !g.Pipes || g.Serial {
		return
	}
	if g.Yields == nil {
		g.Yields = map[int]*yield{}
	}
	g.Yields[t.ID] = new(yield)
	if y := g.Yields[t.Over]; y != nil && t.Read {
		// A read comes after all the writes to its own source.
		if feeder := g.Task(t.Over); feeder.Read || feeder.Source != t.Source {
			y.Followers = append(y.Followers, t.ID)
			g.flow(t)
		}
	}
}

// made tells a loop's followers of an element's result.
func (g *Graph) made(key Key) {
	if y := g.Yields[key.ID]; y != nil {
		y.Items = append(y.Items, key.Item)
		for _, id := range y.Followers {
			g.flow(g.Task(id))
		}
	}
}

// flow begins a follower's head start, lines up its next offer, or ends it.
func (g *Graph) flow(t *Task) {
	if t.Pipe == nil && g.mayPipe(t) {
		t.Pipe, g.Yields[t.ID].Most = new(pipe), g.Yields[t.Over].Most
	}
	switch p := t.Pipe; {
	case p == nil || p.Offered || p.Preparing && p.Ends == "":
	case p.Ends != "":
		if len(t.Pending)+len(t.Held)+len(t.Running) == 0 {
			g.end(t, p.Ends)
		}
	case t.Blockers > 0:
		if !p.Closed && p.Seen < len(g.Yields[t.Over].Items) {
			g.Chores = insert(g.Chores, t.ID)
		}
	case g.admit(t):
		p.Preparing = true
	default:
		g.Chores, p.Ends = remove(g.Chores, t.ID), plait.TaskSkipped
		g.flow(t)
	}
}

// mayPipe reports whether t waits for nothing but the rest of a feeder that has made a start.
func (g *Graph) mayPipe(t *Task) bool {
	y := g.Yields[t.Over]
	if y == nil || len(y.Items) == 0 || !slices.Contains(y.Followers, t.ID) || g.Task(t.Over).State.Done() {
		return false
	}
	return t.State == plait.TaskPlanned && t.Blockers == 1 && (t.Early || g.Accepted) &&
		!slices.ContainsFunc(t.Deps, func(id int) bool { return id != t.Over && !g.Completed(id) })
}

func (g *Graph) offer(t *Task) Work {
	item := g.Yields[t.Over].Items[t.Pipe.Seen]
	t.Pipe.Seen++
	t.Pipe.Offered = true
	return Work{Offer, Key{t.ID, item}}
}
