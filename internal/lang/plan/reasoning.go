package plan

import "strings"

type tagKind uint8

const (
	noTag tagKind = iota
	thinkOpen
	thinkClose
	endOfPlan
)

var tags = []struct {
	text string
	kind tagKind
}{
	{"<think>", thinkOpen}, {"</think>", thinkClose},
	{"<thinking>", thinkOpen}, {"</thinking>", thinkClose},
	{"<END_OF_PLAN>", endOfPlan},
}

// tagAt identifies the tag that starts s.
func tagAt(s string) (kind tagKind, size int) {
	if startsWithAny(s, "<") {
		for _, tag := range tags {
			if strings.HasPrefix(s, tag.text) {
				return tag.kind, len(tag.text)
			}
		}
	}
	return noTag, 0
}

// nextTag finds the first tag in s[from:], or else the end of s. A tag between
// quotes or backticks is being talked about, and does not count.
func nextTag(s string, from int) (start, end int, kind tagKind) {
	for {
		i := strings.IndexByte(s[from:], '<')
		if i < 0 {
			return len(s), len(s), noTag
		}
		start = from + i
		kind, size := tagAt(s[start:])
		end = start + size
		quoted := start > 0 && startsWithAny(s[end:], "`\"'") && s[start-1] == s[end]
		if kind != noTag && !quoted {
			return start, end, kind
		}
		from = start + 1
	}
}

// findTag is nextTag for one kind. It gives -1 when there is none.
func findTag(s string, want tagKind) (start, end int) {
	for kind := want; kind != noTag; {
		if start, end, kind = nextTag(s, end); kind == want {
			return start, end
		}
	}
	return -1, -1
}

// StripReasoning drops the reasoning that opens a reply: <think> blocks, or all
// that comes before a closing tag which nothing opened. It trims space.
func StripReasoning(reply string) string {
	if start, end := findTag(reply, thinkClose); start >= 0 {
		if opened, _ := findTag(reply[:start], thinkOpen); opened < 0 {
			reply = reply[end:]
		}
	}
	for {
		reply = skipSpace(reply)
		if kind, _ := tagAt(reply); kind != thinkOpen {
			return strings.TrimSpace(reply)
		}
		_, end := findTag(reply, thinkClose)
		if end < 0 {
			return ""
		}
		reply = reply[end:]
	}
}
