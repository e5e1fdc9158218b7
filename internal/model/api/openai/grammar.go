package openai

import (
	"regexp"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/model/wire"
)

// constraints are the fields of servers that run the model's template themselves.
type constraints struct {
	Grammar           string `json:"grammar,omitempty"`
	StructuredOutputs struct {
		Grammar string `json:"grammar"`
	} `json:"structured_outputs,omitzero"`
	Template struct {
		Thinking *bool `json:"enable_thinking"`
	} `json:"chat_template_kwargs,omitzero"`
}

// constrain turns thinking off under a grammar, unless the agent asks for effort.
func constrain(request wire.Request) (c constraints) {
	grammar, thinks := request.Grammar, request.Effort != "" && request.Effort != wire.NoEffort
	if grammar == "" || request.GrammarStyle == wire.GrammarNone || !request.Use(wire.Option{Name: "grammar", Value: jsonx.SHA256(grammar)}) {
		grammar = ""
	} else if thinks {
		grammar = allowThinking(grammar)
	}
	if request.GrammarStyle == wire.GrammarVLLM {
		c.StructuredOutputs.Grammar = grammar
	} else {
		c.Grammar = grammar
	}
	if (grammar != "" || request.Effort != "") && request.Use(wire.Option{Name: "chat_template_kwargs"}) {
		c.Template.Thinking = &thinks
	}
	return c
}

var rootRule = regexp.MustCompile(`(?m)^root[ \t]*::=`)

const thinkingRules = `root ::= thinking-block? after-thinking
thinking-block ::= "<think>" ([^<] | "<" [^/] | "</" [^t] | "</t" [^h])* "</think>" [ \t\n]{0,4}
`

// allowThinking lets a reply open with a thinking block, which a grammar binds too.
func allowThinking(grammar string) string {
	return thinkingRules + rootRule.ReplaceAllLiteralString(grammar, "after-thinking ::=")
}
