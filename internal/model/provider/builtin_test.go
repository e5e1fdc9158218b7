package provider

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func TestBuiltin(t *testing.T) {
	for _, c := range []struct {
		name string
		env  env
		want plait.Provider
	}{
		{"anthropic", nil, plait.Provider{API: "anthropic", BaseURL: "https://api.anthropic.com/v1", APIKeyEnv: "ANTHROPIC_API_KEY"}},
		{"ollama", nil, plait.Provider{API: "openai", BaseURL: "http://127.0.0.1:11434/v1"}},
		{"llamacpp", nil, plait.Provider{API: "openai", BaseURL: "http://127.0.0.1:8080/v1", Grammar: "llamacpp"}},
		{"none", nil, plait.Provider{}},
	} {
		got, ok := Builtin(c.name, c.env.get)
		assert.Equal(t, c.want, got)
		assert.Equal(t, c.name != "none", ok)
	}
	assert.Equal(t, []string{"openai", "anthropic", "openrouter", "gemini", "groq", "ollama", "llamacpp"}, Names())
	assert.Subset(t, KeyVariables(), []string{"OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY", "GROQ_API_KEY"})
}

func TestGeminiKeyVariable(t *testing.T) {
	for _, c := range []struct {
		env  env
		want string
	}{
		{nil, "GEMINI_API_KEY"},
		{env{"GOOGLE_API_KEY": "k"}, "GOOGLE_API_KEY"},
		{env{"GOOGLE_API_KEY": "k", "GEMINI_API_KEY": "k"}, "GEMINI_API_KEY"},
	} {
		got, _ := Builtin("gemini", c.env.get)
		assert.Equal(t, c.want, got.APIKeyEnv)
	}
}

func TestBaseURLVariables(t *testing.T) {
	for _, c := range []struct{ name, variable, value, want string }{
		{"openai", "OPENAI_BASE_URL", " http://h.test:1/v1/ ", "http://h.test:1/v1"},
		{"openai", "OPENAI_BASE_URL", "http://h.test:1", "http://h.test:1/v1"},
		{"openai", "OPENAI_BASE_URL", "https://h.test/api/v4?v=1", "https://h.test/api/v4?v=1"},
		{"openai", "OPENAI_BASE_URL", "h.test:1", "h.test:1"},
		{"anthropic", "ANTHROPIC_BASE_URL", "https://h.test/anthropic/", "https://h.test/anthropic/v1"},
		{"anthropic", "ANTHROPIC_BASE_URL", "https://h.test/v1", "https://h.test/v1"},
		{"groq", "GROQ_BASE_URL", "https://h.test", "https://h.test/openai/v1"},
		{"ollama", "OLLAMA_HOST", "h.test", "http://h.test:11434/v1"},
		{"ollama", "OLLAMA_HOST", "h.test:1", "http://h.test:1/v1"},
		{"ollama", "OLLAMA_HOST", ":1", "http://127.0.0.1:1/v1"},
		{"ollama", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1"},
		{"ollama", "OLLAMA_HOST", "::1", "http://[::1]:11434/v1"},
		{"ollama", "OLLAMA_HOST", "[::]:1", "http://127.0.0.1:1/v1"},
		{"ollama", "OLLAMA_HOST", "https://h.test/o/", "https://h.test/o/v1"},
	} {
		got, _ := Builtin(c.name, env{c.variable: c.value}.get)
		assert.Equal(t, c.want, got.BaseURL, c.value)
	}
}

func TestDefaultModel(t *testing.T) {
	for want, e := range map[string]env{
		"":                           {"OPENAI_API_KEY": " ", "OLLAMA_HOST": "h.test"},
		"local/x":                    {"PLAIT_MODEL": "local/x", "OPENAI_API_KEY": "k"},
		"llamacpp/default":           {"LLAMACPP_BASE_URL": "http://h.test"},
		ExampleModel():               {"OPENAI_API_KEY": "k", "GROQ_API_KEY": "k", "LLAMACPP_BASE_URL": "http://h.test"},
		"gemini/gemini-flash-latest": {"GOOGLE_API_KEY": "k"},
	} {
		assert.Equal(t, want, DefaultModel(e.get))
	}
	for _, b := range builtins {
		if len(b.keys) > 0 {
			assert.Contains(t, NoModelHelp, b.keys[0])
			assert.Regexp(t, "^"+b.name+"/.", DefaultModel(env{b.keys[0]: "k"}.get))
		}
	}
}

func TestTheDocsNameTodaysDefaults(t *testing.T) {
	table, err := os.ReadFile("../../../docs/reference/providers.md")
	require.NoError(t, err)
	for _, b := range builtins {
		if b.models != nil {
			assert.Regexp(t, "(?m)^\\| `"+b.name+"` .*\\| `"+b.models[0]+"`", string(table))
		}
	}
	pages, _ := filepath.Glob("../../../docs/*.md")
	for _, page := range append(pages, "../../../README.md") {
		words, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, name := range regexp.MustCompile(`\bopenai/[\w.-]*\w`).FindAllString(string(words), -1) {
			assert.Equal(t, ExampleModel(), name, page)
		}
	}
}
