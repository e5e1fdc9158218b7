package openapi

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

func TestStyles(t *testing.T) {
	const list, fields = `["a","b c"]`, `{"x":1,"y":"&"}`
	for _, c := range []struct{ declared, value, want string }{
		{"in: query", `"a&b=c#d+e"`, "/t/?v=a%26b%3Dc%23d%2Be"},
		{"in: query", `9007199254740993`, "/t/?v=9007199254740993"},
		{"in: query", `false`, "/t/?v=false"},
		{"in: query", `""`, "/t/?v="},
		{"in: query", `null`, "/t/"},
		{"in: query", `[]`, "/t/"},
		{"in: query", list, "/t/?v=a&v=b%20c"},
		{"in: query", `{"x":[1,2],"y":null}`, "/t/?x=1&x=2"},
		{"in: query, explode: false", `["a,b","c"]`, "/t/?v=a%2Cb,c"},
		{"in: query, explode: false", fields, "/t/?v=x,1,y,%26"},
		{"in: query, style: pipeDelimited", list, "/t/?v=a%7Cb%20c"},
		{"in: query, style: spaceDelimited", `[1,2]`, "/t/?v=1%202"},
		{"in: query, style: deepObject", `{"x":{"gte":1},"y":["a"]}`, "/t/?v%5Bx%5D%5Bgte%5D=1&v%5By%5D%5B%5D=a"},
		{"in: query, content: {application/json: {}}", `{"x":"a"}`, "/t/?v=%7B%22x%22%3A%22a%22%7D"},
		{"in: path", `"../a?b#c%2F;é"`, "/t/..%2Fa%3Fb%23c%252F%3B%C3%A9"},
		{"in: path", `"{v}"`, "/t/%7Bv%7D"},
		{"in: path", list, "/t/a,b%20c"},
		{"in: path, explode: true", fields, "/t/x=1,y=%26"},
		{"in: path, style: label, explode: true", list, "/t/.a.b%20c"},
		{"in: path, style: matrix", list, "/t/;v=a,b%20c"},
		{"in: path, style: matrix, explode: true", list, "/t/;v=a;v=b%20c"},
		{"in: path, style: matrix, explode: true", fields, "/t/;x=1;y=%26"},
	} {
		path := "/t/"
		if strings.Contains(c.declared, "path") {
			path += "{v}"
		}
		a := offered(t, withPaths(fmt.Sprintf("  %s: {get: {operationId: op, parameters: [{name: v, %s}]}}", path, c.declared)))
		assert.Equal(t, "GET "+c.want, a.sent(t, "op", `{"v":`+c.value+`}`).line, c.declared)
	}
}

const orders = `
  /orders:
    delete:
      operationId: purge
      parameters:
        - {name: customer, in: query}
        - {name: filter, in: query, schema: {type: object}}
        - {name: deep, in: query, style: deepObject}
        - {name: ids, in: query, style: pipeDelimited}
        - {name: X-Note, in: header}
        - {name: theme, in: cookie}
  /notes: {delete: {operationId: wipe, parameters: [{name: customer, in: query, required: true, schema: {type: string, nullable: true}}]}}
  /orders/all: {delete: {operationId: dropAll}}
  /orders/{id}: {get: {operationId: get}, delete: {operationId: drop}}
  /orders/{id}/invoice: {delete: {operationId: dropInvoice}}
  /files/{a}{b}: {get: {operationId: file}}`

