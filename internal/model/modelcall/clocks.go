package modelcall

import (
	"cmp"
	"fmt"
	"time"

	"github.com/plait-run/plait"
)

// phase names a clock as the agent file does.
type phase string

const (
	phaseFirstEvent phase = "first_event"
	phaseIdle       phase = "idle"
	phaseAbsolute   phase = "absolute"
)

type clocks struct {
	limits   plait.Timeouts
	silence  *time.Timer // first_event until the model starts, then idle
	absolute *time.Timer
	started  bool
}

func startClocks(limits plait.Timeouts) *clocks {
	limits.FirstEvent = cmp.Or(max(limits.FirstEvent, 0), 2*time.Minute)
	limits.Idle = cmp.Or(max(limits.Idle, 0), time.Minute)
	limits.Absolute = cmp.Or(max(limits.Absolute, 0), 10*time.Minute)
	return &clocks{limits: limits, silence: time.NewTimer(limits.FirstEvent), absolute: time.NewTimer(limits.Absolute)}
}

func (c *clocks) progress(thinking bool) {
	c.started = true
	if thinking {
		c.silence.Stop()
	} else {
		c.silence.Reset(c.limits.Idle)
	}
}

func (c *clocks) silencePhase() phase {
	if c.started {
		return phaseIdle
	}
	return phaseFirstEvent
}

func (c *clocks) stop() {
	c.silence.Stop()
	c.absolute.Stop()
}

func (c *clocks) expired(p phase) *plait.ModelError {
	var what string
	switch p {
	case phaseFirstEvent:
		what = fmt.Sprintf("sent nothing within %s", c.limits.FirstEvent)
	case phaseIdle:
		what = fmt.Sprintf("fell silent for %s", c.limits.Idle)
	case phaseAbsolute:
		what = fmt.Sprintf("had not finished after %s", c.limits.Absolute)
	}
	return &plait.ModelError{
		Reason:  plait.ReasonTimeout,
		Kind:    plait.KindStreamTimeout,
		Message: fmt.Sprintf("the model %s; if it is only slow, raise timeouts.%s", what, p),
	}
}
