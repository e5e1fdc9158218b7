package mcptools

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

const firstPage = "no cursor"

// lister serves a reply's result or error member for each cursor.
func lister(t *testing.T, pages map[string]string) (*client, *webFake) {
	f := serveWeb(t, "json", func(w http.ResponseWriter, _ *http.Request, r *received) bool {
		if r.Method != methodListTools {
			return false
		}
		cursor := firstPage
		if r.Params.Cursor != nil {
			cursor = *r.Params.Cursor
		}
		sendJSON(w, http.StatusOK, r.reply(pages[cursor]))
		return true
	})
	return newClient(t, f.server), f
}

// page lists the names, which commas separate. Next is JSON.
func page(names, next string) string {
	return fmt.Sprintf(`"result":{"tools":[{"name":"%s"}],"nextCursor":%s}`, strings.ReplaceAll(names, ",", `"},{"name":"`), next)
}

func (c *client) names() string {
	c.t.Helper()
	listing, err := c.List(c.t.Context(), c.server)
	require.NoError(c.t, err)
	var names []string
	for _, tool := range listing.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, ",")
}

func TestListReadsEveryPage(t *testing.T) {
	const refusal = `"error":{"code":-32602,"message":"bad cursor"}`
	for name, test := range map[string]struct {
		pages map[string]string
		want  string
	}{
		"pages":                   {map[string]string{firstPage: page("a", `"2"`), "2": page("b,c", "null")}, "a,b,c"},
		"empty page between":      {map[string]string{firstPage: `"result":{"nextCursor":"2"}`, "2": page("b", "null")}, "b"},
		"empty cursor has more":   {map[string]string{firstPage: page("a", `""`), "": page("b", `"3"`), "3": page("c", "null")}, "a,b,c"},
		"empty cursor starts too": {map[string]string{firstPage: page("a", `"2"`), "2": page("b", `""`), "": page("a", `"2"`)}, "a,b"},
		"empty cursor is refused": {map[string]string{firstPage: page("a", `""`), "": refusal}, "a"},
		"cursor repeats":          {map[string]string{firstPage: page("a", `"1"`), "1": page("a", `"1"`)}, "a"},
		"original names":          {map[string]string{firstPage: page("a.b,a-b,a/b,a b,a_b,join", "null")}, "a.b,a-b,a/b,a b,a_b,join"},
		"nameless entries":        {map[string]string{firstPage: `"result":{"tools":[null,{},{"name":"a"}]}`}, "a"},
		"server without tools":    {map[string]string{firstPage: `"error":{"code":-32601,"message":"no"}`}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := lister(t, test.pages)
			assert.Equal(t, test.want, c.names())
		})
	}
}

func TestListNeverReturnsPartOfTheTools(t *testing.T) {
	for want, second := range map[string]string{
		"cannot list its tools: boom": `"error":{"code":-32603,"message":"boom"}`,
		"cannot list its tools: json": `"result":{"tools":"none"}`,
		"too long":                    page(strings.Repeat("x", 2000), "null"),
	} {
		c, _ := lister(t, map[string]string{firstPage: page("a", `"2"`), "2": second})
		c.limits.message = 1000
		_, err := c.List(t.Context(), c.server)
		assert.ErrorContains(t, err, want)
	}
}

func TestListAsksAfreshOverOneSession(t *testing.T) {
	c, f := lister(t, map[string]string{firstPage: `"result":{"tools":[],"ttlMs":60000}`})
	c.names()
	c.names()
	assert.Equal(t, 2, f.count(methodListTools))
	assert.Equal(t, 1, f.count(methodInitialize))
}

func TestListHasADeadline(t *testing.T) {
	f := serveWeb(t, "json", nil)
	c := newClient(t, f.server)
	c.must("echo", args{})
	f.frozen.Store(true)
	c.limits.setup = 20 * time.Millisecond
	_, err := c.List(t.Context(), c.server)
	assert.ErrorContains(t, err, "did not answer tools/list within 20ms")
}

func TestListFilters(t *testing.T) {
	c, _ := lister(t, map[string]string{firstPage: page("get,get_all,drop,[odd", "null")})
	for _, test := range []struct {
		include, exclude []string
		want             string
	}{
		{include: []string{"get", "[odd", "absent"}, want: "get,[odd"},
		{exclude: []string{"drop"}, want: "get,get_all,[odd"},
		{include: []string{"get*"}, exclude: []string{"*_all"}, want: "get"},
	} {
		c.server.Config.IncludeTools, c.server.Config.ExcludeTools = test.include, test.exclude
		assert.Equal(t, test.want, c.names())
	}
}

