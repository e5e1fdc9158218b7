package access

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/base/text"
)

// Tokens is a tokens file. A nil *Tokens is a server that has none.
type Tokens struct{ all []token }

type token struct {
	caller   Caller
	variable string
	digest   [sha256.Size]byte
}

// Identify finds the holder of a token. Where there are no tokens, that is [Anyone].
func (t *Tokens) Identify(secret string) (caller Caller, known bool) {
	if t == nil {
		return Anyone(), true
	}
	digest := sha256.Sum256([]byte(secret))
	for _, token := range t.all {
		if subtle.ConstantTimeCompare(digest[:], token.digest[:]) == 1 {
			caller, known = token.caller, true
		}
	}
	return caller, known
}

// Variables names the environment variables that hold the tokens.
func (t *Tokens) Variables() (names []string) {
	for _, token := range t.all {
		names = append(names, token.variable)
	}
	return names
}

const example = "- {name: shop, token_env: SHOP_TOKEN, can: [run, read]}"

// ParseTokens reads a tokens file. It refuses whatever it does not fully
// understand, as a key that was passed over could be a limit.
func ParseTokens(data []byte, getenv func(string) string) (*Tokens, error) {
	var document, more yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("line 1: the file is empty; list tokens such as: " + example)
	}
	if err == nil {
		if err = decoder.Decode(&more); err == nil {
			return nil, mistake(&more, "a second document begins; keep all the tokens in one list")
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it is not YAML: %s", onFirstLine.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "line 1: $0"))
	}
	list := document.Content[0]
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, mistake(list, "the file must be a list of tokens, such as: %s", example)
	}
	tokens := &Tokens{}
	for _, entry := range list.Content {
		next, err := parseToken(entry, getenv)
		if err != nil {
			return nil, err
		}
		for _, earlier := range tokens.all {
			if earlier.caller.Name == next.caller.Name {
				return nil, mistake(entry, "the name %q is used twice; give each token its own", next.caller.Name)
			} else if earlier.digest == next.digest {
				return nil, mistake(entry, "%s has the same token as %s; give each its own", next.caller.Name, earlier.caller.Name)
			}
		}
		tokens.all = append(tokens.all, next)
	}
	return tokens, nil
}

// onFirstLine matches the parser's syntax errors that have no line, which is how it reports the first.
var onFirstLine = regexp.MustCompile(`^(found|did not find|mapping values) `)

func mistake(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", at.Line, fmt.Sprintf(format, args...))
}

var keys = []string{"name", "token_env", "can", "agents"}

func parseToken(entry *yaml.Node, getenv func(string) string) (t token, err error) {
	if entry.Kind != yaml.MappingNode {
		return t, mistake(entry, "a token is written like this: %s", example)
	}
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(entry.Content, 2) {
		key, value := pair[0], pair[1]
		switch {
		case !slices.Contains(keys, key.Value):
			return t, mistake(key, "unknown key %q; the keys are %s", text.Clip(key.Value, 12), strings.Join(keys, ", "))
		case values[key.Value] != nil:
			return t, mistake(key, "%s is given twice; is the dash of a new token missing?", key.Value)
		case value.Alias != nil:
			value = value.Alias
		}
		values[key.Value] = value
	}
	for _, key := range keys[:3] {
		if values[key] == nil {
			return t, mistake(entry, "the token has no %s; write it like this: %s", key, example)
		}
	}
	name := values["name"]
	// YAML folds a line such as "agents:[a]" into the name above it, if it is indented too far.
	if !isText(name) || len(name.Value) > 200 || strings.Contains(name.Value, ":") || strings.ContainsFunc(name.Value, unicode.IsControl) {
		return t, mistake(name, "name must be 1 to 200 bytes of printable text, with no colon")
	}
	t.caller.Name, t.variable = name.Value, values["token_env"].Value
	if t.digest, err = digestOf(values["token_env"], getenv); err != nil {
		return t, err
	}
	if t.caller.Can, err = words(values["can"], "can must list some of run, read and approve, such as [run, read]",
		func(right Right) bool { return slices.Contains(rights, right) }); err != nil || values["agents"] == nil {
		return t, err
	}
	t.caller.Agents, err = words(values["agents"], "agents must list agents' names, such as [support], or be left out for every agent",
		func(agent string) bool { return agentfile.ValidName(agent) == nil })
	return t, err
}

func isText(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() != "!!null" && strings.TrimSpace(node.Value) != ""
}

// words reads a list that is not empty.
func words[Word ~string](list *yaml.Node, rule string, valid func(Word) bool) (all []Word, err error) {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, mistake(list, "%s", rule)
	}
	for _, item := range list.Content {
		if !isText(item) || !valid(Word(item.Value)) {
			return nil, mistake(item, "%s; it has %q", rule, text.Clip(item.Value, 70))
		}
		all = append(all, Word(item.Value))
	}
	return all, nil
}

const leastTokenBytes = 16

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// digestOf never quotes token_env in an error, as the token itself may have been put there.
func digestOf(variable *yaml.Node, getenv func(string) string) (digest [sha256.Size]byte, err error) {
	if !isText(variable) || !variableName.MatchString(variable.Value) {
		return digest, mistake(variable, "token_env must be the name of an environment variable, such as SHOP_TOKEN, with no $")
	}
	switch secret := strings.TrimSpace(getenv(variable.Value)); {
	case secret == "":
		return digest, mistake(variable, "the variable that token_env names is not set; set it to the output of `openssl rand -hex 24`")
	case len(secret) < leastTokenBytes || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }):
		return digest, mistake(variable, "the variable that token_env names must hold at least %d ASCII characters and no space; use `openssl rand -hex 24`", leastTokenBytes)
	default:
		return sha256.Sum256([]byte(secret)), nil
	}
}
