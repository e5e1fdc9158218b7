package spec

import (
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

func checkMessages(messages []plait.Message) error {
	size := 0
	for i, m := range messages {
		if m.Role != "user" && m.Role != "assistant" && m.Role != "system" {
			return invalid(`messages[%d].role must be "user", "assistant" or "system", not %q`, i, text.Clip(m.Role, 100))
		}
		size += len(m.Content)
	}
	if size > plait.MaxTextBytes {
		return invalid(`"messages" hold %d bytes and the limit is 1 MiB: leave out the oldest`, size)
	}
	return nil
}

// Turns pairs each of the assistant's messages with the one before it. Any other is a turn with no answer.
func Turns(messages []plait.Message) (turns []plait.Turn) {
	for _, m := range messages {
		switch last := len(turns) - 1; {
		case strings.TrimSpace(m.Content) == "":
		case m.Role != "assistant":
			turns = append(turns, plait.Turn{Question: m.Content})
		case last >= 0 && turns[last].Answer == "":
			turns[last].Answer = m.Content
		default:
			turns = append(turns, plait.Turn{Answer: m.Content})
		}
	}
	return turns
}
