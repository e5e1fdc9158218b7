package plan

import (
	"regexp"
	"strings"

	"github.com/plait-run/plait"
)

type tagKind uint8

const (
	noTag tagKind = iota
	thinkOpen
	thinkClose
	endOfPlan
)

const thinking = `(?i:(?:\w+:)?(?:think|thinking|thoughts?|reasoning|scratchpad|inner_monologue))`

// tagPattern has a group for each tagKind, with the spellings of every family
// of models that is known to leak them. What starts an answer closes reasoning.
var tagPattern = regexp.MustCompile(`^(?:` +
	`(<` + thinking + `(?: \w+="[^"\n]*")*>|\[THINK\]|◁think▷|<\|(?i:think|begin_of_thought|start_thinking)\|>|<\|channel>(?:thought)?|` +
	`(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary))|` +
	`(</` + thinking + `>|\[/THINK\]|◁/think▷|<\|(?i:/think|end_of_thought|end_thinking|begin_of_solution|start_response)\|>|<channel\|>|` +
	`(?:<\|start\|>assistant)?<\|channel\|>final(?: ?<\|constrain\|> ?\w+)?(?:<\|message\|>)?|assistantfinal)|` +
	`(<END_OF_PLAN>|<\|(?i:return|end|im_end|eot_id|end_of_solution|end_response)\|>))`)

// tagStarts is the first bytes of the tags.
const tagStarts = "<[a\xe2"

// tagAt identifies the tag that starts s.
func tagAt(s string) (kind tagKind, size int) {
	if !startsWithAny(s, tagStarts) || s[0] == 'a' && !strings.HasPrefix(s, "assistant") {
		return noTag, 0
	}
	const longest = 200
	match := tagPattern.FindStringSubmatchIndex(s[:min(len(s), longest)])
	for kind = thinkOpen; match != nil; kind++ {
		if match[2*kind] >= 0 {
			return kind, match[1]
		}
	}
	return noTag, 0
}

// nextTag finds the first tag in s[from:], or else the end of s. A tag between
// quotes or backticks is being talked about, and does not count.
func nextTag(s string, from int) (start, end int, kind tagKind) {
	for start = from; start < len(s); start++ {
		kind, size := tagAt(s[start:])
		end = start + size
		if kind != noTag && (start == 0 || !startsWithAny(s[end:], "`\"'") || s[start-1] != s[end]) {
			return start, end, kind
		}
	}
	return len(s), len(s), noTag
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

// afterThought is what follows the block of reasoning that starts s. The block
// may hold whole blocks of its own.
func afterThought(s string) (rest string, closed bool) {
	depth := 0
	for at := 0; at < len(s) && depth >= 0; {
		_, end, kind := nextTag(s, at)
		switch at = end; kind {
		case thinkOpen:
			depth++
		case thinkClose:
			rest, closed = s[end:], true
			if depth--; depth == 0 {
				return rest, true
			}
		}
	}
	return rest, closed
}

// stripReasoning drops the reasoning that opens a reply: whole blocks, or all
// that comes before a closing tag which nothing opened. It trims space, and a
// tag that ends the reply.
func stripReasoning(reply string) string {
	if start, end := findTag(reply, thinkClose); start >= 0 {
		if opened, _ := findTag(reply[:start], thinkOpen); opened < 0 {
			reply = reply[end:]
		}
	}
	for {
		reply = strings.TrimSpace(reply)
		switch kind, size := tagAt(reply); kind {
		case thinkOpen:
			reply, _ = afterThought(reply)
		case thinkClose:
			reply = reply[size:]
		default:
			last := max(strings.LastIndex(reply, "<|"), 0)
			if kind, size := tagAt(reply[last:]); kind == endOfPlan && last+size == len(reply) {
				return strings.TrimSpace(reply[:last])
			}
			return reply
		}
	}
}

// withoutThoughts also drops the blocks that start a later line, outside code
// fences. In text that opens with markup they are more likely its elements.
func withoutThoughts(text string) string {
	var kept strings.Builder
	for fenced := false; text != ""; {
		if kind, _ := tagAt(text); kind == thinkOpen && !fenced && !strings.HasPrefix(kept.String(), "<") {
			rest, closed := afterThought(text)
			if !closed {
				break
			}
			text = strings.TrimLeft(rest, " \r\n")
			continue
		}
		line := text[:strings.IndexByte(text, '\n')+1]
		if line == "" {
			break
		}
		fenced = fenced != strings.HasPrefix(line, "```")
		kept.WriteString(line)
		text = text[len(line):]
	}
	return strings.TrimSpace(kept.String() + text)
}

// ParseText reads a reply that is plain text, without its reasoning.
func ParseText(reply string) (string, *Defect) {
	text := withoutThoughts(stripReasoning(reply))
	if nativeLine.MatchString(text) {
		return "", newDefect(plait.CodeOutputInvalid, text, flawf(nowhere, strayCall, "the reply calls a tool, and there are none here; answer in words"))
	}
	if text == "" && strings.TrimSpace(reply) != "" {
		return "", newDefect(plait.CodeOutputInvalid, reply, flawf(nowhere, openReasoning, "the reply is only reasoning; close it, and then give the answer"))
	}
	return text, nil
}
