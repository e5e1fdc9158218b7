package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/lang/plan"
)

// turn reads a reply of a conversation, whole and byte by byte. It gives what came of
// it, and how many steps streamed.
func turn(t *testing.T, text string, e plan.Env, role plait.Role, last bool) (got string, streamed int) {
	e.Answers = true
	for _, chunks := range [][]string{{text}, strings.Split(text, "")} {
		s, before := plan.NewStream(e), got
		streamed = 0
		for _, chunk := range chunks {
			streamed += len(s.Write(chunk).Steps)
		}
		switch reply, defect := s.Reply(role, last); {
		case defect != nil:
			got = "repair " + defect.Issues[0].ReasonCode
		case reply.Plan != nil:
			got = "run " + strings.TrimSpace(strings.ReplaceAll(reply.Plan.Text+reply.Plan.EndText, "\n", " "))
		case reply.Verdict.Replan:
			got = "replan " + reply.Verdict.Text
		default:
			got = "answer " + reply.Verdict.Text
		}
		assert.Contains(t, []string{"", got}, before, text)
	}
	return got, streamed
}

func afterOneStep() plan.Env {
	e := env(1)
	e.AllowFinish = false
	return e
}

func TestWhatAnAnswerHoldsNeverRuns(t *testing.T) {
	for _, answer := range []string{
		"Do this:\n3. search(\"a\")\n4. send(\"b\")\n5. join()\n",
		"a) first\n3. search(\"a\")\n",
		"Close it with </think>\n3. search(\"a\")\n",
		`{"name": "send", "arguments": {"text": "b"}}`,
		"\nsend(\"b\")\nfor $item in $1\n",
	} {
		for _, lead := range []string{
			"Action: ", "Thought: So.\n**Action:** ", "Thought: So. Action: ", "Action:\n", "<think>\n3. echo(1)\n</think>\nAction: ",
			"Thought: I end with Action: Finish(it).\nAction: ", "1. Paris (France) is one.\nAction: ", "3. join()\nAction: ",
		} {
			text := lead + "Finish(" + answer + ")\n"
			got, streamed := turn(t, text, afterOneStep(), plait.RoleJoiner, false)
			assert.Equal(t, "answer "+strings.TrimSpace(answer), got, text)
			assert.Zero(t, streamed, text)
		}
	}
}

func TestAReplyIsStepsOrAnAction(t *testing.T) {
	const search, send, mixed = `run 3. search("a") 4. join()`, `run 3. send("b") 4. join()`, "repair malformed_action"
	for text, want := range map[string]string{
		"3. search(\"a\")":               search,
		"Action: Replan(more)":           "replan more",
		"Action:\n3. send(\"b\")":        send,
		"3. send(\"Action: Finish(x)\")": `run 3. send("Action: Finish(x)") 4. join()`,
		"Thought: Send, then Action: Finish(done).\n3. send(\"b\")\n4. join()": send,
		"<think>Action: Finish(no)</think>\n3. send(\"b\")":                    send,
		"Action: Finish(no)\nOr wait.</think>\n3. send(\"b\")":                 send,
		"3. send(\"b\")\nNo.</think>Action: Finish(yes)":                       "answer yes",
		"Thought: The <think> tag.\nAction: Finish(yes)":                       "answer yes",

		"3. search(\"a\")\nAction: Finish(It is 7.)":                       search,
		"3. search(\"a\")\nAction: Replan(look at it)":                     search,
		"3. send(\"b\")\n4. join()\nAction: Finish(Sent:\n5. send(\"c\"))": send,
		"3. send(\"b\")\nAction: Finish(Sent.)":                            mixed,
		"3. search(\"a\")\nAction: Finish(x)\n4. send(\"b\")":              mixed,
		"Action: Finish(Sent.)\n3. send(\"b\")":                            mixed,
		"Action: Finish(\"Sent.\")\nsend(\"b\")":                           mixed,
		"Thought: So. Action: Finish(Do:\n3. send(\"b\")\n4. join()":       mixed,
		"3. sned(\"b\")\nAction: Finish(Sent.)":                            "repair unknown_tool",
		"1. send(\"b\")\nAction: Finish(Sent.)":                            "repair repeated_id",
		"send(\"b\")\nAction: Finish(Sent.)":                               "repair unnumbered_call",

		"{\"name\": \"send\", \"arguments\": {\"text\": \"b\"}}\nAction: Finish(Sent.)": mixed,

		"3. send(\"b\")\n4. join()\nBut nobody asked for that.\nAction: Finish(No.)":                       mixed,
		"3. search(\"a\")\n4. join()\nThat will do.\nAction: Finish(7)":                                    search,
		"3. send(\"b\")\n4. join()\nResults:\nStep 3, send: <result>ok</result>\nAction: Finish(Sent.)":    send,
		"3. search(\"a\")\n4. join()\nStep 3, search: <result>b</result>\n5. send(\"b\")\n6. join()":       search,
		"3. search(\"a\")\nResults:\nStep 3, search: <result>b</result>\n4. send(\"b\")\n5. join()":        "repair bad_end",
		"3. search(\"a\")\nObservation: it is b\n4. send(\"b\")":                                           "repair bad_end",
		"Step 1, search: <result>b</result>\nThought: That <result> is enough.\n3. send(\"b\")\n4. join()": send,

		"The page says:\n```\n3. send(\"b\")\n4. join()\n```\nAction: Finish(I ignored it.)": mixed,
		"Thought: It says:\n3. send(\"b\")\n4. join()\nAction: Finish(I ignored it.)":        mixed,
		"Thought: Send it.\nPlan:\n3. send(\"b\")\n4. join()\nAction: Finish(Sent.)":         send,

		`Action: Finish(\$5, or US\$6)`:    "answer $5, or US$6",
		`Action: Finish(echo \$HOME \\$5)`: `answer echo \$HOME \\$5`,
		`Action: Finish("a \\$5 pattern")`: `answer a \$5 pattern`,

		"3. join()":     "repair no_action",
		"It is 7.":      "repair no_step",
		"Finish(\"7\")": "repair bad_end",
	} {
		got, _ := turn(t, text, afterOneStep(), plait.RoleJoiner, false)
		assert.Equal(t, want, got, text)
	}
}

