package resolve_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/store/blob"
)

var run = protocol.Run{Root: "a run", Store: "here"}

func newStore() *resolve.Store { return resolve.NewStore("here", new(blob.Memory)) }

// keep also passes the value through JSON, as history does.
func keep(t *testing.T, store *resolve.Store, data string, inline int) (value protocol.Value) {
	kept, err := store.Keep(t.Context(), run, json.RawMessage(data), inline)
	require.NoError(t, err)
	encoded, err := json.Marshal(kept)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &value))
	return value
}

func requireCode(t *testing.T, err error, code plait.Code, message string) {
	t.Helper()
	var failure *plait.Error
	require.ErrorAs(t, err, &failure)
	require.Equal(t, code, failure.Code)
	require.Contains(t, failure.Message, message)
}

func TestAValueReadsTheSameInlineOrStored(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	for _, c := range []struct {
		data    string
		inline  int
		preview string
	}{
		{`"a<b"`, 10, ""},
		{`"a<b"`, 9, "a<b…"},
		{`null`, 4, ""},
		{`["` + x(200) + `"]`, 100, `["` + x(118) + "…"},
		{`"` + x(116) + `\u0001x"`, 100, x(116) + "…"},
		{`"` + x(118) + `é"`, 100, x(118) + "…"},
	} {
		store := newStore()
		value := keep(t, store, c.data, c.inline)
		require.Equal(t, c.preview, value.Preview)
		require.Equal(t, c.preview == "", value.Key == "")
		data, err := store.Read(t.Context(), value)
		require.NoError(t, err)
		require.Equal(t, c.data, string(data))
	}
}

func TestPagesAreBoundedAndJoinUp(t *testing.T) {
	store := newStore()
	var keys, want []string
	for _, size := range []int{protocol.PageBytes, 2, protocol.PageBytes - 2, 3, 5 * protocol.PageBytes / 2, 4} {
		want = append(want, `"`+strings.Repeat("0123456789", size)[:size-2]+`"`)
		keys = append(keys, keep(t, store, want[len(want)-1], 0).Key)
	}
	values, err := protocol.Fetch(keys, func(input protocol.LoadInput) (protocol.Page, error) {
		page, err := store.Page(t.Context(), input)
		require.LessOrEqual(t, len(slices.Concat(page.Parts...)), protocol.PageBytes)
		return page, err
	})
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(want, values, func(a string, b []byte) bool { return a == string(b) }))
}

func TestPagesThatAreRefused(t *testing.T) {
	blobs := new(blob.Memory)
	damaged := blob.Key(run.Root, []byte("1"))
	require.NoError(t, blobs.Put(t.Context(), run.Root, damaged, []byte("2")))
	for _, c := range []struct {
		store, key string
		code       plait.Code
		message    string
	}{
		{"elsewhere", damaged, plait.CodeStorageFailed, "must share a state directory"},
		{"here", damaged, plait.CodeStorageFailed, "is damaged"},
		{"", blob.Key(run.Root, nil), plait.CodeStorageFailed, "is missing"},
		{"", blob.Key(blob.Agents, nil), plait.CodeInvalidRequest, "stays on the worker"},
	} {
		_, err := resolve.NewStore("here", blobs).Page(t.Context(), protocol.LoadInput{Store: c.store, Keys: []string{c.key}})
		requireCode(t, err, c.code, c.message)
	}
}

func TestPack(t *testing.T) {
	store := newStore()
	for _, whole := range []string{"small", strings.Repeat("x", protocol.PackBytes)} {
		packed, err := resolve.Pack(t.Context(), store, run, whole)
		require.NoError(t, err)
		require.Less(t, len(jsonx.Must(packed)), 200)
		unpacked, err := resolve.Unpack(t.Context(), store, packed)
		require.NoError(t, err)
		require.Equal(t, whole, unpacked)
	}
}
