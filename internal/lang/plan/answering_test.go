package plan

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAnswerOnlyGrowsWhileItIsWritten(t *testing.T) {
	for _, reply := range []string{
		"Action: Finish(It shipped (by air) on Monday.)",
		"Thought: I could say Action: Finish(maybe) here.\r\n**Action:** Finish(  Twö lines\r\nof 文字 🙂  )",
		"<think>\nAction: Finish(a draft)\n</think>\nAction: Finish(the real one)<|im_end|>",
		"Thought: hm\n[THINK]\nAction: Finish(a draft)\n[/THINK]\nAction: Finish(the real one)",
		"Okay, let me see.\nAction: Finish(a draft)\nNo.</think>\nAction: Finish(the real one)",
		"Action: Finish(<think>a draft</think>the real one)",
		"Action: Finish(One line.\n<thought>a draft</thought>\nAnother.)",
		`Action: Finish("a \"b\" \\ c\nd \u00e9 \ud83d\ude42 (e")`,
		`Action: Finish("2 \times 3, \frac{1}{2}")`,
		`Action: Finish(answer = 'it\'s here')` + "\nNote: that is all (really).",
		`Action: Finish("""say "hi" to them""")`,
		"Action: Finish(final_answer=42 of them)",
		"Action: Finish(answers vary) Hope that helps",
		"Action: Finish(Do this:\n1) wash\n2) dry and rest)",
		"Action: Finish(Glad to :) any time)",
		"Action: Finish(Sorry :( it is late)",
		"Action: Finish(if a < b, then [x] or <b>y</b>)",
	} {
		verdict, defect := ParseVerdict(reply, false)
		require.Nil(t, defect, reply)
		said := ""
		for end := range len(reply) + 1 {
			now := Answering(reply[:end], false)
			require.True(t, strings.HasPrefix(verdict.Text, now) && utf8.ValidString(now), "%q gives %q", reply[:end], now)
			said = max(said, now)
		}
		assert.Equal(t, verdict.Text, said, "all of it is said")
	}
}

func TestAnswering(t *testing.T) {
	for reply, want := range map[string]string{
		"Thought: Done.\nAction: Finish(It is ":         "It is",
		`Action: Finish("It is\nhere`:                   "It is\nhere",
		`Action: Finish(It costs \$5 or \$`:             "It costs $5 or",
		`Action: Finish("Hamlet" is a play`:             `"Hamlet" is a play`,
		"Action: Replan(more is needed":                 "",
		"Thought: a\n1. get(1)\nAction: Finish(a guess": "",
		"Let me think.\nAction: Finish(a draft":         "",
		"Action: Finish(so far</think> a":               "",
	} {
		assert.Equal(t, want, Answering(reply, true), reply)
	}
}
