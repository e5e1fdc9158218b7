package session

import (
	"slices"
	"time"

	"github.com/plait-run/plait"
)

// patience is how long the line waits for a run that has stopped asking for its
// turn, as when its only worker was killed. It keeps its place should it come back.
const patience = 30 * time.Second

// Holder is a run.
type Holder struct {
	ID        string `json:"id"`
	Execution string `json:"execution"`
}

// Seat is a run's place in a session.
type Seat struct {
	Holder
	// Arrived is zero for a seat from format 1.
	Arrived time.Time `json:"arrived,omitzero"`
	// Asked is set while the run waits in line: it is when it last asked for its turn.
	Asked time.Time `json:"asked,omitzero"`
	// Settled means that the run has said what it did, and Told that it has a turn.
	Settled bool `json:"settled,omitempty"`
	Told    bool `json:"told,omitempty"`
}

// Waits reports whether the run is in line.
func (s Seat) Waits() bool { return !s.Asked.IsZero() }

// Claim is a run's request for a session.
type Claim struct {
	Holder
	IfBusy       plait.IfBusy
	Arrived, Now time.Time
	IsOpen       func(Holder) (bool, error)
}

// Place is the answer to a [Claim].
type Place struct {
	// Behind names a run that is in the way. With it, the rest is empty.
	Behind string
	Turns  []plait.Turn
	// Open has the runs that are at work beside this one, and Dead those that ended without settling.
	Open, Dead []Seat
}

func (r *Record) seat(id string) *Seat {
	if i := slices.IndexFunc(r.Seats, func(s Seat) bool { return s.ID == id }); i >= 0 {
		return &r.Seats[i]
	}
	return nil
}

// Claim gives a run the session or, if it waits, a place in line. It may be
// repeated, as it is by a run that waits, or that Temporal has reset.
func (r *Record) Claim(c Claim) (place Place, err error) {
	r.Seats = slices.DeleteFunc(r.Seats, func(s Seat) bool { return s.ID == c.ID && s.Holder != c.Holder }) // the id was used again
	if r.seat(c.ID) == nil {
		at := slices.IndexFunc(r.Seats, func(s Seat) bool { return s.Arrived.After(c.Arrived) })
		if at < 0 {
			at = len(r.Seats)
		}
		r.Seats = slices.Insert(r.Seats, at, Seat{Holder: c.Holder, Arrived: c.Arrived, Asked: c.Now})
	}
	waits := r.seat(c.ID).Waits()
	if waits {
		r.ask(c)
	}
	var gone []string
	defer func() {
		r.Seats = slices.DeleteFunc(r.Seats, func(s Seat) bool { return slices.Contains(gone, s.ID) })
	}()
	ahead := true
	for _, s := range r.Seats {
		if ahead = ahead && s.ID != c.ID; s.ID == c.ID || s.Waits() && (!ahead || c.Now.Sub(s.Asked) > patience) {
			continue
		}
		switch open, err := c.IsOpen(s.Holder); {
		case err != nil:
			return Place{}, err
		case open && waits && c.IfBusy != plait.IfBusyProceed:
			return Place{Behind: s.ID}, nil
		case open && !s.Waits() && !s.Settled:
			place.Open = append(place.Open, s)
		case open:
		case s.Waits() || s.Settled:
			gone = append(gone, s.ID)
		default:
			place.Dead = append(place.Dead, s)
		}
	}
	r.seat(c.ID).Asked, place.Turns = time.Time{}, r.Earlier(c.ID)
	return place, r.sweep(c, &gone)
}

// ask notes that a run still waits. If it was away itself, the others may have been too, and get time to come back.
func (r *Record) ask(c Claim) {
	away := c.Now.Sub(r.seat(c.ID).Asked) > patience
	for i := range r.Seats {
		if s := &r.Seats[i]; s.ID == c.ID || away && s.Waits() {
			s.Asked = c.Now
		}
	}
}

// sweep finds the runs that were passed over and will not come back.
func (r *Record) sweep(c Claim, gone *[]string) error {
	for _, s := range r.Seats {
		if !s.Waits() || c.Now.Sub(s.Asked) <= patience {
			continue
		}
		if open, err := c.IsOpen(s.Holder); err != nil {
			return err
		} else if !open {
			*gone = append(*gone, s.ID)
		}
	}
	return nil
}
