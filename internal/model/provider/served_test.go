package provider

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	gone = answer{status: 404, body: `{"error":{"code":"model_not_found"}}`}
	fine = answer{body: data(`{"model":"qwen.gguf"}`) + script(apiOpenAI).whole("a")}
)

func (s *server) modelsAsked(t *testing.T) (names []string) {
	for _, request := range s.seen() {
		names = append(names, string(fieldsOf(t, request)["model"]))
	}
	return names
}

func TestADefaultThatIsNotServedGivesWay(t *testing.T) {
	server := serve(t, gone, gone, fine)
	server.models = `{"data":[{"id":"d"},{"id":"models/c"},{"id":"b"},{"id":"m"}]}`
	model := New(Config{BaseURL: server.URL + "/v1", StandIns: []string{"m", "a", "b", "c", "d"}})
	for range 2 {
		result := call(t, model, question)
		require.Nil(t, result.Failure)
		assert.Equal(t, "c", result.Reply.Model)
	}
	assert.Equal(t, []string{`"m"`, `"b"`, `"c"`, `"c"`}, server.modelsAsked(t))
	assert.Equal(t, 1, server.listings)
}

func TestADefaultThatIsServedCostsOneRequest(t *testing.T) {
	server := serve(t, fine)
	assert.Empty(t, call(t, New(Config{BaseURL: server.URL, StandIns: []string{"m", "a"}}), question).Reply.Model)
	assert.Equal(t, []int{1, 0}, []int{len(server.seen()), server.listings})
}

func TestALocalServerAnswersWithTheModelThatItHas(t *testing.T) {
	request := question
	request.Model = AnyModel
	for want, server := range map[string]*server{
		"qwen.gguf": serve(t, fine),
		"first":     serve(t, answer{status: 400, body: `{"error":{"message":"model 'default' not found"}}`}, fine),
	} {
		server.models = `{"data":[{"id":"first"},{"id":"second"}]}`
		assert.Equal(t, want, call(t, New(Config{BaseURL: server.URL, StandIns: StandIns("llamacpp/default")}), request).Reply.Model)
	}
}

func TestTheUsersModelIsNeverReplaced(t *testing.T) {
	request := question
	request.Model = "big-2"
	for _, refusal := range []answer{
		gone, {status: 410},
		{status: 400, body: `{"error":{"code":"model_decommissioned"}}`},
		{status: 400, body: `{"error":{"message":"big-2 is not a valid model ID"}}`},
		{status: 404, body: `{"type":"error","error":{"type":"not_found_error"}}`},
	} {
		server := serve(t, refusal)
		server.models = `{"data":[{"id":"a"},{"id":"b"},{"id":"c"},{"id":"some prose"},{"id":"` + testKey + `"},{"id":"d"},{"id":"e"},{"id":"big-model"}]}`
		result := call(t, server.model(apiOpenAI), request)
		require.NotNil(t, result.Failure)
		assert.Regexp(t, "such as big-model, b, a, c, d$", result.Failure.SafeMessage)
		assert.Len(t, server.seen(), 1)
	}
}
