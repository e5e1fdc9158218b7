package activities

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/lang/plan"
)

const spokenKey = "sk-Zq81Zq82Zq83"

// speakTo plays one attempt into a journal, and returns when each piece came. The piece numbered lost fails to arrive.
func speakTo(j *journal.Journal, secrets *secret.Redactor, attempt, lost int, play func(write func(string))) (times []time.Time) {
	s := &speaker{secrets: secrets, grown: make(chan struct{}, 1), send: func(piece journal.Piece) error {
		if times = append(times, time.Now()); len(times) == lost {
			return errors.New("the server is away")
		}
		j.Hear(1, attempt, piece)
		return nil
	}}
	ctx, hush := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- s.run(ctx) }()
	play(s.write)
	hush()
	<-ended
	return times
}

// anyReply may be invalid. Its reasoning says MUSING.
func anyReply(r *rand.Rand) string {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	var body strings.Builder
	for range 1 + r.IntN(25) {
		body.WriteString(pick("word ", "naïve 文字🙂 ", "(aside) ", ":) ", "1) ", "\n", "\r\n", `\n`, `\"`, `"`, `\\`, `\u00e9`, `\times `, "$5 ", "a < b ", "it's ",
			"plain ", "text ", "more ", "sk-", spokenKey, "\n<think>MUSING</think>\n"))
	}
	quote := pick("", "", `"`, "'", `"""`)
	return pick("", "Thought: MUSING\n", "Thought: not Action: Finish(MUSING) yet\n", "<think>\nAction: Finish(MUSING)</think>",
		"Hm.\nAction: Finish(MUSING)\n</think>\n", "<|channel|>analysis<|message|>\nAction: Finish(MUSING)<|channel|>final<|message|>") +
		pick("Action: Finish(", "Action: Finish(", "**Action:** finish(answer=", "Action: Replan(MUSING ") +
		quote + body.String() + quote + pick(")", ")", ")\nNote: that is all", ")<|im_end|>", "")
}

func TestDeltasAddUpToTheAnswerAndHoldNoSecretOrReasoning(t *testing.T) {
	secrets := new(secret.Redactor)
	secrets.Add(spokenKey)
	streamed := 0
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(300) {
			r := rand.New(rand.NewPCG(seed, 15))
			var j journal.Journal
			var verdict plan.Verdict
			var replies []string
			for attempt := 1; verdict.Text == "" || verdict.Replan; attempt++ {
				reply := anyReply(r)
				killed := r.IntN(4) == 0
				if killed {
					reply = reply[:r.IntN(len(reply))]
				}
				replies = append(replies, reply)
				speakTo(&j, secrets, attempt, r.IntN(40), func(write func(string)) {
					for rest := reply; rest != ""; time.Sleep(time.Duration(r.IntN(300)) * time.Millisecond) {
						n := min(1+r.IntN(9), len(rest))
						write(rest[:n])
						rest = rest[n:]
					}
				})
				if !killed {
					verdict, _ = plan.ParseVerdict(secrets.String(reply), false)
				}
			}
			page, said := j.Read(0), ""
			for _, event := range page.Events {
				if said += event.Text; event.Kind == journal.Unsaid {
					said = ""
				}
				require.NotContains(t, said, "MUS", "seed %d: %q", seed, replies)
				require.NotContains(t, said, "Z", "seed %d: %q", seed, replies)
			}
			rest, follows := page.Said.Rest(verdict.Text)
			if !follows {
				said = ""
			}
			require.Equal(t, verdict.Text, said+rest, "seed %d: %q", seed, replies)
			if said != "" {
				streamed++
			}
		}
	})
	require.Greater(t, streamed, 200, "most answers need no reset at the end")
}

func TestALongAnswerBeginsPromptlyAndCostsFewSignals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		times := speakTo(new(journal.Journal), new(secret.Redactor), 1, 0, func(write func(string)) {
			write("Action: Finish(")
			for range 6000 {
				write("word ")
				time.Sleep(20 * time.Millisecond)
			}
		})
		require.Len(t, times, maxPieces)
		require.Equal(t, linger, times[0].Sub(began))
		require.Equal(t, promptPieces*pieceGap, times[promptPieces].Sub(times[0]))
		require.Greater(t, times[maxPieces-1].Sub(began), 50*time.Second)
	})
}