func TestAValueCannotLeaveItsPlace(t *testing.T) {
	a := serve(t, withPaths(orders), plait.OpenAPIService{BaseURL: "/v1/?key=k", ExcludeTools: []string{"drop?*"}}, nil)
	for _, c := range []struct{ tool, arguments, why string }{
		{"get", `{"id":""}`, "id is empty"},
		{"get", `{"id":null}`, "id is empty"},
		{"get", `{"id":[]}`, "id is empty"},
		{"drop", `{"id":"/"}`, "id is empty"},
		{"get", `{"id":"."}`, "lead out of /orders/{id}"},
		{"get", `{"id":".."}`, "lead out of"},
		{"file", `{"a":".","b":"."}`, "lead out of"},
		{"drop", `{"id":"7/../8"}`, "lead out of"},
		{"drop", `{"id":"7/invoice"}`, "another operation, /orders/*/invoice"},
		{"drop", `{"id":"7//invoice/"}`, "another operation"},
		{"drop", `{"id":"all"}`, "another operation, /orders/all"},
		{"purge", `{"filter":{"customer":"other"}}`, `would set "customer"`},
		{"purge", `{"filter":{"customer[]":"other"}}`, "not its own"},
		{"purge", `{"filter":{"key":"mine"}}`, `would set "key"`},
		{"purge", `{"deep":{"a][b":1}}`, "holds a bracket"},
		{"purge", `{"ids":["1|2"]}`, "read as two"},
		{"purge", `{"ids":[]}`, "no filter at all"},
		{"purge", `{"customer":""}`, "no filter at all"},
		{"purge", `{"customer":[""]}`, "no filter at all"},
		{"wipe", `{"customer":null}`, "customer is required"},
		{"purge", `{"filter":{"state":null}}`, "no filter at all"},
		{"purge", `{"X-Note":"a\r\nAuthorization: b"}`, "line break"},
		{"purge", `{"X-Note":["a,b"]}`, "read as two"},
		{"purge", `{"theme":"a; admin=1"}`, "a cookie cannot"},
	} {
		a.refuses(t, c.tool, c.arguments, c.why)
	}
	assert.Equal(t, "DELETE /v1/orders/group%2F7?key=k", a.sent(t, "drop", `{"id":"group/7"}`).line)
	got := a.sent(t, "purge", `{"X-Note":"née","theme":"dark","filter":{"state":"old"}}`)
	assert.Equal(t, "DELETE /v1/orders?key=k&state=old", got.line)
	assert.Equal(t, []string{"née", "theme=dark"}, []string{got.header.Get("X-Note"), got.header.Get("Cookie")})
}

func TestAnyTextArrivesWholeOrIsRefused(t *testing.T) {
	r := route{Method: "GET", Path: "/a/{p}/z", Parameters: []parameter{
		{Argument: "p", Name: "p", In: inPath, encoding: encoding{Style: "simple"}},
		{Argument: "q", Name: "q", In: inQuery, encoding: encoding{Style: "form", Explode: true}},
	}}
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune("a./\\?#%2F&=+;{}p \n\x00é@:"))).Draw(t, "value")
		request, err := r.request(t.Context(), plait.OpenAPIService{BaseURL: "http://shop.invalid"}, jsonx.Must(map[string]string{"p": value, "q": value}))
		if strings.Trim(value, `/\ `) == "" || value == "." || value == ".." {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		arrived, err := url.Parse(request.URL.String())
		require.NoError(t, err)
		assert.Equal(t, []any{"shop.invalid", "/a/" + value + "/z", 3}, []any{arrived.Host, arrived.Path, strings.Count(arrived.EscapedPath(), "/")})
		assert.Equal(t, url.Values{"q": {value}}, arrived.Query())
	})
}

func TestNoModelSetsWhatTheAgentOrPlaitDoes(t *testing.T) {
	var declared []string
	for _, header := range strings.Fields("x-tenant X_Tenant Authorization Host Idempotency-Key X-HTTP-Method-Override X-Forwarded-For Content-Length X-Trace") {
		declared = append(declared, "{in: header, required: true, name: "+header+"}")
	}
	a := serve(t, withPaths("  /t: {put: {operationId: op, parameters: [{in: query, name: key}, {in: cookie, name: sid}, "+strings.Join(declared, ", ")+"]}}"),
		plait.OpenAPIService{BaseURL: "?key=k", Headers: map[string]string{"X-Tenant": "ours", "Cookie": "sid=1", "Idempotency-Key": "fixed"}}, nil)
	assert.Equal(t, []string{"X-Trace"}, a.tools["op"].Params)

	got := a.sent(t, "op", `{"X-Trace":"t","x-tenant":"theirs","key":"theirs"}`)
	assert.Equal(t, "PUT /t?key=k", got.line)
	for name, want := range map[string]string{"X-Tenant": "ours", "Cookie": "sid=1", "Idempotency-Key": "key-1", "X-Trace": "t", "Content-Length": "0"} {
		assert.Equal(t, []string{want}, got.header.Values(name))
	}
}

