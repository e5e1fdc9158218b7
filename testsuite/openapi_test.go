package testsuite_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

const shopKey = "shop-key-0123456789"

const shopDocument = `
openapi: 3.1.0
paths:
  /orders:
    get:
      operationId: listOrders
      description: Try it with ` + shopKey + `.
      parameters: [{name: customer, in: query}, {name: $top, in: query, schema: {type: integer}}, {name: X-Trace, in: header}]
    post:
      operationId: placeOrder
      requestBody: {content: {application/json: {schema: {properties: {customer: {type: string}, item: {type: string}}}}}}
      responses: {201: {content: {application/json: {schema: {properties: {id: {type: integer}}}}}}}
  /orders/{id}: {delete: {operationId: cancelOrder}}
`

// shop is a REST API, and a harness whose agent "a" calls it.
type shop struct {
	testsuite.Harness
	mu       sync.Mutex
	requests []string
}

func newShop(t *testing.T, settings string) *shop {
	s := new(shop)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, strings.TrimSpace(fmt.Sprintf("%s %s %s%s", r.Method, r.RequestURI, r.Header.Get("X-Trace"), body)))
		if w.Header().Set("Content-Type", "application/json"); strings.Contains(string(body), "piano") {
			w.WriteHeader(http.StatusConflict)
		}
		if r.Header.Get("X-Trace") == "garble" { // wherever the message is cut, the cut is in a key
			fmt.Fprint(w, strings.Repeat(r.Header.Get("X-Key"), 5000))
		}
		fmt.Fprintf(w, `{"id": 9007199254740993, "key": %q, "auth": %q}`, r.Header.Get("X-Key"), r.Header.Get("Authorization"))
	}))
	t.Cleanup(server.Close)
	s.AgentDir = project(t, map[string]string{
		"a":    `openapi: {shop: {spec: shop.yaml, base_url: "http://ada:${SHOP_PASSWORD}@${SHOP_HOST}", headers: {X-Key: "${SHOP_KEY}"}}}` + "\n" + settings,
		"boss": "agents: [a]\nbuiltin: [ask_user]",
	})
	s.Env = []string{"SHOP_KEY=" + shopKey, "SHOP_PASSWORD=open-sesame", "SHOP_HOST=" + server.Listener.Addr().String()}
	require.NoError(t, os.WriteFile(filepath.Join(s.AgentDir, "shop.yaml"), []byte(shopDocument), 0o600))
	return s
}

func TestAnAPIsSecretsStayOutOfARun(t *testing.T) {
	s, model := newShop(t, ""), script(`1. listOrders("$top"=5, "X-Trace"="t")`)
	s.Model = model
	result := succeed(t, s.Harness, plait.Request{Agent: "a", Input: "q"})
	assert.Equal(t, []string{"GET /orders?%24top=5 t"}, s.requests)
	assert.JSONEq(t, `{"id": 9007199254740993, "key": "[redacted]", "auth": "Basic [redacted]"}`, string(result.Tasks[0].Output))
	prompts := fmt.Sprint(model.Requests(plait.RolePlanner, plait.RoleJoiner))
	assert.Contains(t, prompts, "Try it with [redacted].")
	assert.NotContains(t, prompts, base64.StdEncoding.EncodeToString([]byte("ada:open-sesame")))
}

func TestNoPartOfASecretIsLeftInAnAPIsError(t *testing.T) {
	s := newShop(t, "")
	s.Model = script(`1. listOrders("X-Trace"="garble")`)
	message := succeed(t, s.Harness, plait.Request{Agent: "a", Input: "q"}).Tasks[0].Message
	assert.Contains(t, message, "claims to be: [redacted]")
	assert.NotContains(t, message, "shop-")
}

func TestAnAPIsWritesAreBoundAndUndone(t *testing.T) {
	s := newShop(t, `
approval: auto
context: {who: {type: string}}
controls: {atomic: true, fail_fast: true}
tools:
  listOrders: {bind: {customer: who}}
  placeOrder: {bind: {body.customer: who}, undo: "cancelOrder($result.id)"}`)
	var request plait.Request
	require.NoError(t, json.Unmarshal([]byte(`{"agent": "a", "context": {"who": "ada"}}`), &request))
	request.Plan = "1. listOrders()\n2. placeOrder({item: \"lamp\"})\n3. placeOrder({item: \"piano\"})\n4. finish($3)"
	result := run(t, s.Harness, request)
	require.Equal(t, plait.CodeTaskFailed, result.FailureCode, result.Message)
	assert.Equal(t, []string{
		"GET /orders?customer=ada", `POST /orders {"customer":"ada","item":"lamp"}`, `POST /orders {"customer":"ada","item":"piano"}`, "DELETE /orders/9007199254740993",
	}, s.requests)
}

func TestAnAPIUnderReadOnlyAndOffline(t *testing.T) {
	request := plait.Request{Agent: "a", Plan: "1. listOrders()\n2. finish($1)", Controls: plait.Controls{ReadOnly: new(true)}}
	assert.Contains(t, run(t, newShop(t, "").Harness, request).Message, "these tools write or use the network: cancelOrder, placeOrder;")

	reads := newShop(t, `tools: {"*Order": {enabled: false}}`)
	assert.Contains(t, fmt.Sprint(succeed(t, reads.Harness, request).Warnings), "may send data out: listOrders")
	request.Controls = plait.Controls{Offline: new(true)}
	assert.Equal(t, plait.CodeToolPolicyDenied, run(t, reads.Harness, request).FailureCode)
}

func TestARunAndItsSubAgentsKeepTheOperationsThatTheyWereAdmittedWith(t *testing.T) {
	s := newShop(t, "approval: ask")
	s.Model = new(testsuite.Model).Planner(`1. ask_user("now?")`+"\n"+`2. a($1)`, "1. cancelOrder(7)").Joiner(finish, finish)
	s.OnAsk = func(plait.Ask) plait.Decision {
		assert.NoError(t, os.RemoveAll(filepath.Join(s.AgentDir, "shop.yaml")))
		return plait.Decision{Proceed: true, Answer: "yes"}
	}
	succeed(t, s.Harness, plait.Request{Agent: "boss", Input: "q", Interactive: true})
	assert.Equal(t, []string{"DELETE /orders/7"}, s.requests)
}

func TestFakesStandInForAnAPI(t *testing.T) {
	s, fake := newShop(t, "approval: auto"), testsuite.NewTool("cancelOrder", plait.EffectWrite, "id")
	s.Fakes = []plait.Tool{fake}
	succeed(t, s.Harness, plait.Request{Agent: "a", Plan: "1. cancelOrder(7)\n2. finish($1)"})
	assert.Len(t, fake.Calls(), 1)
	assert.Empty(t, s.requests)
}

func TestThePinOfAnAgentInCodeCoversItsDocument(t *testing.T) {
	s := newShop(t, "")
	s.Agents = []plait.Agent{{Name: "coded", OpenAPI: map[string]plait.OpenAPIService{"shop": {Spec: "shop.yaml", BaseURL: "http://${SHOP_HOST}"}}}}
	request := plait.Request{Agent: "coded", Plan: "1. listOrders()\n2. finish($1)"}
	request.Pins.SpecDigest = succeed(t, s.Harness, request).SpecDigest
	succeed(t, s.Harness, request)
	require.NoError(t, os.WriteFile(filepath.Join(s.AgentDir, "shop.yaml"), []byte(shopDocument+"# edited"), 0o600))
	assert.Equal(t, plait.CodeSpecChanged, run(t, s.Harness, request).FailureCode)
}
