package provider

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/model/wire"
)

// NoModelHelp says what to set when nothing names a model.
const NoModelHelp = "no model is set. Export one of OPENAI_API_KEY, ANTHROPIC_API_KEY, OPENROUTER_API_KEY, " +
	"GEMINI_API_KEY or GROQ_API_KEY to use that provider's default model. With no key, start llama.cpp's llama-server " +
	"and export LLAMACPP_BASE_URL=" + llamaCppURL + ". Or name a model as provider/model " +
	"with --model, PLAIT_MODEL or `model:` in the agent file, such as ollama/qwen3. " +
	"Variables count where the worker runs, so restart `plait dev` if it is running. " +
	"`plait demo` needs no model"

const llamaCppURL, ollamaPort = "http://127.0.0.1:8080", "11434"

type builtin struct {
	name, api string
	// keys are the variables that may hold the key, the preferred one first.
	keys []string
	// baseURL holds unless urlVariable is set; resolve reads that variable the
	// way the provider's own tools do.
	baseURL, urlVariable string
	resolve              func(string) string
	// models are the default and then its stand-ins. No other file names a hosted model.
	models []string
}

// builtins are in the order in which they choose the default model.
var builtins = []builtin{
	{"openai", apiOpenAI, []string{"OPENAI_API_KEY"},
		"https://api.openai.com/v1", "OPENAI_BASE_URL", orPath("/v1"),
		[]string{"gpt-6-luna", "gpt-5.6-luna", "gpt-5.4-mini", "gpt-5-mini", "gpt-4.1-mini"}},
	{"anthropic", apiAnthropic, []string{"ANTHROPIC_API_KEY"},
		"https://api.anthropic.com/v1", "ANTHROPIC_BASE_URL", withV1,
		[]string{"claude-sonnet-5-5", "claude-sonnet-5", "claude-sonnet-4-6"}},
	{"openrouter", apiOpenAI, []string{"OPENROUTER_API_KEY"},
		"https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", orPath("/api/v1"),
		[]string{"openai/gpt-6-luna", "openai/gpt-5.6-luna", "openai/gpt-5.4-mini", "openai/gpt-5-mini", "openai/gpt-oss-120b"}},
	{"gemini", apiOpenAI, []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
		"https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_BASE_URL", orPath("/v1beta/openai"),
		[]string{"gemini-flash-latest", "gemini-flash-lite-latest", "gemini-pro-latest"}},
	{"groq", apiOpenAI, []string{"GROQ_API_KEY"},
		"https://api.groq.com/openai/v1", "GROQ_BASE_URL", orPath("/openai/v1"),
		[]string{"openai/gpt-oss-120b", "openai/gpt-oss-20b", "llama-3.3-70b-versatile"}},
	{"ollama", apiOpenAI, nil,
		"http://127.0.0.1:" + ollamaPort + "/v1", "OLLAMA_HOST", ollamaURL, nil},
	{"llamacpp", apiOpenAI, nil,
		llamaCppURL + "/v1", "LLAMACPP_BASE_URL", orPath("/v1"), []string{AnyModel}},
}

// ReportsCost reports whether a provider is known to say what each call cost.
func ReportsCost(name string) bool { return name == "openrouter" }

// Builtin describes a provider that needs no entry in an agent file.
// Its BaseURL holds whatever the environment does, which may be a password.
func Builtin(name string, getenv func(string) string) (plait.Provider, bool) {
	for _, b := range builtins {
		if b.name != name {
			continue
		}
		provider := plait.Provider{API: b.api, BaseURL: b.baseURL}
		if name == wire.GrammarLlamaCpp {
			provider.Grammar = wire.GrammarLlamaCpp
		}
		if len(b.keys) > 0 {
			provider.APIKeyEnv = cmp.Or(b.keyInUse(getenv), b.keys[0])
		}
		if value := strings.TrimSpace(getenv(b.urlVariable)); value != "" {
			provider.BaseURL = b.resolve(value)
		}
		return provider, true
	}
	return plait.Provider{}, false
}

// Names lists the built-in providers.
func Names() []string {
	var names []string
	for _, b := range builtins {
		names = append(names, b.name)
	}
	return names
}

// KeyVariables lists every variable that may hold a built-in provider's key.
func KeyVariables() []string {
	var variables []string
	for _, b := range builtins {
		variables = append(variables, b.keys...)
	}
	return variables
}

// DefaultModel is PLAIT_MODEL, else a model of the first provider whose key is
// set, or whose address is if it takes no key, else empty.
func DefaultModel(getenv func(string) string) string {
	if model := strings.TrimSpace(getenv("PLAIT_MODEL")); model != "" {
		return model
	}
	for _, b := range builtins {
		if b.models != nil && (b.keyInUse(getenv) != "" || b.keys == nil && strings.TrimSpace(getenv(b.urlVariable)) != "") {
			return b.name + "/" + b.models[0]
		}
	}
	return ""
}

// ExampleModel is a hosted model's name, for help texts.
func ExampleModel() string { return builtins[0].name + "/" + builtins[0].models[0] }

// StandIns lists the models that may serve in place of one that Plait chose, now or in an earlier release.
func StandIns(model string) []string {
	provider, name, _ := strings.Cut(model, "/")
	for _, b := range builtins {
		if b.name == provider && slices.Contains(b.models, name) {
			return b.models
		}
	}
	return nil
}

func (b builtin) keyInUse(getenv func(string) string) string {
	for _, variable := range b.keys {
		if strings.TrimSpace(getenv(variable)) != "" {
			return variable
		}
	}
	return ""
}

// orPath gives a bare host the provider's usual path.
func orPath(usual string) func(string) string {
	return func(value string) string {
		return editPath(value, func(path string) string { return cmp.Or(path, usual) })
	}
}

func withV1(value string) string {
	return editPath(value, func(path string) string { return strings.TrimSuffix(path, "/v1") + "/v1" })
}

// editPath leaves a malformed URL as it is, for the client to refuse.
func editPath(value string, edit func(string) string) string {
	address, err := url.Parse(value)
	if err != nil || address.Host == "" {
		return value
	}
	address.Path = edit(strings.TrimRight(address.Path, "/"))
	return address.String()
}

// ollamaURL reads OLLAMA_HOST, which is also the address that Ollama listens
// on: it may lack a scheme, a port or a host, or name every interface.
func ollamaURL(value string) string {
	if net.ParseIP(value) != nil {
		value = net.JoinHostPort(value, "")
	}
	usualPort := ""
	if !strings.Contains(value, "://") {
		value, usualPort = "http://"+value, ollamaPort
	}
	address, err := url.Parse(value)
	if err != nil {
		return value
	}
	host := address.Hostname()
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	address.Host = strings.TrimSuffix(net.JoinHostPort(host, cmp.Or(address.Port(), usualPort)), ":")
	return withV1(address.String())
}