func TestParametersThatShareAName(t *testing.T) {
	a := offered(t, withPaths(`
  /t/{id}/{part}:
    parameters: [{name: id, in: query, description: overridden}, {name: gone, in: path}]
    post:
      operationId: op
      parameters: [{name: id, in: header}, {name: id, in: query, required: true}, {name: body, in: query}, {name: "f[n]", in: query}]
      requestBody: {required: true, content: {application/json: {}}}`))
	assert.Equal(t, []string{"id", "part", "query_id", "body", "f[n]", "header_id", "query_body"}, a.tools["op"].Params)

	got := a.sent(t, "op", `{"id":"1","part":"p","query_id":"2","header_id":"3","query_body":"4","f[n]":"5","body":6}`)
	assert.Equal(t, []string{"POST /t/1/p?id=2&body=4&f%5Bn%5D=5", "3", "6"}, []string{got.line, got.header.Get("Id"), got.body})
}

func TestAMergePatchKeepsItsNulls(t *testing.T) {
	const schema = `{schema: {$ref: "#/x/Pet"}}`
	a := offered(t, withPaths(`
  /pet:
    patch: {operationId: merge, requestBody: {content: {application/merge-patch+json: `+schema+`}}}
    put: {operationId: put, requestBody: {content: {application/json: `+schema+`}}}
x:
  Pet: {allOf: [{properties: {nick: {type: string}, home: {properties: {zip: {type: string}}}, mother: {$ref: "#/x/Pet"}}}]}`))
	const given = `{"body":{"home":{"zip":null},"mother":{"nick":null},"nick":null}}`
	arguments, err := jsonx.Decode([]byte(given))
	require.NoError(t, err)
	assert.True(t, a.accepts(t, "merge", given))
	for name, want := range map[string]string{"merge": given, "put": `{"body":{"home":{},"mother":{}}}`} {
		assert.JSONEq(t, want, string(jsonx.Must(a.tools[name].Input().OmitNulls(arguments))), name)
	}
}

func TestBodies(t *testing.T) {
	a := offered(t, withPaths(`
  /json: {post: {operationId: json, requestBody: {content: {application/xml: {}, application/json: {}}}}}
  /patch: {patch: {operationId: patch, requestBody: {content: {application/json-patch+json: {}, application/merge-patch+json: {}}}}}
  /text: {put: {operationId: text, requestBody: {content: {text/plain: {}}}}}
  /form:
    get: {operationId: read, requestBody: {content: {application/x-www-form-urlencoded: {}}}}
    post:
      operationId: form
      requestBody:
        content:
          multipart/form-data: {}
          application/x-www-form-urlencoded:
            encoding: {items: {style: deepObject, explode: true}, meta: {style: deepObject}, flat: {explode: true}}`))
	for _, c := range []struct{ tool, body, media, want string }{
		{"json", `{"id":18446744073709551617,"price":0.10}`, "application/json", `{"id":18446744073709551617,"price":0.10}`},
		{"patch", `{"note":null}`, "application/merge-patch+json", `{"note":null}`},
		{"text", `"a\nb"`, "text/plain", "a\nb"},
		{"form", `{"a":"1&b=2","tags":["x","y"],"raw":{"k":1},"off":null}`, formMedia, "a=1%26b%3D2&tags=x&tags=y&raw=%7B%22k%22%3A1%7D&off="},
		{"form", `{"items":[{"price":5}],"meta":{}}`, formMedia, "items%5B0%5D%5Bprice%5D=5&meta="},
	} {
		got := a.sent(t, c.tool, `{"body":`+c.body+`}`)
		assert.Equal(t, []string{c.media, c.want}, []string{got.header.Get("Content-Type"), got.body})
	}
	none := a.sent(t, "json", `{}`)
	assert.Empty(t, none.body+none.header.Get("Content-Type"))
	assert.Empty(t, a.tools["read"].Params)
	a.refuses(t, "form", `{"body":{"customer":"c","flat":{"customer":"other"}}}`, `would set "customer"`)
	a.refuses(t, "form", `{"body":{"meta":{"a":"c"},"meta[owner]":"other"}}`, "would set a part of meta")
}
