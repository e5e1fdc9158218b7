package access

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const shopSecret, leadSecret = "shop-0123456789abcdef", "lead-0123456789abcdef"

func parse(file string) (*Tokens, error) {
	return ParseTokens([]byte(file), func(name string) string {
		return map[string]string{"SHOP": shopSecret, "SAME": shopSecret, "LEAD": leadSecret + "\r\n", "SHORT": "hunter2", "SPACED": "two words 0123456789"}[name]
	})
}

const twoTokens = `# who may call
- name: shop
  token_env: SHOP
  can: [run, read]
  agents: &ours [support]
- name: Zoë
  token_env: LEAD
  can:
    - approve
  agents: *ours
`

func TestATokenNamesItsHolder(t *testing.T) {
	for _, file := range []string{twoTokens, "\ufeff" + strings.ReplaceAll(twoTokens, "\n", "\r\n"), "---\n" + twoTokens + "...\n"} {
		tokens, err := parse(file)
		require.NoError(t, err)
		assert.Equal(t, []string{"SHOP", "LEAD"}, tokens.Variables())
		for secret, want := range map[string]Caller{
			shopSecret: {"shop", []Right{Run, Read}, []string{"support"}}, leadSecret: {"Zoë", []Right{Approve}, []string{"support"}},
			"": {}, "shop": {}, "SHOP": {}, shopSecret[:20]: {}, shopSecret + "0": {},
		} {
			caller, known := tokens.Identify(secret)
			assert.Equal(t, want, caller)
			assert.Equal(t, want.Name != "", known)
		}
	}
	caller, known := (*Tokens)(nil).Identify("")
	assert.True(t, known)
	assert.Equal(t, Anyone(), caller)
}

func TestAMistakeIsRefusedWithItsLine(t *testing.T) {
	const shop = "- name: shop\n  token_env: SHOP\n  can: [run]\n"
	for file, want := range map[string]string{
		"":                                    "line 1: the file is empty",
		"# nobody yet\n":                      "line 1: the file is empty",
		"```yaml\n" + shop:                    "it is not YAML: line 1: ",
		"[]":                                  "line 1: the file must be a list",
		"tokens:\n" + shop:                    "line 1: the file must be a list",
		"- shop":                              "line 1: a token is written",
		shop + "  agent: [a]":                 `line 4: unknown key "agent"`,
		shop + "  Agents: [a]":                `line 4: unknown key "Agents"`,
		shop + "  <<: {agents: [a]}":          `line 4: unknown key "<<"`,
		shop + "  token: " + leadSecret:       `line 4: unknown key "token"`,
		shop + "  agents:":                    "line 4: agents must list",
		shop + "  agents: []":                 "line 4: agents must list",
		shop + "  agents: a":                  "line 4: agents must list",
		shop + "  agents: [~]":                "line 4: agents must list",
		shop + "  agents: ['*']":              "line 4: agents must list",
		shop + "  agents: [a b]":              "line 4: agents must list",
		shop + "- agents: [a]":                "line 4: the token has no name",
		shop + "agents: [a]":                  "it is not YAML: line ",
		shop + "\tagents: [a]":                "it is not YAML: line ",
		shop + "  can: [approve]":             "line 4: can is given twice",
		shop + "---\n" + shop:                 "line 4: a second document",
		shop + shop:                           `line 4: the name "shop" is used twice`,
		"- {name: a, token_env: SHOP}":        "line 1: the token has no can",
		"- name: a\n    agents:[b]\n" + shop:  "line 1: the token has no token_env",
		"- {name: , token_env: SHOP, can: x}": "line 1: name must be",

		shop + "- {name: b, token_env: SAME, can: [read]}":           "line 4: b has the same token as shop",
		"- {name: a, token_env: SHOP, can: []}":                      "line 1: can must list",
		"- {name: a, token_env: SHOP, can: [run, write]}":            `it has "write"`,
		"- {name: a, token_env: UNSET, can: [run]}":                  "line 1: the variable that token_env names is not set",
		"- {name: a, token_env: SHORT, can: [run]}":                  "at least 16",
		"- {name: a, token_env: SPACED, can: [run]}":                 "no space",
		"- {name: a, token_env: $SHOP, can: [run]}":                  "with no $",
		"- {name: a, token_env: " + leadSecret + ", can: [run]}":     "must be the name of an environment variable",
		"- name: a\n    agents:[b]\n  token_env: SHOP\n  can: [run]": "line 1: name must be",
	} {
		tokens, err := parse(file)
		if assert.ErrorContains(t, err, want, file) {
			assert.NotContains(t, err.Error(), "0123456789")
			assert.Nil(t, tokens)
		}
	}
}
