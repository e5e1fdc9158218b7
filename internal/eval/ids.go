package eval

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/eval/dataset"
	"github.com/plait-run/plait/starter"
)

// DefaultID names an evaluation after all that decides its answers: the
// questions, the request, and setup, such as digests and models. Expected
// answers and writes are left out, so that correcting one costs no run.
func DefaultID(rows []dataset.Row, request plait.Request, setup []string) string {
	questions := make(map[int]string, len(rows))
	for _, row := range rows {
		questions[row.Number] = jsonx.SHA256(row.Question)
	}
	return "eval-" + jsonx.SHA256(jsonx.Must([]any{questions, request, setup}))[:10]
}

var idPattern = regexp.MustCompile(`^[A-Za-z0-9][\w.:@/+-]{0,149}$`)

// CheckID refuses an id that would not make good request ids.
func CheckID(id string) error {
	if !idPattern.MatchString(id) {
		return errors.New("give up to 150 letters, digits and _ . : @ / + -, starting with a letter or digit")
	}
	return nil
}

// numbered leaves the first of a series unmarked.
func numbered(id, series string, n int) string {
	if n == 1 {
		return id
	}
	return fmt.Sprintf("%s-%s%d", id, series, n)
}

// runID is such as nightly-17, or nightly-take2-17-try3. A take is the whole
// evaluation over again, and a try is one row over again.
func runID(prefix string, row dataset.Row, try int) string {
	return numbered(fmt.Sprintf("%s-%d", prefix, row.Number), "try", try)
}

// count is how many runs of a series exist.
func (s *session) count(ctx context.Context, id func(n int) string) (int, error) {
	for n := 0; ; n++ {
		if exists, err := s.runs.Exists(ctx, id(n+1)); err != nil || !exists {
			return n, err
		}
	}
}

func (s *session) tries(ctx context.Context, prefix string, row dataset.Row) (int, error) {
	return s.count(ctx, func(try int) string { return runID(prefix, row, try) })
}

// chooseTake goes on with the latest take, or with Fresh begins the next. So a
// fresh start is itself resumed by leaving Fresh out.
func (s *session) chooseTake(ctx context.Context) error {
	takes, err := s.count(ctx, func(take int) string { return runID(numbered(s.ID, "take", take), s.Rows[0], 1) })
	s.prefix = numbered(s.ID, "take", max(takes, 1))
	if err != nil || !s.Fresh || takes == 0 {
		return err
	}
	err = s.cancelTake(ctx, s.prefix)
	s.prefix = numbered(s.ID, "take", takes+1)
	return err
}

// cancelTake stops the runs that a killed take left open, which a worker would carry on for nobody.
func (s *session) cancelTake(ctx context.Context, prefix string) error {
	for _, row := range s.Rows {
		tries, err := s.tries(ctx, prefix, row)
		if err == nil && tries > 0 {
			err = s.runs.Cancel(ctx, runID(prefix, row, tries), plait.CancelSignal{Reason: "the evaluation was started over"})
		}
		if err != nil && !errors.Is(err, starter.ErrRefused) { // it has ended
			return err
		}
	}
	return nil
}
