//go:build interop

package interop

import (
	"bufio"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

// handoffs pass one tool's result, which is $@, to another. Given is Python's
// own repr of the arguments that the second one got, with keys sorted as Plait
// sends them.
var handoffs = []struct{ from, to, given string }{
	{`motto()`, `take_text($@)`, `'Say "h\xe9llo"\nto lamps'`},
	{`motto()`, `take_text($@.result)`, `'Say "h\xe9llo"\nto lamps'`},
	{`postcode()`, `take_text($@)`, `'10115'`},
	{`postcode()`, `take_text("D-${@}")`, `'D-10115'`},
	{`config_file()`, `take_text($@)`, `'{"open": true,  "tax": 0.190}'`},
	{`latest_order_id()`, `take_int($@)`, `9223372036854775807`},
	{`latest_order_id()`, `take_text("#${@}")`, `'#9223372036854775807'`},
	{`share(10, 4)`, `take_text("${@} each")`, `'2.5 each'`},
	{`is_open()`, `take_text("closed") if not $@`, `'closed'`},

	{`cities()`, `take_texts($@)`, `['Oslo', 'S\xe3o Paulo']`},
	{`cities(1)`, `take_texts($@)`, `['Oslo']`},
	{`cities(0)`, `take_texts($@)`, `[]`},
	{`cities()`, `take_text($@[0])`, `'Oslo'`},
	{`cities()`, `take_text($item) for $item in $@`, `'Oslo' | 'S\xe3o Paulo'`},
	{`products(1)`, `take_rows($@)`, `[{'cents': 1999, 'sku': 'lamp'}]`},
	{`products()`, `take_int($item.cents) for $item in $@`, `1999 | 24900`},
	{`untyped_products()`, `take_rows($@)`, `[{'cents': 1999, 'sku': 'lamp'}, {'cents': 24900, 'sku': 'desk'}]`},
	{`untyped_products()`, `take_text($item.sku) for $item in $@`, `'lamp' | 'desk'`},
	{`stock()`, `take_dict($@)`, `{'desk': 0, 'lamp': 3}`},
	{`stock()`, `take_int($@.desk)`, `0`},

	{`order(9223372036854775807)`, `take_int($@.id)`, `9223372036854775807`},
	{`orders()`, `take_int($@[0].id)`, `9223372036854775807`},
	{`due("2026-03-01T09:30:00Z", days=3)`, `take_time($@)`, `'2026-03-04 09:30:00+00:00'`},

	{`order(9223372036854775807)`, `ship($@.address, speed=$@.speed)`, `(Address(city='Oslo', postcode=None), 'express', 'none', 'no note', 'no label')`},
	{`coupon("SPRING")`, `ship({"city": "Rome"}, wrap="gift", note=$@)`, `(Address(city='Rome', postcode=None), 'standard', 'gift', '10% off', 'no label')`},
	// Null is sent to a parameter that takes it, and leaves out one that does not.
	{`coupon("OLD")`, `ship({"city": "Rome"}, note=$@, label=$@)`, `(Address(city='Rome', postcode=None), 'standard', 'none', None, 'no label')`},
}

func TestPythonServers(t *testing.T) {
	for _, library := range []string{"fastmcp", "mcp"} {
		for _, transport := range []string{"stdio", "http"} {
			t.Run(library+" over "+transport, func(t *testing.T) {
				shop := pythonShop(t, library, transport)
				t.Run("handoffs", func(t *testing.T) { checkHandoffs(t, shop) })
				t.Run("prompts", func(t *testing.T) { checkPrompts(t, shop) })
			})
		}
	}
}

func checkHandoffs(t *testing.T, shop plait.MCPServer) {
	var steps []string
	for _, handoff := range handoffs {
		steps = append(steps, handoff.from)
		steps = append(steps, strings.ReplaceAll(handoff.to, "@", strconv.Itoa(len(steps))))
	}
	result, _ := runShop(t, shop, steps...)
	for i, handoff := range handoffs {
		from, to := result.Tasks[2*i], result.Tasks[2*i+1]
		about := fmt.Sprintf("%s gave %s%s, and then %s: %s", handoff.from, from.Output, from.Message, handoff.to, to.Message)
		if !assert.Equal(t, plait.TaskCompleted, to.State, about) {
			continue
		}
		outputs := to.Output
		if to.Loop == nil {
			outputs = fmt.Appendf(nil, "[%s]", outputs)
		}
		var calls []struct{ Result string }
		require.NoError(t, json.Unmarshal(outputs, &calls), "%s: %s", about, outputs)
		var given []string
		for _, call := range calls {
			given = append(given, call.Result)
		}
		assert.Equal(t, handoff.given, strings.Join(given, " | "), about)
	}
}

func checkPrompts(t *testing.T, shop plait.MCPServer) {
	result, model := runShop(t, shop, `order(7)`, `share(1, 0)`, `clear_basket()`, `photo()`, `invoice()`, `orders()`, `untyped_products()`, `cities()`)
	assert.Empty(t, result.Warnings, "no schema is flawed")

	planner := model.Requests(plait.RolePlanner)[0].System
	for _, shown := range []string{"Amounts are in cents.", "The city, without its country", "date-time", `"express"`, `"gift"`, "Ship the basket."} {
		assert.Contains(t, planner, shown)
	}

	for _, raised := range result.Tasks[:2] {
		assert.Equal(t, plait.CodeToolError, raised.FailureCode, raised.ToolName)
	}
	assert.Equal(t, plait.TaskCompleted, result.Tasks[2].State, "a write that returns None has succeeded")
	messages := model.Requests(plait.RoleJoiner)[0].Messages
	joiner := messages[len(messages)-1].Content
	for _, seen := range []string{
		"there is no order 7", "image/png, 100 bytes", "The invoice is ready.", "shop://invoices/7] invoice.pdf",
		"9223372036854775807", "2026-03-01T09:30:00Z", `{"sku":"desk","cents":24900}]`, "São Paulo",
	} {
		assert.Equal(t, 1, strings.Count(joiner, seen), "%q in:\n%s", seen, joiner)
	}
	assert.NotContains(t, joiner, "iVBOR", "the image's bytes")
}

// runShop runs one model-written plan, which must be valid at the first try.
func runShop(t *testing.T, shop plait.MCPServer, steps ...string) (plait.Result, *testsuite.Model) {
	var plan strings.Builder
	for i, step := range steps {
		fmt.Fprintf(&plan, "%d. %s\n", i+1, step)
	}
	model := new(testsuite.Model).Planner(plan.String()).Joiner("Action: Finish(Done.)")
	agent := plait.Agent{Name: "clerk", Approval: plait.ApprovalAuto, MCPServers: map[string]plait.MCPServer{"shop": shop}}
	result, err := testsuite.Harness{Model: model, Agents: []plait.Agent{agent}}.Run(t.Context(), plait.Request{Agent: "clerk", Input: "Look around."})
	require.NoError(t, err)
	require.Equal(t, plait.StatusOK, result.Status, "%s: %+v", result.Message, result.Calls)
	require.Len(t, result.Tasks, len(steps))
	return result, model
}

// pythonShop says how to reach testdata/python/shop.py, which it starts for HTTP.
func pythonShop(t *testing.T, library, transport string) plait.MCPServer {
	python := pythonPath(t)
	script, err := filepath.Abs("testdata/python/shop.py")
	require.NoError(t, err)
	t.Setenv("FASTMCP_CHECK_FOR_UPDATES", "off")
	if transport == "stdio" {
		return plait.MCPServer{Command: python, Args: []string{script, library, transport}, Timeout: 2 * time.Minute}
	}
	server := in(t, "", python, script, library, transport)
	stdout, err := server.StdoutPipe()
	require.NoError(t, err)
	server.Stderr = t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The test's context kills it.
	address, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return plait.MCPServer{URL: strings.TrimSpace(address)}
}
