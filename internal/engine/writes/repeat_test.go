package writes_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
)

var pay = spec.Tool{
	Name: "pay", Original: "pay", Policy: spec.Policy{Kind: spec.KindMCP, Effect: plait.EffectWrite, Source: "mcp:shop"},
	InputSchema: json.RawMessage(`{"properties":{"any":true,"fee":{"default":0.5},"note":{"default":null}}}`),
}

func TestAPrintFollowsMeaningAndNotSpelling(t *testing.T) {
	seen := map[string]string{}
	for _, same := range [][]string{
		{`{"a":5,"b":[{"c":1,"d":"é"}]}`, `{"b":[{"d":"\u00e9","c":1.0}],"a":0.5E1}`},
		{`{"a":0}`, `{"a":-0.0}`, `{"a":0e9}`},
		{`{}`, `{"fee":0.50,"note":null}`},
		{`{"a":1e999999999}`, `{"a":10e999999998}`},
		{`{"a":5}`}, {`{"a":-5}`}, {`{"a":50}`}, {`{"a":"5"}`}, {`{"a":"0.50e1"}`}, {`{"a":null}`}, {`{"fee":1}`},
		{`{"a":9007199254740992}`}, {`{"a":9007199254740993}`}, {`{"a":[1,2]}`}, {`{"a":[2,1]}`},
	} {
		id := writes.Print(pay, json.RawMessage(same[0]))
		assert.Empty(t, seen[id], same[0])
		seen[id] = same[0]
		for _, other := range same[1:] {
			assert.Equal(t, id, writes.Print(pay, json.RawMessage(other)), other)
		}
	}
}

func TestAPrintNamesTheToolAtItsSource(t *testing.T) {
	renamed, elsewhere, builtin, none := pay, pay, pay, json.RawMessage(`{}`)
	renamed.Name, elsewhere.Policy.Source, builtin.Policy.Kind = "shop.pay", "mcp:bank", spec.KindBuiltin
	assert.Equal(t, writes.Print(pay, none), writes.Print(renamed, none))
	assert.NotEqual(t, writes.Print(pay, none), writes.Print(elsewhere, none))
	assert.Empty(t, writes.Print(builtin, none))
}

func TestOnlyAToolsFirstUseCannotWaitForABatch(t *testing.T) {
	b, ship := writes.Book{Below: true, Told: 1000}, pay
	ship.Original = "ship"
	due := func(tool spec.Tool, n int) bool {
		defer b.Tell()
		b.Begin(protocol.Write{Step: fmt.Sprint("task-1/task-", n), Print: writes.Print(tool, jsonx.Must(n))})
		return b.Due(32)
	}
	assert.Equal(t, []bool{true, false, true, false}, []bool{due(pay, 1), due(pay, 2), due(ship, 3), due(pay, 4)})
}

func TestTenThousandWritesLeaveLittleToCarry(t *testing.T) {
	var b writes.Book
	for i := range plait.MaxTasks {
		w := protocol.Write{Step: fmt.Sprint("task-1/task-1.", i), Print: writes.Print(pay, jsonx.Must(i)), Call: strings.Repeat("x", 120), Ran: true}
		b.Hear(w)
	}
	account := b.Close("task-1").String()
	require.Less(t, len(account), 1500)
	require.Contains(t, account, "and 9990 more")
	require.Less(t, len(jsonx.Must(b)), 75*plait.MaxTasks)
	require.Len(t, b.Page(), plait.MaxTasks)
	b.Turn(2, "key")
	require.Less(t, len(jsonx.Must(b)), 100)
}
