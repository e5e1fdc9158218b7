// Package tooltest is the conformance suite for the kinds of tool that a worker calls.
package tooltest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/store/undo"
	"github.com/plait-run/plait/internal/tool"
)

// Use is a call, by the tool's name in a plan.
type Use struct {
	Tool      string
	Arguments any
}

// Fixture is an agent that has tools of one kind, and calls that behave in known ways.
type Fixture struct {
	Kind  tool.Kind
	Agent plait.Agent
	// Tools are the worker's own.
	Tools []plait.Tool
	// Echo returns its text.
	Echo func(text string) Use
	// Fail reports "out of stock", Hang waits until it is cancelled, and Huge
	// returns more than [plait.MaxResultBytes].
	Fail, Hang, Huge Use
}

type suite struct {
	Fixture
	dir     string
	sources []tool.Source
	tools   []spec.Tool
	caller  tool.Caller
}

// Run holds a kind to what the rest of Plait assumes of it.
func Run(t *testing.T, fixture Fixture) {
	s := &suite{Fixture: fixture, dir: t.TempDir(), sources: fixture.Kind.Sources(fixture.Agent)}
	var offers []spec.Offer
	lister := s.open(t)
	for _, source := range s.sources {
		listing, err := lister.List(t.Context(), Listing(s.Agent), source)
		require.NoError(t, err)
		offers = append(offers, listing.Offers...)
	}
	var err error
	s.tools, _, err = spec.Tools(s.Agent, offers)
	require.NoError(t, err)
	require.NotEmpty(t, s.tools)
	// Calls go to a second worker, which has listed nothing.
	require.Implements(t, (*tool.Caller)(nil), lister)
	s.caller = s.open(t).(tool.Caller)

	t.Run("its sources come from the agent alone", s.readsSources)
	t.Run("its sources know their tools", s.knowsTools)
	t.Run("each call gets its own text back", s.echoes)
	t.Run("a tool's error is an answer", s.fails)
	t.Run("a call ends with its context", s.stops)
	t.Run("a huge result is never cut", s.overflows)
	if slices.ContainsFunc(s.sources, func(source tool.Source) bool { return source.Remote || source.URL != "" }) {
		t.Run("it asks again before it sends", s.asks)
	}
}

func (s *suite) open(t *testing.T) tool.Driver {
	driver, err := s.Kind.Open(tool.Worker{Dir: s.dir, Tools: s.Tools, Undo: undo.Open(t.TempDir()), Log: zap.NewNop()})
	require.NoError(t, err)
	if closer, ok := driver.(io.Closer); ok {
		t.Cleanup(func() { assert.NoError(t, closer.Close()) })
	}
	return driver
}

func scope(agent plait.Agent) tool.Scope {
	return tool.Scope{Agent: agent, Environ: os.Environ(), Expand: func(value string) (string, error) { return value, nil }}
}

// Listing is the scope in which an agent's tools are listed. Files are read from the test's directory.
func Listing(agent plait.Agent) tool.Scope {
	listing := scope(agent)
	listing.Read = func(name string) ([]byte, string, error) {
		data, err := os.ReadFile(name)
		return data, jsonx.SHA256(data), err
	}
	return listing
}

// call makes a call with no more than a stored agent holds.
func (s *suite) call(ctx context.Context, use Use) (tool.Result, error) {
	var stored spec.Agent
	if err := json.Unmarshal(jsonx.Must(spec.Agent{Tools: s.tools, Wiring: spec.Wire(s.Agent)}), &stored); err != nil {
		return tool.Result{}, err
	}
	for _, t := range stored.Tools {
		if t.Name == use.Tool {
			return s.caller.Call(ctx, tool.Call{
				Scope: scope(stored.Wiring.Written()), Tool: t, Arguments: jsonx.Must(use.Arguments), Run: undo.Run{ID: "run", Workspace: s.dir},
			})
		}
	}
	panic("the fixture offers no tool " + use.Tool)
}

func (s *suite) readsSources(t *testing.T) {
	assert.Empty(t, s.Kind.Sources(plait.Agent{}))
	for _, source := range s.sources {
		assert.NotEmpty(t, source.Noun)
		assert.NotEmpty(t, source.Name)
		reaches := source.Command != "" || source.URL != "" || source.Elsewhere
		assert.True(t, reaches || source.Heading != "", "a confirmation would not show %s", source.Name)
		assert.False(t, reaches && source.Harmless, "%s would be reached unconfirmed", source.Name)
		if reaches {
			require.Implements(t, (*tool.External)(nil), s.Kind, "a test with fakes would reach %s", source.Name)
			agent := s.Agent
			s.Kind.(tool.External).Remove(&agent)
			assert.Empty(t, s.Kind.Sources(agent))
		}
	}
}

func (s *suite) knowsTools(t *testing.T) {
	known := func(admitted spec.Tool) bool {
		return slices.ContainsFunc(s.sources, func(source tool.Source) bool { return source.Has != nil && source.Has(admitted) })
	}
	for _, admitted := range s.tools {
		assert.Equal(t, s.Kind.Name(), admitted.Policy.Kind)
		assert.Equal(t, tool.Alias(admitted.Name), admitted.Name, "a plan cannot call it")
		assert.NotEmpty(t, admitted.Policy.Source, "its calls would have no order")
		assert.True(t, known(admitted), "a replay would lose %s", admitted.Name)
		admitted.Policy.Kind = "other"
		assert.False(t, known(admitted), "it claims another kind's %s", admitted.Name)
	}
}

func (s *suite) echoes(t *testing.T) {
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			text := fmt.Sprintf("call %d: \"<a&b>\" \\n ${HOME} 9007199254740993 née\n", i)
			result, err := s.call(t.Context(), s.Echo(text))
			assert.NoError(t, err)
			assert.JSONEq(t, string(jsonx.Must(text)), string(result.Value))
		})
	}
	group.Wait()
}

func (s *suite) fails(t *testing.T) {
	_, err := s.call(t.Context(), s.Fail)
	require.ErrorContains(t, err, "out of stock")
	assert.NotErrorAs(t, err, new(*plait.TransportError), "it would be retried")
	assert.NotErrorAs(t, err, new(*plait.Error), "it would take another's code")
	assert.NotErrorIs(t, err, tool.ErrUnreadable)
}

func (s *suite) stops(t *testing.T) {
	_, err := s.call(t.Context(), s.Echo("connect first"))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = s.call(ctx, s.Hang)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func (s *suite) overflows(t *testing.T) {
	if result, err := s.call(t.Context(), s.Huge); err != nil {
		assert.Equal(t, plait.CodeResultTooLarge, spec.Coded(err, "").Code, err)
	} else { // the Task activity refuses it
		assert.Greater(t, len(result.Value), plait.MaxResultBytes)
	}
}

func (s *suite) asks(t *testing.T) {
	ctx := tool.WithGuard(t.Context(), func(context.Context) error { return errors.New("given up") })
	_, err := s.call(ctx, s.Echo("late"))
	var failed *plait.TransportError
	require.ErrorAs(t, err, &failed)
	assert.True(t, failed.NotSent)
}