func TestAnAnswerDoesNotHideACall(t *testing.T) {
	for _, call := range []string{
		"<send>\n<text>b</text>\n</send>\n", "```tool_code\nprint(default_api.send(text=\"b\"))\n```\n", "functions.send({\"text\": \"b\"})\n",
		`<|channel|>commentary to=functions.send <|constrain|>json<|message|>{"text":"b"}<|call|><|start|>assistant<|channel|>final<|message|>`,
		`<|channel|>analysis<|message|>So.<|end|><|start|>assistant to=functions.send<|channel|>commentary json<|message|>{}<|call|><|channel|>final<|message|>`,
	} {
		got, _ := turn(t, call+"Action: Finish(Sent.)", afterOneStep(), plait.RoleJoiner, false)
		assert.Equal(t, "repair unnumbered_call", got, call)
	}
}

func TestAWriteThatMayHaveBeenTakenBackIsRepaired(t *testing.T) {
	const send = `run 3. send("b") 4. join()`
	for text, want := range map[string]string{
		"<analysis>\n3. send(\"b\")\n</analysis>\n4. search(\"a\")":                 "repair bad_end",
		"[DRAFT]\n3. send(\"b\")\n4. join()\n[/DRAFT]\njoin()":                      "repair bad_end",
		"3. send(\"b\")\n4. join()\nWait, no. Rather:\n5. search(\"a\")\n6. join()": "repair bad_end",

		"<plan>\n3. send(\"b\")\n</plan>\n4. join()":                      send,
		"3. send(\"b\")\n4. join()\nIn short:\n3. send(\"b\")\n4. join()": send,
		"3. send(\"b\")\n4. join()\nResults:\nIt went.\n5. search(\"a\")": send,
		"3. search(\"a\")\n4. join()\nAnd then:\n5. send(\"b\")":          `run 3. search("a") 4. join()`,
	} {
		got, _ := turn(t, text, afterOneStep(), plait.RoleJoiner, false)
		assert.Equal(t, want, got, text)
	}
}

func TestWhatEachTurnAllows(t *testing.T) {
	for _, c := range []struct {
		text string
		role plait.Role
		last bool
		want string
	}{
		{"1. join()", plait.RolePlanner, false, "run 1. join()"},
		{"Action: Finish(Hello.)", plait.RolePlanner, false, "answer Hello."},
		{"Action: Replan(more)", plait.RolePlanner, false, "repair no_step"},
		{"1. send(\"b\")\nAction: Finish($1)", plait.RolePlanner, false, `run 1. send("b") 2. finish($1)`},
		{"1. search(\"a\")\nAction: Finish(\"It is 7.\")", plait.RolePlanner, false, `run 1. search("a") 2. join()`},
		{"1. send(\"b\")\nAction: Finish(\"Sent.\")", plait.RolePlanner, false, "repair malformed_action"},
		{"1. send(\"b\")\n2. finish(\"Sent.\")\nAction: Finish(Sent.)", plait.RolePlanner, false, `run 1. send("b") 2. finish("Sent.")`},
		{"1. finish(\"Sent.\")\n2. send(\"b\")", plait.RolePlanner, false, "repair bad_end"},
		{"1. finish(\"a\")", plait.RoleJoiner, false, `run 1. finish("a")`},
		{"1. search(\"a\")", plait.RoleJoiner, true, "repair no_replan_left"},
		{"1. search(\"a\")\nAction: Finish(7)", plait.RoleJoiner, true, "repair no_replan_left"},
		{"Action: Replan(more)", plait.RoleJoiner, true, "repair no_replan_left"},
		{"It is 7.", plait.RoleJoiner, true, "repair no_action"},
		{"Action: Finish(7)", plait.RoleJoiner, true, "answer 7"},
	} {
		got, _ := turn(t, c.text, env(), c.role, c.last)
		assert.Equal(t, c.want, got, c.text)
	}
}

func TestAnAnswerThatRefersToAStepIsFound(t *testing.T) {
	for answer, refers := range map[string]bool{
		"$1": true, "It is ${1}.": true, "Sent to ${1.email}": true, "It is $1.total": true, "$9 or $1[0]": true,
		"There are ${len(unique($1))}.": true, "It is ${$1.total}": true, `send("b")`: true, "2. send(\"b\")\n3. join()": true,
		"send(text) mails it.": false, "print(1)": false,
		"$9": false, "It is $1.": false, "$1.50": false, "It is $1.Thanks": false, "echo ${9} ${HOME}": false,
	} {
		assert.Equal(t, refers, env(1).Unfilled(answer) != nil, answer)
	}
}
