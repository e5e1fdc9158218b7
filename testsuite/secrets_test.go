package testsuite_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

const salt = "pepper-and-salt"

// keeper is an agent whose read gives a secret, and whose send is a write.
func keeper(model *testsuite.Model) (testsuite.Harness, *testsuite.Tool) {
	send := testsuite.NewTool("send", plait.EffectWrite, "text").Returns("sent")
	return testsuite.Harness{
		Model: model, Env: []string{"SALT=" + salt},
		Tools: []plait.Tool{
			send, testsuite.NewTool("read", plait.EffectRead).Returns("salt = " + salt),
			testsuite.NewTool("quote", plait.EffectRead).Returns("Dear [redacted],"),
			testsuite.NewTool("break", plait.EffectRead).Returns(errors.New("bad " + salt)),
		},
		Agents: []plait.Agent{
			{
				Name: "default", Secrets: map[string]bool{"SALT": true}, Approval: plait.ApprovalAuto, Agents: []string{"plain"},
				GoTools: []string{"*"}, Builtin: []string{"llm", "ask_user", "read_file", "write_file", "edit_file"},
			},
			{Name: "plain", GoTools: []string{"read"}},
			{Name: "boss", GoTools: []string{"read"}, Agents: []string{"default"}},
		},
	}, send
}

func requireRefused(t *testing.T, task plait.Task) {
	t.Helper()
	require.Equal(t, plait.CodeInvalidArguments, task.FailureCode, task.Message)
	require.Contains(t, task.Message, "in place of a secret")
}

func TestNoKindOfToolIsSentTheMark(t *testing.T) {
	for _, call := range []string{`send($1)`, `send("${1}; debug")`, `write_file("a", $1)`, `llm($1)`, `ask_user($1)`, `plain($1)`} {
		for _, approval := range []plait.Approval{plait.ApprovalAuto, plait.ApprovalAsk} {
			h, send := keeper(script("1. read()", "2. "+call))
			h.OnAsk = func(plait.Ask) plait.Decision {
				t.Errorf("%s asked a person", call)
				return plait.Decision{}
			}
			result := succeed(t, h, plait.Request{Input: "go", Approval: approval, Interactive: true})
			requireRefused(t, result.Tasks[1])
			assert.Empty(t, send.Calls())
			assert.Equal(t, 2, result.Usage.ModelCalls, call)
		}
	}
}

func TestAMarkThatAModelCopiesIsNotSent(t *testing.T) {
	for _, source := range []string{"read()", "break()"} {
		model := new(testsuite.Model).Planner("1. "+source, `2. send("salt = [redacted]")`).Joiner("Action: Replan(send it)", finish)
		h, send := keeper(model)
		requireRefused(t, succeed(t, h, question).Tasks[1])
		assert.Empty(t, send.Calls())
	}
}

func TestAMarkFromAnEarlierTurnIsNotSent(t *testing.T) {
	h, send := keeper(new(testsuite.Model).Planner("1. read()", `1. send("[redacted]")`).Joiner("Action: Finish(It is [redacted])", finish))
	h.Dir, h.StateDir = t.TempDir(), t.TempDir()
	succeed(t, h, plait.Request{Input: "read it", Session: "s"})
	requireRefused(t, succeed(t, h, plait.Request{Input: "send that", Session: "s"}).Tasks[0])
	assert.Empty(t, send.Calls())
}

func TestASecretInARequestIsSentWholeOrNotAtAll(t *testing.T) {
	h, send := keeper(script(`1. send("` + salt + `")`))
	requireRefused(t, succeed(t, h, plait.Request{Input: salt}).Tasks[0])
	assert.Empty(t, send.Calls())

	for _, plan := range []string{"1. send($input)", `1. send("` + salt + `")`} {
		h, send = keeper(script())
		succeed(t, h, plait.Request{Input: salt, Plan: plan})
		assert.JSONEq(t, `{"text":"`+salt+`"}`, string(send.Calls()[0].Arguments))
	}
}

func TestSomebodysOwnMarkIsSent(t *testing.T) {
	h, send := keeper(script("1. quote()", `2. send("${1} from [redacted]")`))
	succeed(t, h, question)
	require.Len(t, send.Calls(), 1)
	assert.JSONEq(t, `{"text":"Dear [redacted], from [redacted]"}`, string(send.Calls()[0].Arguments))
}

func TestAFileThatHoldsASecretCanBeEdited(t *testing.T) {
	h, _ := keeper(script(`1. read_file("a.ini")`, `2. edit_file("a.ini", "off", "on") after $1`))
	h.Dir = t.TempDir()
	file := filepath.Join(h.Dir, "a.ini")
	require.NoError(t, os.WriteFile(file, []byte("salt = "+salt+"\ndebug = off\n"), 0o600))
	h.OnAsk = func(ask plait.Ask) plait.Decision {
		assert.Contains(t, ask.Diff, "salt = [redacted]")
		return plait.Decision{Proceed: true}
	}
	succeed(t, h, plait.Request{Input: "go", Approval: plait.ApprovalAsk, Interactive: true})
	written, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "salt = "+salt+"\ndebug = on\n", string(written))
}

func TestARunHidesTheSecretsOfItsOwnAgentsOnly(t *testing.T) {
	for agent, want := range map[string]string{"plain": "salt = " + salt, "boss": "salt = [redacted]"} {
		h, _ := keeper(script("1. read()"))
		var got string
		require.NoError(t, json.Unmarshal(succeed(t, h, plait.Request{Agent: agent, Input: "go"}).Tasks[0].Output, &got))
		assert.Equal(t, want, got, agent)
	}

	model := new(testsuite.Model).Planner(`1. plain("go")`, "1. read()").Joiner(finish, finish)
	h, _ := keeper(model)
	succeed(t, h, question)
	prompts, err := json.Marshal(model.Requests())
	require.NoError(t, err)
	assert.Contains(t, string(prompts), "salt = [redacted]", "a sub-agent hides its parent's")
	assert.NotContains(t, string(prompts), salt)
}

func TestASecretSpeltWithEscapesStaysOutOfTheAnswer(t *testing.T) {
	spelt := fmt.Sprintf(`\u%04x%s`, salt[0], salt[1:])
	h, _ := keeper(new(testsuite.Model).Planner("1. read()").Joiner(`Action: Finish("It is ` + spelt + `")`))
	assert.Equal(t, "It is [redacted]", succeed(t, h, question).FinalAnswer)
}
