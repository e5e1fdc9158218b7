package activities_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
)

func TestACallHeartbeatsAtThePaceOfItsOwnTimeout(t *testing.T) {
	for _, c := range []struct {
		timeout time.Duration
		verdict error
		beats   int
	}{
		{6 * time.Second, nil, 45},
		{20 * time.Second, nil, 4},
		{2 * time.Minute, nil, 0},
		{20 * time.Second, errors.New("the server is away"), 36}, // each second from the tenth
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, plait.Agent{}, newProbe(plait.EffectRead, func(context.Context) (json.RawMessage, error) {
				time.Sleep(45*time.Second + time.Second/2)
				return nil, nil
			}))
			input := r.step("probe()")
			r.heartbeatTimeout, r.verdict = c.timeout, c.verdict
			outcome, _ := r.task(input)
			assert.Equal(t, plait.AttemptSucceeded, outcome.Attempt.Status)
			assert.EqualValues(t, c.beats, r.beats.Load(), "%v", c)
		})
	}
}
