package provider

import (
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
)

// withoutBlankTurns fills in an empty reply that is being quoted back for
// repair, since servers refuse an empty turn.
func withoutBlankTurns(messages []plait.Message) []plait.Message {
	filled := slices.Clone(messages)
	for i, message := range filled {
		if message.Role == "assistant" && strings.TrimSpace(message.Content) == "" {
			filled[i].Content = "(empty)"
		}
	}
	return filled
}

// withoutSystem opens the first turn with the system prompt.
func withoutSystem(request plait.ModelRequest) plait.ModelRequest {
	first, rest := plait.Message{Role: "user", Content: request.System}, request.Messages
	if len(rest) > 0 && rest[0].Role == first.Role {
		first.Content, rest = first.Content+"\n\n"+rest[0].Content, rest[1:]
	}
	request.System, request.Messages = "", append([]plait.Message{first}, rest...)
	return request
}

// forOllama leaves it no turn to drop. A prompt that outgrows the context would
// lose its oldest turn, the user's request, with nothing in the count to show it.
// It also sets a temperature, since none is taken for 1.0.
func forOllama(request plait.ModelRequest) plait.ModelRequest {
	const tag = "your_earlier_reply"
	if request.Temperature == nil {
		request.Temperature = new(0.6)
	}
	if len(request.Messages) < 2 {
		return request
	}
	turns := make([]string, len(request.Messages))
	for i, message := range request.Messages {
		turns[i] = strings.ReplaceAll(message.Content, tag+">", tag+"&gt;")
		if message.Role == "assistant" {
			turns[i] = "<" + tag + ">\n" + turns[i] + "\n</" + tag + ">"
		}
	}
	request.Messages, request.Prefix = []plait.Message{{Role: "user", Content: strings.Join(turns, "\n\n")}}, 0
	return request
}

// checkPromptSize notices a server that cuts a long prompt and answers anyway.
// Ollama is known to, so its answer is refused. Another server may only count
// in its own way, and gets a warning, once for each model.
func (c *client) checkPromptSize(request plait.ModelRequest, tokens *plait.Tokens) *plait.ModelError {
	const charactersPerToken, smallestContext = 4, 2048
	if tokens == nil || tokens.Input == 0 {
		return nil
	}
	characters, least := utf8.RuneCountInString(request.System), leastTokens(request.System)
	for _, message := range request.Messages {
		characters, least = characters+utf8.RuneCountInString(message.Content), least+leastTokens(message.Content)
	}
	counted, estimate := tokens.Input, characters/charactersPerToken
	short := counted < least*9/10
	if c.config.Ollama && short && counted >= smallestContext/2 { // a lower count leaves out what was cached
		return failf(plait.ReasonPermanent, plait.KindProviderError, "",
			"Ollama read only %d tokens of the prompt, which is larger than its context size; raise OLLAMA_CONTEXT_LENGTH where it runs", counted)
	}
	brimful := counted < estimate && bits.OnesCount(uint(counted)) == 1 // the size of a context
	if estimate < smallestContext || !short && !brimful && counted > estimate/2 {
		return nil
	}
	if _, warned := c.warned.LoadOrStore(request.Model, true); !warned {
		c.log.Warn("the server counted fewer prompt tokens than were sent and may have cut the prompt; raise its context size",
			zap.String("model", request.Model), zap.String("run", request.RequestID), zap.String("step", request.Step),
			zap.Int("prompt_tokens", counted), zap.Int("estimated_tokens", estimate))
	}
	return nil
}

// leastTokens counts the words, numbers and runs of symbols. Tokenizers split
// text there first, except that a symbol may join the word after it.
func leastTokens(text string) (n int) {
	const space, letter, digit, symbol = 0, 1, 2, 3
	was := space
	for _, r := range text {
		is := symbol
		switch {
		case unicode.IsSpace(r):
			is = space
		case unicode.IsLetter(r) || unicode.IsMark(r):
			is = letter
		case unicode.IsDigit(r):
			is = digit
		}
		if is != was && is != space && (was != symbol || is != letter) {
			n++
		}
		was = is
	}
	return n
}
