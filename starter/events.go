package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
)

// Events yields a run's events, from the one after the id given, or from the start
// for 0, up to its result. Any client can go on from any event with no gap and no
// repeat, also once the run has ended. After the result's id there is nothing.
//
// The deltas since the last reset add up to the result's FinalAnswer. They come as
// the model writes if the request set Stream, and otherwise as one at the end.
//
// An error is the last item. An open run's events wait for a worker; those of a run
// that has ended fail with [ErrNoWorker]. Stopping early does not affect the run.
func (c *Client) Events(ctx context.Context, id string, after int) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		following, stop := context.WithCancel(ctx)
		defer stop()
		f := feed{Client: c, id: id, cursor: after, yield: yield}
		if err := f.run(following); err != nil && !errors.Is(err, errLeft) {
			yield(Event{}, cmp.Or(ctx.Err(), err))
		}
	}
}

// feed is one reader's place in a run's events.
type feed struct {
	*Client
	id     string
	cursor int
	yield  func(Event, error) bool
}

var (
	errLeft = errors.New("the reader has left")
	// errNoJournal means that the worker is of the first release, or that no worker ever took the run.
	errNoJournal = errors.New("the run has no journal")
)

// troublePause is the wait before a feed asks again for what it could not get.
const troublePause = time.Second

func (f *feed) run(ctx context.Context) error {
	if f.cursor < 0 {
		return f.badCursor()
	}
	for polled := false; ; polled = true {
		run, err := f.locate(ctx, f.id)
		switch {
		case err == nil && !run.open:
			f.Client = run.Client
			return f.finish(ctx)
		case err != nil && (!polled || !isOutage(err)):
			return err
		case polled: // the long poll ended, and the run has not
			if err := pause(ctx, troublePause); err != nil {
				return err
			}
		}
		if err := f.follow(ctx); err != nil {
			return err
		}
	}
}

// follow reads the journal whenever it may have grown, for as long as the long poll lasts.
func (f *feed) follow(ctx context.Context) error {
	for range f.history.Changes(ctx, f.id) {
		asked := time.Now()
		page, err := f.catchUp(ctx)
		for isOutage(err) && pause(ctx, troublePause) == nil {
			page, err = f.catchUp(ctx)
		}
		switch {
		case errors.Is(err, errNoJournal):
		case err != nil:
			return err
		case f.cursor > page.Last:
			return f.badCursor()
		}
		// A busy worker is asked less.
		if err := pause(ctx, min(time.Since(asked), 100*time.Millisecond)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// finish yields all that is left of a run that has ended.
func (f *feed) finish(ctx context.Context) error {
	page, err := f.catchUp(ctx)
	switch {
	case errors.Is(err, errNoJournal) && f.cursor > closingEvents: // the reader has words that nobody can vouch for
		page = journal.Page{Last: f.cursor, Said: journal.Said{Bytes: All}}
	case err != nil && !errors.Is(err, errNoJournal):
		return err
	case f.cursor > page.Last+closingEvents:
		return f.badCursor()
	case f.cursor == page.Last+closingEvents:
		return nil
	}
	detail := f.detail
	detail.Answer = All
	result, err := f.Showing(detail).Wait(ctx, f.id)
	if _, damaged := errors.AsType[*plait.Error](err); damaged { // the result says so, and will do if its answer is whole
		_, err = f.Showing(Detail{Answer: All}).Wait(ctx, f.id)
	}
	if err != nil {
		return err
	}
	for _, event := range closing(page, result) {
		if event.ID > f.cursor && !f.yield(event, nil) {
			return errLeft
		}
	}
	return nil
}

// catchUp yields the journal's events to its present end, and returns the last page without them.
func (f *feed) catchUp(ctx context.Context) (journal.Page, error) {
	for {
		page, err := f.page(ctx)
		if err != nil {
			return journal.Page{}, err
		}
		for _, e := range page.Events {
			f.cursor = e.N
			if event, ok := published(e); ok && !f.yield(event, nil) {
				return page, errLeft
			}
		}
		if f.cursor >= page.Last || len(page.Events) == 0 {
			return journal.Page{Last: page.Last, Said: page.Said}, nil
		}
	}
}

func (f *feed) page(ctx context.Context) (journal.Page, error) {
	asking, cancel := context.WithTimeout(ctx, workerWait)
	defer cancel()
	for {
		page, err := f.history.Journal(asking, f.id, f.cursor)
		_, failed := errors.AsType[*serviceerror.QueryFailed](err)
		if _, notReady := errors.AsType[*serviceerror.WorkflowNotReady](err); notReady {
			run, unknown := f.locate(asking, f.id)
			if unknown == nil && !run.open && run.history.ExecutionOf(f.id) != f.history.ExecutionOf(f.id) {
				f.Client = run.Client // the firing has ended, and the next was asked
				continue
			}
			failed = unknown == nil && !run.open // it never will be
		}
		switch {
		case err == nil:
			return page, nil
		case failed:
			return page, errNoJournal
		case !isPassing(err) || pause(asking, 250*time.Millisecond) != nil:
			return page, noWorker(ctx, asking, f.id, err)
		}
	}
}

func (f *feed) badCursor() error {
	return fmt.Errorf("%w as %d; give the id of one of the events of %q, or 0 for all of them", ErrBadCursor, f.cursor, f.id)
}

// isOutage reports whether a worker or the server is away or busy.
func isOutage(err error) bool {
	_, away := errors.AsType[*serviceerror.Unavailable](err)
	_, busy := errors.AsType[*serviceerror.ResourceExhausted](err)
	_, slow := errors.AsType[*serviceerror.DeadlineExceeded](err)
	return away || busy || slow || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrNoWorker)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