func TestListDescribesTools(t *testing.T) {
	elsewhere := serveWeb(t, "json", nil)
	object := json.RawMessage(`{"type":"object"}`)
	draft7 := `{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"n":{"maximum":9007199254740993},"a":{"$ref":"` + elsewhere.web.URL + `/s"}}}`
	for listed, want := range map[string]plait.ToolSpec{
		`"inputSchema": {"type": "object"}`:                          {InputSchema: object, Effect: plait.EffectWrite},
		`"inputSchema":null,"outputSchema":null,"annotations":null`:  {InputSchema: object, Effect: plait.EffectWrite},
		`"annotations":{"readOnlyHint":true,"destructiveHint":true}`: {InputSchema: object, Effect: plait.EffectRead},
		`"annotations":{"idempotentHint":true,"openWorldHint":true}`: {InputSchema: object, Effect: plait.EffectWrite, Network: true},
		`"annotations":{"readOnlyHint":"yes","openWorldHint":false}`: {InputSchema: object, Effect: plait.EffectWrite},
		`"description":"D","inputSchema":` + draft7 + `,"outputSchema":{"const":1.10}`: {
			Description: "D", InputSchema: json.RawMessage(draft7), OutputSchema: json.RawMessage(`{"const":1.10}`), Effect: plait.EffectWrite,
		},
	} {
		c, _ := lister(t, map[string]string{firstPage: `"result":{"tools":[{"name":"t",` + listed + `}]}`})
		got, err := c.List(t.Context(), c.server)
		require.NoError(t, err)
		want.Name = "t"
		require.Len(t, got.Tools, 1)
		assert.Equal(t, want, got.Tools[0].ToolSpec, listed)
	}
	assert.Zero(t, elsewhere.connections.Load(), "a $ref is never fetched")
}

func listingOf(t *testing.T, tools string, exclude ...string) Listing {
	t.Helper()
	c, _ := lister(t, map[string]string{firstPage: `"result":{"tools":[` + tools + `]}`})
	c.server.Config.ExcludeTools = exclude
	listing, err := c.List(t.Context(), c.server)
	require.NoError(t, err)
	return listing
}

func TestListTellsADeclarationFromSilence(t *testing.T) {
	for hints, want := range map[string]Tool{
		`{}`:                        {},
		`[]`:                        {},
		`{"openWorldHint":true}`:    {},
		`{"openWorldHint":"false"}`: {},
		`{"openWorldHint":false}`:   {NoNetwork: true},
		`{"readOnlyHint":false}`:    {DeclaredWrite: true},
		`{"destructiveHint":true}`:  {DeclaredWrite: true},
		`{"destructiveHint":false}`: {},
		`{"readOnlyHint":true,"destructiveHint":true}`: {},
	} {
		got := listingOf(t, `{"name":"t","annotations":`+hints+`}`).Tools[0]
		got.ToolSpec = plait.ToolSpec{}
		assert.Equal(t, want, got, hints)
	}
}

func TestListHandsOnInstructions(t *testing.T) {
	assert.Equal(t, "Echo first.", listingOf(t, "").Instructions)
}

func TestAToolThatCannotBeUsedCostsItselfAlone(t *testing.T) {
	const others = `{"name":"a","execution":{"taskSupport":"optional"}},%s,{"name":"z","execution":7}`
	for entry, want := range map[string]string{
		`{"name":"t","execution":{"taskSupport":"required"}}`: `tool "t" of MCP server "test" is not offered: it runs only as an MCP task`,
		`{"description":{"en":"D"},"name":"t"}`:               `tool "t" of MCP server "test" is not offered: its description cannot be a JSON object`,
		`{"name":"t","description":[]}`:                       `its description cannot be a JSON array`,
		`{"name":7}`:                                          `its name cannot be a JSON number`,
		`"t"`:                                                 `its entry cannot be a JSON string`,
		`{}`:                                                  `it has no name`,
		`null`:                                                `it has no name`,
	} {
		listing := listingOf(t, fmt.Sprintf(others, entry))
		assert.Len(t, listing.Tools, 2, entry)
		require.Len(t, listing.Warnings, 1, entry)
		assert.Contains(t, listing.Warnings[0], want)
		assert.Equal(t, strings.Contains(entry, "required"), len(listing.Withheld) == 1, entry)
	}
	assert.Empty(t, listingOf(t, `{"name":"t","description":1}`, "t").Warnings, "an excluded tool is not missed")
}
