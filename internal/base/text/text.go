// Package text shortens, cleans and compares text for people to read.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Head is the longest prefix of at most limit bytes that splits no character.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	limit = max(limit, 0)
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// Clip shortens s to at most limit bytes, ending in an ellipsis if it was cut.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return Head(s, limit-len("…")) + "…"
}

// Line is s as one safe line of at most limit bytes.
func Line(s string, limit int) string {
	return Clip(Safe(strings.Join(strings.Fields(Clip(s, 4*limit)), " ")), limit)
}

// FromChange drops the start that two long lines share, so that clipping them to limit leaves their difference.
func FromChange(was, is string, limit int) (string, string) {
	same := 0
	for same < min(len(was), len(is)) && was[same] == is[same] {
		same++
	}
	if same < limit/2 {
		return was, is
	}
	cut := len(Head(was, same-limit/4))
	return "…" + was[cut:], "…" + is[cut:]
}

// Safe spells out the characters that a terminal would obey or that reorder
// text. Newlines and tabs stay.
func Safe(s string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Closest is the candidate that word is probably a misspelling of, or "".
func Closest(word string, candidates []string) string {
	best, least := "", max(1, len(word)/3)+1
	if len(word) > 200 {
		return ""
	}
	for _, candidate := range candidates {
		d := distance([]rune(strings.ToLower(word)), []rune(strings.ToLower(candidate)))
		if d < least || d == least && best != "" && candidate < best {
			best, least = candidate, d
		}
	}
	return best
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b []rune) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			if i == 0 || j == 0 {
				rows[i][j] = i + j
				continue
			}
			replace := rows[i-1][j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			rows[i][j] = min(replace, rows[i-1][j]+1, rows[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				rows[i][j] = min(rows[i][j], rows[i-2][j-2]+1)
			}
		}
	}
	return rows[len(a)][len(b)]
}
