package object

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	jitter "math/rand/v2"
	"strings"
	"sync/atomic"
	"time"
)

// Service is one request at a time to an object storage service. Its errors say what to do about them.
type Service interface {
	// Read returns [ErrNotFound] only where the service has said so.
	Read(ctx context.Context, key string) (Body, error)
	// Write returns [ErrConflict] unless the object is at a version, which may be [Absent] or [Any].
	Write(ctx context.Context, key string, data []byte, version string) error
	// List returns a page in order of keys, and the token of the next page or "". The first has none.
	List(ctx context.Context, prefix, token string) ([]Entry, string, error)
	// Delete may return [ErrNotFound].
	Delete(ctx context.Context, key string) error
}

// Body is an object that is being read.
type Body struct {
	io.ReadCloser
	Size    int64
	Version string
}

// The versions that a write may ask for, besides one that was read.
const (
	Absent = "absent"
	Any    = "any"
)

// ErrConflict means that an object is not at the version that a write asked for.
var ErrConflict = errors.New("the object has changed")

const (
	// A request is given up after answerWait, and a second more for each slowest bytes that it moves.
	answerWait = 10 * time.Second
	slowest    = 128 << 10
	// updateWait bounds an update's wait for its turn, and its tries.
	updateWait = 30 * time.Second
	// silentWait is how long requests fail unsent after one was given up, so that work with many does not wait for each.
	silentWait = time.Second
)

var errSilent = errors.New("it did not answer in time; check its address and the network")

// Bucket is a Store on a [Service]. Few services can delete on a condition, so
// Update leaves an empty object in place of one that it deletes.
type Bucket struct {
	name    string
	service Service
	turns   *turns
	// silent is when a request was last given up.
	silent atomic.Pointer[time.Time]
}

// NewBucket returns the store on a service. Its errors show the name.
func NewBucket(name string, service Service) *Bucket {
	return &Bucket{name: name, service: service, turns: newTurns()}
}

func (b *Bucket) failed(err error) error {
	if err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, ErrConflict) {
		return err
	}
	return &Failure{b.name, err}
}

// request bounds one use of the service, which says how many bytes it is about to move.
func (b *Bucket) request(ctx context.Context, use func(ctx context.Context, moving func(int64)) error) error {
	if at := b.silent.Load(); at != nil && time.Since(*at) < silentWait {
		return b.failed(errSilent)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(answerWait, func() {
		b.silent.Store(new(time.Now()))
		cancel(errSilent)
	})
	defer timer.Stop()
	err := use(ctx, func(size int64) { timer.Reset(answerWait + time.Duration(size/slowest)*time.Second) })
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return b.failed(err)
}

// read returns nil for an object that is absent or deleted.
func (b *Bucket) read(ctx context.Context, key string) (data []byte, version string, err error) {
	err = b.request(ctx, func(ctx context.Context, moving func(int64)) error {
		body, err := b.service.Read(ctx, key)
		if err != nil {
			return err
		}
		defer body.Close()
		moving(body.Size)
		version = body.Version
		data, err = io.ReadAll(body)
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return nil, Absent, b.mounted(ctx, key)
	} else if err != nil || len(data) == 0 {
		data = nil
	}
	return data, version, err
}

// mounted tells a missing key from a bucket that is missing, or has been emptied.
func (b *Bucket) mounted(ctx context.Context, missing string) error {
	if missing == Stamp {
		return nil
	}
	stamp, _, err := b.read(ctx, Stamp)
	if err == nil && stamp == nil {
		err = b.failed(fmt.Errorf("its %s is gone; restore the bucket, or what was deleted from it", Stamp))
	}
	return err
}

func (b *Bucket) write(ctx context.Context, key string, data []byte, version string) error {
	return b.request(ctx, func(ctx context.Context, moving func(int64)) error {
		moving(int64(len(data)))
		return b.service.Write(ctx, key, data, version)
	})
}

// Get implements [Store].
func (b *Bucket) Get(ctx context.Context, key string) ([]byte, error) {
	data, _, err := b.read(ctx, key)
	if err == nil && data == nil {
		err = ErrNotFound
	}
	return data, err
}

// Put implements [Store].
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.write(ctx, key, data, Any)
}

// List implements [Store].
func (b *Bucket) List(ctx context.Context, folder string) (entries []Entry, _ error) {
	for token, more := "", true; more; more = token != "" {
		var page []Entry
		if err := b.request(ctx, func(ctx context.Context, _ func(int64)) (err error) {
			page, token, err = b.service.List(ctx, folder, token)
			return err
		}); err != nil {
			return nil, err
		}
		for _, entry := range page {
			if entry.Size > 0 {
				entries = append(entries, entry)
			}
		}
	}
	if entries == nil {
		return nil, b.mounted(ctx, folder)
	}
	return entries, nil
}

// Delete implements [Store]. A folder goes in order of keys.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	if !strings.HasSuffix(key, "/") {
		err := b.request(ctx, func(ctx context.Context, _ func(int64)) error { return b.service.Delete(ctx, key) })
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		return err
	}
	entries, err := b.List(ctx, key)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = b.Delete(ctx, entries[i].Key)
	}
	return err
}

// Update implements [Store], by writing on the condition that the object is as it was read.
func (b *Bucket) Update(ctx context.Context, key string, change func([]byte) ([]byte, error)) error {
	trying, cancel := context.WithTimeout(ctx, updateWait)
	defer cancel()
	leave, err := b.turns.take(trying, key)
	if err != nil {
		return b.failed(errSilent)
	}
	defer leave()
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, 200*time.Millisecond) {
		old, version, err := b.read(ctx, key)
		if err != nil {
			return err
		}
		next, err := change(old)
		if err != nil || unchanged(old, next) {
			return err
		}
		if err := b.write(ctx, key, next, version); !errors.Is(err, ErrConflict) {
			return err
		}
		select {
		case <-time.After(jitter.N(wait)):
		case <-trying.Done():
			return b.failed(fmt.Errorf("others kept changing %s", key))
		}
	}
}

// Probe fails unless the service keeps to a write's conditions. One that ignores them would lose updates.
func (b *Bucket) Probe(ctx context.Context) error {
	key := "probes/" + rand.Text()
	if err := b.write(ctx, key, []byte("0"), Absent); err != nil && !errors.Is(err, ErrConflict) { // which a request that was sent twice gets
		return err
	}
	defer b.Delete(ctx, key) //nolint:errcheck // one that is left does no harm
	_, first, err := b.read(ctx, key)
	if err != nil {
		return err
	}
	for i, try := range []struct {
		version string
		want    error
	}{{Absent, ErrConflict}, {first, nil}, {first, ErrConflict}} {
		if err := b.write(ctx, key, fmt.Append(nil, i+1), try.version); err != nil && !errors.Is(err, ErrConflict) {
			return err
		} else if !errors.Is(err, try.want) {
			return fmt.Errorf("the store %s does not keep to conditional writes (If-Match and If-None-Match), so workers would lose each other's changes; upgrade it, or use another", b.name)
		}
	}
	return nil
}
