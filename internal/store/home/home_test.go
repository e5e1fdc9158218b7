package home_test

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/statedir"
	"github.com/plait-run/plait/internal/store/storetest"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

// buckets serves mem:// URLs for one test, by host and prefix.
func buckets() map[string]*storetest.Memory {
	all := map[string]*storetest.Memory{}
	home.Register("mem", home.Driver{Open: func(_ context.Context, u *url.URL) (home.Service, error) {
		name := u.Host + " " + u.Path
		if all[name] == nil {
			all[name] = new(storetest.Memory)
		}
		return all[name], nil
	}})
	return all
}

func newState(t *testing.T, files map[string]string) *statedir.Dir {
	state, err := statedir.Open(t.TempDir())
	require.NoError(t, err)
	write(t, state, files)
	return state
}

func write(t *testing.T, state *statedir.Dir, files map[string]string) {
	for name, content := range files {
		require.NoError(t, atomicfile.Write(filepath.Join(state.Path, name), []byte(content), 0o600))
	}
}

func open(t *testing.T, state *statedir.Dir, address string) *home.Home {
	h, err := home.Open(t.Context(), state, address)
	require.NoError(t, err)
	return h
}

func fileURL(dir string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}).String()
}

func TestABadURLIsExplainedAndNotRepeated(t *testing.T) {
	buckets()
	for address, want := range map[string]string{
		"/srv/hunter2":                              "not a URL; write it as s3://",
		"mem:hunter2":                               "not a URL",
		"mem://id:hunter2@b":                        "put those in the environment",
		"mem://id:hun/hunter2@b":                    "put those in the environment",
		"mem://id:12/hunter2@b":                     "put those in the environment",
		"mem://b?endpoint=http://id:hunter2%40host": "put those in the environment",
		"file://id:hunter2@/srv":                    "put those in the environment",
		"mem://b/%zzhunter2":                        "cannot be read",
		"mem://b?a=hunter2;b=c":                     "join them with &",
		"mem:///hunter2":                            "must begin with its bucket",
		"mem://127.0.0.1:8333/hunter2":              "goes in ?endpoint=",
		"file://srv/hunter2":                        "three slashes",
		"file://":                                   "three slashes",
		"s3://hunter2":                              `import _ "github.com/plait-run/plait/worker/buckets"`,
		"https://hunter2":                           "no store of the kind https://",
	} {
		_, err := home.Open(t.Context(), newState(t, nil), address)
		require.ErrorContains(t, err, want, address)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAStoreHasOneIDHoweverItIsWritten(t *testing.T) {
	buckets()
	first := open(t, newState(t, nil), "mem://b/p?region=r")
	assert.Equal(t, "mem://b/p", first.Name)
	assert.Equal(t, first.ID, open(t, newState(t, nil), " MEM://b/p/\r\n").ID)
	assert.NotEqual(t, first.ID, open(t, newState(t, nil), "mem://b/other").ID)

	dir := filepath.Join(t.TempDir(), "a store@home")
	_, err := home.Open(t.Context(), newState(t, nil), fileURL(dir))
	require.ErrorContains(t, err, "does not exist; make or mount that directory")
	require.NoError(t, os.Mkdir(dir, 0o700))
	assert.Equal(t, dir, open(t, newState(t, nil), fileURL(dir)).Dir)
	state := newState(t, map[string]string{"sessions/a.json": "{}"})
	assert.Equal(t, state.ID, open(t, state, fileURL(state.Path)).ID)
	assert.Equal(t, state.ID, open(t, state, "").ID)
}

func TestAStoreThatWouldLoseDataIsRefusedAtTheStart(t *testing.T) {
	all, state := buckets(), newState(t, nil)
	refused := func(state *statedir.Dir, address, want string) {
		_, err := home.Open(t.Context(), state, address)
		assert.ErrorContains(t, err, want)
	}
	h := open(t, state, "mem://b")
	refused(state, "", "in the store mem://b; set --store or PLAIT_STORE")
	refused(state, "mem://other", "mem://other is another")
	refused(newState(t, map[string]string{"sessions/a.json": "{}"}), "mem://b", "run `plait store copy`")

	all["moved "] = all["b "]
	open(t, state, "mem://moved")
	assert.Equal(t, "mem://moved", home.Linked(state.Path))
	all["careless "] = &storetest.Memory{Ignores: func(string) bool { return true }}
	refused(newState(t, nil), "mem://careless", "conditional writes")
	require.NoError(t, h.Put(t.Context(), object.Stamp, []byte(`{"version":2}`)))
	refused(state, "mem://b", "upgrade Plait")
	delete(all, "b ")
	refused(state, "mem://b", "has been emptied")
	_, err := all["b "].Read(t.Context(), object.Stamp)
	assert.ErrorIs(t, err, object.ErrNotFound, "running workers must go on waiting")
	bare := t.TempDir()
	refused(state, fileURL(bare), "has been emptied")
	assert.NoFileExists(t, filepath.Join(bare, object.Stamp))

	require.NoError(t, os.Remove(filepath.Join(state.Path, "store.json")))
	open(t, state, "")
}

func TestADirectoryThatIsAwayIsNamed(t *testing.T) {
	dir := t.TempDir()
	h := open(t, newState(t, nil), fileURL(dir)+"/")
	require.NoError(t, os.Remove(filepath.Join(dir, object.Stamp)))
	var failure *object.Failure
	require.ErrorAs(t, h.Put(t.Context(), "f/a", []byte("x")), &failure)
	assert.Equal(t, fileURL(dir), failure.Store)
}

func contents(t *testing.T, s object.Store) map[string]string {
	all := map[string]string{}
	for _, folder := range []string{"blobs/", "sessions/", "undo/", "namespaces/"} {
		entries, err := s.List(t.Context(), folder)
		require.NoError(t, err)
		for _, entry := range entries {
			data, err := s.Get(t.Context(), entry.Key)
			require.NoError(t, err)
			all[entry.Key] = string(data)
		}
	}
	return all
}

func TestCopy(t *testing.T) {
	buckets()
	for _, address := range []string{"mem://b", fileURL(t.TempDir())} {
		want := map[string]string{
			"blobs/agents/1": "agent", "blobs/ab/owner": "r", "undo/runs/r/run.json": "run", "undo/runs/r/call-1": "pending",
			"sessions/ours.json": "1", "sessions/theirs.json": "1", "sessions/both.json": "1", "sessions/we-end.json": "1", "sessions/they-end.json": "1",
		}
		state := newState(t, want)
		write(t, state, map[string]string{"namespaces/n": "", "undo/runs/r/0123": "a file", "sessions/ab.lock": "", "blobs/ab/.tmp-1": "x", "temporal.db": "x"})
		h := open(t, newState(t, nil), address) // its workers may have started first
		copied := func(objects int, conflicts ...string) {
			t.Helper()
			report, err := home.Copy(t.Context(), state, address)
			require.NoError(t, err)
			assert.Equal(t, objects, report.Objects)
			assert.ElementsMatch(t, conflicts, report.Conflicts)
			assert.Equal(t, want, contents(t, h))
		}
		has := func(id string) bool {
			has, err := h.HasCopyOf(id)
			require.NoError(t, err)
			return has
		}
		require.False(t, has(state.ID))
		want["namespaces/n"] = "n"
		copied(len(want))
		copied(0)
		assert.True(t, has(state.ID) && !has("another"))
		open(t, state, address)
		_, err := home.Open(t.Context(), state, "")
		assert.ErrorContains(t, err, "set --store")

		write(t, state, map[string]string{"sessions/ours.json": "2", "sessions/both.json": `{"name":"ada"}`, "blobs/ab/1": "value"})
		require.NoError(t, os.Remove(filepath.Join(state.Path, "sessions/we-end.json")))
		for key, data := range map[string]string{"sessions/theirs.json": "3", "sessions/both.json": "3", "undo/runs/r/call-1": "done"} {
			require.NoError(t, h.Put(t.Context(), key, []byte(data)))
			want[key] = data
		}
		require.NoError(t, h.Update(t.Context(), "sessions/they-end.json", func([]byte) ([]byte, error) { return nil, nil }))
		want["sessions/ours.json"], want["blobs/ab/1"] = "2", "value"
		delete(want, "sessions/we-end.json")
		delete(want, "sessions/they-end.json")
		copied(3, `session "ada"`)
		copied(0, `session "ada"`)
	}
}

func TestACopyThatIsCutOffServesNoRunAndCanBeRepeated(t *testing.T) {
	all, state := buckets(), newState(t, map[string]string{"blobs/agents/1": "agent", "sessions/a.json": "1", "undo/runs/r/run.json": "run"})
	h := open(t, newState(t, nil), "mem://b")
	all["b "].Before = func(_ context.Context, _, key string) error {
		return map[string]error{"undo/runs/r/run.json": os.ErrDeadlineExceeded}[key]
	}
	_, err := home.Copy(t.Context(), state, "mem://b")
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	has, err := h.HasCopyOf(state.ID)
	require.NoError(t, err)
	assert.False(t, has)
	open(t, state, "")

	all["b "].Before = nil
	report, err := home.Copy(t.Context(), state, "mem://b")
	require.NoError(t, err)
	assert.Empty(t, report.Conflicts)
	assert.Len(t, contents(t, h), 3)
	_, err = home.Copy(t.Context(), newState(t, nil), "")
	assert.ErrorContains(t, err, "name a store")
}
