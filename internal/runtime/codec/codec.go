// Package codec keeps a payload codec's failures from becoming a run's. Left to
// itself, Temporal's SDK fails a workflow whose input it cannot decode, drops such
// a signal, and loses the result of an activity that it cannot encode.
package codec

import (
	"context"
	"errors"
	"fmt"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait/internal/engine/protocol"
)

const (
	// A hiccup is a failure that passes within so many tries, or so much time.
	hiccupTries, hiccupTime = 5, 2 * time.Second
	// These are longer than Temporal waits for a workflow task, and for a heartbeat.
	// By then it has given the work to another, and an error can mislead nobody.
	outlastTask      = 15 * time.Second
	outlastHeartbeat = protocol.MaxHeartbeatTimeout + outlastTask
	pause            = time.Second
)

// policy makes a call to a codec, as often as its place allows.
type policy func(codec converter.PayloadCodec, call func() error) error

// guarded is a codec whose calls go through policies.
type guarded struct {
	codec          converter.PayloadCodec
	encode, decode policy
}

// Retrying rides out a codec's hiccups. It is nil for a nil codec.
func Retrying(codec converter.PayloadCodec) converter.PayloadCodec {
	if _, already := codec.(*guarded); already || codec == nil {
		return codec
	}
	return &guarded{codec, briefly, briefly}
}

func (g *guarded) Encode(in []*commonpb.Payload) (out []*commonpb.Payload, err error) {
	err = g.encode(g.codec, func() error { out, err = g.codec.Encode(in); return err })
	return out, err
}

func (g *guarded) Decode(in []*commonpb.Payload) (out []*commonpb.Payload, err error) {
	err = g.decode(g.codec, func() error { out, err = g.codec.Decode(in); return err })
	return out, err
}

func (g *guarded) WithSerializationContext(ctx converter.SerializationContext) converter.PayloadCodec {
	if aware, ok := g.codec.(converter.PayloadCodecWithSerializationContext); ok {
		return &guarded{aware.WithSerializationContext(ctx), g.encode, g.decode}
	}
	return g
}

var errFailing = errors.New("the payload codec failed")

func briefly(_ converter.PayloadCodec, call func() error) error {
	began := time.Now()
	for try := 1; ; try++ {
		err := call()
		if err == nil {
			return nil
		}
		if try == hiccupTries || time.Since(began) > hiccupTime {
			return fmt.Errorf("%w: %w", errFailing, err)
		}
		time.Sleep(5 * time.Millisecond << try)
	}
}

// judged also says whether the codec is down. One that works and still refuses has
// been given a bad payload, such as a stranger's signal, which no wait would mend.
func judged(codec converter.PayloadCodec, call func() error) (down bool, err error) {
	if err = briefly(codec, call); err == nil {
		return false, nil
	}
	probe, probeErr := codec.Encode([]*commonpb.Payload{{
		Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)}, Data: []byte("0"),
	}})
	if probeErr == nil {
		_, probeErr = codec.Decode(probe)
	}
	if probeErr != nil {
		return true, err
	}
	return false, briefly(codec, call)
}

// failTask is for workflow code. Temporal offers the task again, to any worker.
func failTask(codec converter.PayloadCodec, call func() error) error {
	down, err := judged(codec, call)
	if down {
		panic(fmt.Errorf("%w; the run waits until a worker's codec works", err))
	}
	return err
}

// outlasting is for calls whose place is not known. Some are made for a workflow
// task, and the SDK ignores their errors.
func outlasting(limit time.Duration) policy {
	return func(codec converter.PayloadCodec, call func() error) error {
		for began := time.Now(); ; time.Sleep(pause) {
			if down, err := judged(codec, call); !down || time.Since(began) > limit {
				return err
			}
		}
	}
}

// alive has an activity heartbeat during a policy, as its own code is not running.
func alive(ctx context.Context, inner policy) policy {
	return func(codec converter.PayloadCodec, call func() error) error {
		beating, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			for {
				select {
				case <-beating.Done():
					return
				case <-time.After(pause / 2):
					activity.RecordHeartbeat(ctx)
				}
			}
		}()
		return inner(codec, call)
	}
}

// persisting is for an activity's result, which may be all that is known of a write.
func persisting(ctx context.Context) policy {
	return func(codec converter.PayloadCodec, call func() error) error {
		for try := 0; ctx.Err() == nil; try++ {
			down, err := judged(codec, call)
			if !down {
				return err
			}
			if try == 0 {
				activity.GetLogger(ctx).Warn("a result waits for the payload codec", "Error", err)
			}
			time.Sleep(pause << min(try, 2))
		}
		return outlasting(outlastHeartbeat)(codec, call)
	}
}
