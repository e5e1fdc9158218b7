package grammar_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// gbnf is a grammar read as strictly as llama.cpp reads one, to match and to make up text.
type gbnf map[string]*term

type term struct {
	rule, text  string
	class       *regexp.Regexp
	choices     [][]*term
	repeated    *term
	least, most int
}

var gbnfToken = regexp.MustCompile(`^ *("(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)+\]|[a-z0-9-]+|\{\d+(?:,\d+)?\}|[()|?*])`)

func read(t *testing.T, text string) gbnf {
	g, used := gbnf{}, []string{"root"}
	for line := range strings.Lines(text) {
		name, body, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ::= ")
		require.Nil(t, g[name], name)
		open := []*term{{choices: [][]*term{nil}}}
		for body != "" {
			match := gbnfToken.FindStringSubmatch(body[:min(len(body), 200)])
			require.NotNil(t, match, body)
			body = body[len(match[0]):]
			top, token, next := open[len(open)-1], match[1], &term{}
			sequence := &top.choices[len(top.choices)-1]
			switch token[0] {
			case '|':
				top.choices = append(top.choices, nil)
				continue
			case ')':
				open = open[:len(open)-1]
				continue
			case '(':
				next.choices = [][]*term{nil}
				open = append(open, next)
			case '"':
				var err error
				next.text, err = strconv.Unquote(token)
				require.NoError(t, err)
			case '[':
				next.class = regexp.MustCompile(token)
			case '?', '*', '{':
				bounds := strings.Split(strings.Trim(strings.NewReplacer("?", "0,1", "*", "0,999").Replace(token), "{}"), ",")
				next.least, _ = strconv.Atoi(bounds[0])
				next.most, _ = strconv.Atoi(bounds[len(bounds)-1])
				next.repeated, *sequence = (*sequence)[len(*sequence)-1], (*sequence)[:len(*sequence)-1]
			default:
				next.rule, used = token, append(used, token)
			}
			*sequence = append(*sequence, next)
		}
		require.Len(t, open, 1, line)
		g[name] = open[0]
	}
	for _, name := range used {
		require.NotNil(t, g[name], name)
	}
	return g
}

func (g gbnf) matches(text string) bool {
	return slices.Contains(g.rests(g["root"], []string{text}), "")
}

// rests gives what may be left of the texts once n has matched their start.
func (g gbnf) rests(n *term, texts []string) (rests []string) {
	switch {
	case len(texts) == 0:
	case n.rule != "":
		return g.rests(g[n.rule], texts)
	case n.repeated != nil:
		for count := 0; count <= n.most && len(texts) > 0; count, texts = count+1, g.rests(n.repeated, texts) {
			if count >= n.least {
				rests = append(rests, texts...)
			}
		}
	case n.choices != nil:
		for _, sequence := range n.choices {
			left := texts
			for _, next := range sequence {
				left = g.rests(next, left)
			}
			rests = append(rests, left...)
		}
	default:
		for _, text := range texts {
			_, size := utf8.DecodeRuneInString(text)
			if rest, ok := strings.CutPrefix(text, n.text); ok && n.class == nil {
				rests = append(rests, rest)
			} else if n.class != nil && n.class.MatchString(text[:size]) {
				rests = append(rests, text[size:])
			}
		}
	}
	slices.Sort(rests)
	return slices.Compact(rests)
}

// sample makes up a match, taking first choices when it is deep so that it ends.
func (g gbnf) sample(n *term, random *rand.Rand, depth int) (text string) {
	pick := func(options int) int {
		if depth > 40 {
			return 0
		}
		return random.IntN(options)
	}
	switch {
	case n.rule != "":
		return g.sample(g[n.rule], random, depth+1)
	case n.repeated != nil:
		for range n.least + pick(min(n.most-n.least, 2)+1) {
			text += g.sample(n.repeated, random, depth+1)
		}
	case n.choices != nil:
		for _, next := range n.choices[pick(len(n.choices))] {
			text += g.sample(next, random, depth+1)
		}
	case n.class != nil:
		for !n.class.MatchString(text) {
			text = string([]rune(`abnE012 é_-+#'"`)[random.IntN(15)])
		}
	}
	return text + n.text
}
