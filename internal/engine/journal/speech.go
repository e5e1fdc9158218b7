package journal

import (
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// Piece is part of an answer that a model is still writing.
type Piece struct {
	// Stream tags the pieces of one attempt, as one that timed out may still be sending.
	Stream string `json:"stream"`
	// From is where Text goes, in bytes. At 0 it replaces all that came before.
	From int    `json:"from,omitempty"`
	Text string `json:"text,omitempty"`
}

// speech is the answer so far. It lives no longer than the call that writes
// it, so the next history begins with none.
type speech struct {
	attempt      int
	stream, text string
}

// Hear takes a piece from a model's attempt, unless it is stale or one before it was lost.
func (j *Journal) Hear(round, attempt int, piece Piece) {
	switch s := &j.speech; {
	case attempt < s.attempt:
	case piece.From == 0:
		s.attempt, s.stream = attempt, piece.Stream
		j.Say(round, piece.Text)
	case piece.Stream == s.stream && piece.From == len(s.text):
		j.Say(round, s.text+piece.Text)
	}
}

// AnyAttempt has [Journal.Unsay] take back whatever was said.
const AnyAttempt = End

// Unsay takes back the words of an attempt that gave no answer, but not those of a later one.
func (j *Journal) Unsay(round, attempt int) {
	if attempt >= j.speech.attempt {
		j.Say(round, "")
		j.speech = speech{}
	}
}

// Say adds the events that make text the answer so far.
func (j *Journal) Say(round int, text string) {
	more, follows := strings.CutPrefix(text, j.speech.text)
	if !follows {
		j.Add(Event{Kind: Unsaid, Round: round})
	}
	if more != "" {
		j.Add(Event{Kind: Words, Round: round, Text: more})
	}
	j.speech.text = text
}

// Said lets a reader who came late tell what the words so far lack of the final answer.
type Said struct {
	Bytes  int    `json:"bytes"`
	SHA256 string `json:"sha256"`
}

func (s speech) said() Said {
	if s.text == "" {
		return Said{}
	}
	return Said{len(s.text), jsonx.SHA256(s.text)}
}

// Rest is what follows the words in answer. If it does not begin with them, that is all of it.
func (s Said) Rest(answer string) (rest string, follows bool) {
	if s.Bytes > len(answer) || (speech{text: answer[:s.Bytes]}).said() != s {
		return answer, false
	}
	return answer[s.Bytes:], true
}
