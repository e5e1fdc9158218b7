package eval

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
)

// engine answers each id once, as Plait does. Use it under synctest.
type engine struct {
	// reject, if set, may refuse a request. reply gives the others' results.
	reject func(plait.Request) plait.Code
	reply  func(plait.Request) plait.Result
	freeze func() ([]byte, error)

	mu         sync.Mutex
	runs       map[string]*fakeRun
	started    []string
	adopted    []string
	open, peak int
}

type fakeRun struct {
	request  plait.Request
	rejected bool
	result   plait.Result
	ended    chan struct{}
}

// runTime is how long every run takes.
const runTime = time.Second

// newEngine answers each question with itself.
func newEngine() *engine {
	return &engine{runs: map[string]*fakeRun{}, reply: func(r plait.Request) plait.Result { return said(r.Input) }}
}

func said(answer string) plait.Result {
	return plait.Result{Status: plait.StatusOK, FinalAnswer: answer}
}

func failed(code plait.Code, calls ...plait.Call) plait.Result {
	return plait.Result{Status: plait.StatusError, FailureCode: code, Message: "it went badly", Calls: calls}
}

func (e *engine) Start(_ context.Context, id string, request plait.Request) (plait.Result, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	run := e.runs[id]
	if run == nil {
		run = e.admit(id, request)
	}
	switch {
	case !reflect.DeepEqual(run.request, request):
		return plait.Result{Status: plait.StatusRejected, FailureCode: plait.CodeRequestConflict}, nil
	case run.rejected:
		return run.result, nil
	}
	return plait.Result{Status: plait.StatusRunning}, nil
}

func (e *engine) admit(id string, request plait.Request) *fakeRun {
	run := &fakeRun{request: request, ended: make(chan struct{})}
	e.runs[id], e.started, e.open = run, append(e.started, id), e.open+1
	e.peak = max(e.peak, e.open)
	if e.reject != nil && e.reject(request) != "" {
		run.rejected = true
		e.end(id, plait.Result{Status: plait.StatusRejected, FailureCode: e.reject(request), Message: "not now"})
		return run
	}
	time.AfterFunc(runTime, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.end(id, e.reply(request))
	})
	return run
}

func (e *engine) end(id string, result plait.Result) bool {
	run := e.runs[id]
	if run.result.Status != "" {
		return false
	}
	result.RequestID = id
	run.result, e.open = result, e.open-1
	close(run.ended)
	return true
}

func (e *engine) Wait(ctx context.Context, id string) (plait.Result, error) {
	e.mu.Lock()
	run := e.runs[id]
	e.mu.Unlock()
	select {
	case <-run.ended:
		return run.result, nil
	case <-ctx.Done():
		return plait.Result{}, ctx.Err()
	}
}

func (e *engine) Cancel(_ context.Context, id string, _ plait.CancelSignal) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.runs[id] == nil {
		return starter.ErrNotFound
	}
	if !e.end(id, plait.Result{Status: plait.StatusCancelled, FailureCode: plait.CodeCancelled}) {
		return starter.ErrRefused
	}
	return nil
}

func (e *engine) Exists(_ context.Context, id string) (bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.runs[id] != nil, nil
}

func (e *engine) Freeze(context.Context, string) ([]byte, error) { return e.freeze() }

func (e *engine) Adopt(_ context.Context, id string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.runs[id].result.Status == "" {
		e.adopted = append(e.adopted, id)
	}
	return nil
}

// newly returns the ids started since it was last called.
func (e *engine) newly() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	started := e.started
	e.started = nil
	return started
}
