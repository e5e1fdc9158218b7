package host_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/session"
	"github.com/plait-run/plait/internal/store/storetest"
	"github.com/plait-run/plait/internal/tool"
)

func inBucket(t *testing.T) (host.Config, *storetest.Memory) {
	service := new(storetest.Memory)
	require.NoError(t, service.Write(t.Context(), object.Stamp, []byte("{}"), object.Any))
	return host.Config{Trust: true, Home: &home.Home{Store: object.NewBucket("s3://b", service), Name: "s3://b"}}, service
}

func TestABucketThatIsDownIsWaitedFor(t *testing.T) {
	config, service := inBucket(t)
	p := newProject(t, config, map[string]string{"a": "builtin: [write_file, shell]"})
	agent, ctx := p.agent("a"), t.Context()
	service.Before = func(context.Context, string, string) error { return errors.New("connection refused") }

	_, admit := p.admit("r", plait.Request{Agent: "a", Session: "s"})
	assert.True(t, resolve.IsOutage(admit))
	_, await := p.Await(ctx, "s", session.Holder{ID: "r"}, time.Now())
	_, edit := p.Call(ctx, p.call(agent, "write_file", `{"path":"a.txt","content":"hi"}`))
	_, shell := p.Call(ctx, p.call(agent, "shell", `{"argv":["touch","a.txt"]}`))
	_, show := p.Session(ctx, protocol.SessionInput{Op: protocol.SessionShow, Name: "s"})
	_, _, note := p.Note(ctx, protocol.UndoCall{ID: "r"}, protocol.Deed{}, "")
	_, rollback := p.Rollback(ctx, protocol.RollbackInput{ID: "r"})
	_, prune := p.Prune(ctx, protocol.PruneInput{})
	for i, err := range []error{admit, await, edit, shell, show, note, rollback, prune, p.Remember(ctx, "s", "r", nil)} {
		assert.ErrorAs(t, err, new(*tool.Lack), i)
		assert.ErrorContains(t, err, "the store s3://b failed", i)
	}
	assert.NoFileExists(t, filepath.Join(p.dir, "a.txt"))
}

func TestFilesAreRolledBackBesideABucket(t *testing.T) {
	config, _ := inBucket(t)
	p := newProject(t, config, map[string]string{"a": "builtin: [write_file]"})
	_, err := p.Call(t.Context(), p.call(p.agent("a"), "write_file", `{"path":"a.txt","content":"hi"}`))
	require.NoError(t, err)
	request := protocol.RollbackInput{ID: "r", Apply: true}

	config.StateID = "another"
	elsewhere, err := newProject(t, config, nil).Rollback(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, []string{"write_file (on a worker with another state directory)"}, elsewhere.Untracked)
	require.FileExists(t, filepath.Join(p.dir, "a.txt"))

	here, err := p.Rollback(t.Context(), request)
	require.NoError(t, err)
	assert.Empty(t, here.Untracked)
	assert.NoFileExists(t, filepath.Join(p.dir, "a.txt"))
}

func TestARunIsKeptFromTheStoreAndItsCredentials(t *testing.T) {
	config, _ := inBucket(t)
	config.Home.Credentials = home.Credentials{Secrets: []string{"STORE_A"}, Files: []string{"STORE_B"}, Others: []string{"STORE_C"}}
	config.Environ = []string{"STORE_A=plain words", "STORE_B=/keys", "STORE_C=an id", "STORE_D=ordinary"}
	p := newProject(t, config, map[string]string{"a": "builtin: [shell]"})
	agent := p.agent("a")
	result, err := p.Call(t.Context(), p.call(agent, "shell", `{"argv":["env"]}`))
	require.NoError(t, err)
	assert.Contains(t, string(result.Value), "STORE_D")
	assert.NotRegexp(t, "STORE_[ABC]", string(result.Value))
	assert.Equal(t, "[redacted], an id", p.SecretsOf(agent).String("plain words, an id"))
}
