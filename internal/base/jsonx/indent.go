package jsonx

import "strings"

// maxIndent is how many levels get lines of their own. Each costs every line
// two spaces, so without a bound the output grows as the square of the depth.
const maxIndent = 16

// Indent lays out valid JSON as json.Indent does with two spaces, but leaves
// what lies deeper than 16 levels on one line.
func Indent(data []byte) []byte {
	margin := "\n" + strings.Repeat("  ", maxIndent)
	out := make([]byte, 0, 2*len(data))
	depth, quoted, opened := 0, false, false
	newLine := func(level int) {
		if depth <= maxIndent {
			out = append(out, margin[:1+2*level]...)
		}
	}
	for i := 0; i < len(data); i++ {
		c := data[i]
		closes := !quoted && (c == '}' || c == ']')
		switch {
		case !quoted && c <= ' ':
			continue
		case closes && !opened:
			newLine(depth - 1)
		case !closes && opened:
			newLine(depth)
		}
		out, opened = append(out, c), false
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
			out = append(out, data[i])
		case quoted:
		case closes:
			depth--
		case c == '{' || c == '[':
			depth, opened = depth+1, true
		case c == ',':
			newLine(depth)
		case c == ':' && depth <= maxIndent:
			out = append(out, ' ')
		}
	}
	return out
}
