package score

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

var (
	superscripts = regexp.MustCompile(`[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+`)
	fractions    = regexp.MustCompile(`[¼½¾⅐-⅞]`)
	lookalikes   = strings.NewReplacer("−", "-", "–", "-", "’", "'", "⁄", "/", "\u200b", "", "\u00ad", "", "\ufe0f", "", "™", "", "®", "")
)

// normal gives each character one form. NFKC alone would turn 10² into 102, and 1½ into 11/2.
func normal(s string) string {
	s = fractions.ReplaceAllString(superscripts.ReplaceAllString(s, "^$0"), " $0")
	return strings.TrimSpace(lookalikes.Replace(norm.NFKC.String(lookalikes.Replace(s))))
}

// unspaced scripts have no gaps between words, so each character counts as one.
const unspaced = `\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}`

var (
	// A word is a number with its sign and marks, a run of letters, or a symbol that means something.
	word = regexp.MustCompile(`(?:\B-)?(?:\B\.)?\d+(?:[.,]\d+)*|[` + unspaced + `]\pM*|` +
		`[^\PL` + unspaced + `](?:[^\PL` + unspaced + `]|[\pM\d])*[+#]*|[\p{Sc}\p{So}+<>=≤≥≠]`)
	article  = regexp.MustCompile(`(^|[^\pL\pM\d'-])(?:the|an|a)\s+([\pL\d"'*_“$])`)
	initials = regexp.MustCompile(`\b(?:[a-z]\.)+[a-z]\b`)
)

// words folds case and drops punctuation. An article counts as one only before
// another word, so "A" and "vitamin A" keep theirs.
func words(s string, articles bool) []string {
	s = norm.NFKC.String(cases.Fold().String(s))
	s = initials.ReplaceAllStringFunc(s, func(s string) string { return strings.ReplaceAll(s, ".", "") })
	if !articles {
		s = article.ReplaceAllString(s, "$1$2")
	}
	found := word.FindAllString(s, -1)
	for i, w := range found {
		if grouped.MatchString(strings.TrimPrefix(w, "-")) {
			found[i] = strings.ReplaceAll(w, ",", "")
		} else if strings.Count(w, ",") > 1 {
			found[i] = strings.ReplaceAll(w, ",", " ")
		}
	}
	return strings.Fields(strings.Join(found, " "))
}

// joined ignores where words part, as in e-mail and email, except between digits.
func joined(words []string) string {
	var out strings.Builder
	for i, w := range words {
		if i > 0 && unicode.IsDigit(rune(words[i-1][len(words[i-1])-1])) && unicode.IsDigit(rune(w[0])) {
			out.WriteByte(' ')
		}
		out.WriteString(w)
	}
	return out.String()
}

func sameWords(answer, want string) bool {
	key := joined(words(want, false))
	if key == "" { // nothing but punctuation
		return answer == want
	}
	return joined(words(answer, false)) == key || slices.Equal(words(answer, true), words(want, true))
}

func hasWords(answer, want string) bool {
	if hasRun(words(answer, false), words(want, false)) {
		return true
	}
	// "vitamin A" is in "vitamin A is", but the choice "A" is not in "a guess".
	all := words(want, true)
	return len(all) > 1 && hasRun(words(answer, true), all)
}

func hasRun(all, run []string) bool {
	return len(run) > 0 && strings.Contains(" "+strings.Join(all, " ")+" ", " "+strings.Join(run, " ")+" ")
}
