package demo

import (
	"context"
	"strings"
	"time"

	"github.com/plait-run/plait"
)

// model streams the script word by word. It keeps no state, so a retry or a
// second worker gets the same replies.
type model struct {
	pace   time.Duration
	script func(step, prompt string) (string, error)
}

func (m model) Generate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
	var prompt strings.Builder
	for _, message := range request.Messages {
		prompt.WriteString(message.Content + "\n")
	}
	reply, err := m.script(request.Step, prompt.String())
	if err != nil {
		return plait.ModelReply{}, &plait.ModelError{Reason: plait.ReasonPermanent, Message: err.Error()}
	}
	tokens := &plait.Tokens{Input: estimate(request.System + prompt.String())}
	for line := range strings.Lines(reply) {
		for _, word := range strings.SplitAfter(line, " ") {
			if err := pause(ctx, m.pace); err != nil {
				return plait.ModelReply{Tokens: tokens}, err
			}
			emit(plait.Delta{Text: word})
		}
		tokens.Output += estimate(line)
	}
	return plait.ModelReply{Tokens: tokens}, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// estimate counts a token for every four bytes.
func estimate(text string) int { return (len(text) + 3) / 4 }
