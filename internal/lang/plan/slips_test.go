package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/plan"
)

func TestAModelsBackslashIsNoControlCharacter(t *testing.T) {
	for written, want := range map[string]string{
		`"grep '\bcat\b'"`:        `"grep '\\bcat\\b'"`,
		`"\frac{1}{2} \times\n3"`: `"\\frac{1}{2} \\times\n3"`,
		`"\\\begin"`:              `"\\\\begin"`,
		`"\\bcat"`:                `"\\bcat"`,
		`r"\bcat"`:                `"\\bcat"`,
		`"a\tb\nright\d+"`:        `"a\tb\nright\\d+"`,
		`"\text := 1\neq = 2"`:    `"\text := 1\neq = 2"`,
		`"\text{ kg}"`:            `"\\text{ kg}"`,
		`"\u0008"`:                `"\b"`,
	} {
		assert.Equal(t, want, sent(t, "echo("+written+")", results()), written)
	}

	const unclear = `1. send("\frac{\rho}{2}")`
	_, defect := plan.Parse(unclear, env())
	require.NotNil(t, defect)
	assert.Contains(t, defect.Message, "unclear which backslashes")

	fixed := env()
	fixed.Fixed = true
	assert.JSONEq(t, `{"text": "\frac{\rho}{2}"}`, string(mustParse(t, unclear, fixed).Steps[0].Arguments))
}

func TestWhatAModelMeantAsAReferenceIsNotSentAsText(t *testing.T) {
	fixed := env()
	fixed.Fixed = true
	for call, want := range map[string]string{
		`send("Hi ${customer.name}") for $c in $1`: `has the variable "$customer"`,
		`send("Hi ${order.name}")`:                 `has the variable "$order"`,
		`finish("It is ${sum($1)}")`:               `no function "sum"`,
		`send("It is ${max(${1.a})}")`:             `no function "max"`,

		`send("cp ${c} ${HOME} \${file} ${f%.txt}") for $c in $1`: "",
		`send("Hi ${user.name}, ${sum(prices)}")`:                 "",
	} {
		text := numbered(`search($order) for $order in ["a"]`, call)
		_, defect := plan.Parse(text, env())
		if assert.Equal(t, want != "", defect != nil, call) && defect != nil {
			assert.Contains(t, defect.Message, want)
		}
		mustParse(t, text, fixed)
	}
}
