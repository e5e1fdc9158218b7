package provider

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// openAI is the chat completions API.
type openAI struct{}

type chatRequest struct {
	Model               string          `json:"model"`
	Messages            []plait.Message `json:"messages"`
	Stream              bool            `json:"stream,omitempty"`
	StreamOptions       streamOptions   `json:"stream_options,omitzero"`
	MaxTokens           int             `json:"max_tokens,omitempty"`
	MaxCompletionTokens int             `json:"max_completion_tokens,omitempty"`
	Temperature         *float64        `json:"temperature,omitempty"`
	Effort              string          `json:"reasoning_effort,omitempty"`
	Seed                *int            `json:"seed,omitempty"`
	Grammar             string          `json:"grammar,omitempty"`
	StructuredOutputs   struct {
		Grammar string `json:"grammar"`
	} `json:"structured_outputs,omitzero"`
	Template struct {
		Thinking *bool `json:"enable_thinking"`
	} `json:"chat_template_kwargs,omitzero"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

func (openAI) path() string { return "/chat/completions" }

func (openAI) authorize(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

func (openAI) encode(request plait.ModelRequest, grammar string, choose *choices) any {
	body := chatRequest{Model: request.Model, Messages: request.Messages, Stream: choose.use(streamOption)}
	body.StreamOptions.IncludeUsage = body.Stream && choose.use(option{name: "stream_options"})
	if request.System != "" {
		body.Messages = append([]plait.Message{{Role: "system", Content: request.System}}, request.Messages...)
	}
	if request.Temperature != nil && choose.use(temperatureOption(*request.Temperature)) {
		body.Temperature = request.Temperature
	}
	// The older name goes first: servers that lack the newer one ignore it in silence.
	switch {
	case request.MaxTokens <= 0:
	case choose.use(option{name: "max_tokens", evidence: unsupported}):
		body.MaxTokens = request.MaxTokens
	default:
		body.MaxCompletionTokens = request.MaxTokens
	}
	if request.Effort != "" && choose.use(option{name: "effort", value: request.Effort}) {
		body.Effort = request.Effort
	}
	if request.Seed != nil && choose.use(option{name: "seed"}) {
		body.Seed = request.Seed
	}
	if grammar != "" {
		body.constrain(request, grammar, choose)
	}
	return body
}

// constrain sets the fields of servers that run the model's template themselves.
// A grammar turns thinking off, unless the agent asks for effort.
func (body *chatRequest) constrain(request plait.ModelRequest, style string, choose *choices) {
	grammar, thinks := request.Grammar, request.Effort != "" && request.Effort != "none"
	if grammar == "" || style == GrammarNone || !choose.use(option{name: "grammar", value: jsonx.SHA256(grammar)}) {
		grammar = ""
	} else if thinks {
		grammar = allowThinking(grammar)
	}
	if style == GrammarVLLM {
		body.StructuredOutputs.Grammar = grammar
	} else {
		body.Grammar = grammar
	}
	if (grammar != "" || request.Effort != "") && choose.use(option{name: "chat_template_kwargs"}) {
		body.Template.Thinking = &thinks
	}
}

// chatChunk is a piece of a stream or a whole completion.
type chatChunk struct {
	ID      word            `json:"id"`
	Object  word            `json:"object"`
	Type    word            `json:"type"`
	Error   json.RawMessage `json:"error"`
	Choices []chatChoice    `json:"choices"`
	Usage   chatUsage       `json:"usage"`
	Groq    struct {
		Usage chatUsage `json:"usage"`
	} `json:"x_groq"`
}

type chatChoice struct {
	Delta        *chatMessage    `json:"delta"`
	Message      *chatMessage    `json:"message"`
	FinishReason word            `json:"finish_reason"`
	Error        json.RawMessage `json:"error"`
}

type chatMessage struct {
	Content          parts `json:"content"`
	ReasoningContent word  `json:"reasoning_content"`
	Reasoning        word  `json:"reasoning"`
	Refusal          word  `json:"refusal"`
}

type chatUsage struct {
	Prompt     count `json:"prompt_tokens"`
	Completion count `json:"completion_tokens"`
	Total      count `json:"total_tokens"`
}

func (openAI) decoder(into *reply) decodeFunc { return into.decodeChat }

func (r *reply) decodeChat(document []byte) *plait.ModelError {
	if string(document) == doneMarker {
		r.ended = true
		return nil
	}
	var chunk chatChunk
	if json.Unmarshal(document, &chunk) != nil {
		return garbled(document)
	}
	r.id = cmp.Or(r.id, string(chunk.ID))
	usage := cmp.Or(chunk.Usage, chunk.Groq.Usage)
	// Gemini counts reasoning in the total alone.
	r.countTokens(usage.Prompt, max(usage.Completion, usage.Total-usage.Prompt))
	switch {
	case holdsAnything(chunk.Error) || chunk.Object == "error" || chunk.Type == "error":
		return r.refuse(0, document)
	case chunk.Type == "message_start" || chunk.Type == "message":
		return wrongAPI(string(document))
	}
	r.recognized = r.recognized || chunk.Choices != nil || chunk.Object == "chat.completion"
	if len(chunk.Choices) == 0 {
		return nil
	}
	return r.decodeChoice(chunk.Choices[0], document)
}

func (r *reply) decodeChoice(choice chatChoice, document []byte) *plait.ModelError {
	if holdsAnything(choice.Error) {
		return r.refuse(0, choice.Error)
	}
	message := choice.Delta
	// Some servers end a stream by repeating the whole message.
	if choice.Message != nil && r.textBytes == 0 && (message == nil || len(message.Content) == 0) {
		message = choice.Message
	}
	if message != nil {
		r.say(string(cmp.Or(message.ReasoningContent, message.Reasoning)), true)
		r.sayParts(message.Content, false)
		if message.Refusal != "" {
			r.stop("refusal", document)
		}
	}
	r.stop(string(choice.FinishReason), document)
	return nil
}
