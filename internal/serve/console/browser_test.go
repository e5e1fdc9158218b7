//go:build interop

package console

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

// tab drives Chromium through the DevTools protocol.
type tab struct {
	*testing.T
	to, from      *os.File
	replies       *bufio.Reader
	session, base string
	calls         int
	// complaints are exceptions, and what the content security policy blocked.
	complaints []string
}

func openTab(r *rig) *tab {
	server := httptest.NewServer(r)
	r.Cleanup(server.Close)
	profile, err := os.MkdirTemp("", "plait-chromium-")
	require.NoError(r, err)
	commands, to, err := os.Pipe()
	require.NoError(r, err)
	from, replies, err := os.Pipe()
	require.NoError(r, err)
	flags := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--user-data-dir=" + profile}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	browser := exec.Command(cmp.Or(os.Getenv("CHROMIUM"), "chromium"), flags...)
	browser.ExtraFiles = []*os.File{commands, replies}
	require.NoError(r, browser.Start(), "install Chromium, or name it in CHROMIUM")
	t := &tab{T: r.T, to: to, from: from, replies: bufio.NewReader(from), base: server.URL}
	r.Cleanup(func() {
		to.Close() // which ends it
		_ = browser.Wait()
		os.RemoveAll(profile)
		assert.Empty(t, t.complaints)
	})
	target := t.call("Target.createTarget", `{"url": "about:blank"}`).TargetID
	t.session = t.call("Target.attachToTarget", `{"targetId": %q, "flatten": true}`, target).SessionID
	t.call("Log.enable", `{}`)
	t.call("Runtime.enable", `{}`)
	return t
}

type outcome struct {
	TargetID, SessionID string
	Result              struct{ Value any }
}

func (t *tab) call(method, params string, args ...any) outcome {
	t.calls++
	fmt.Fprintf(t.to, `{"id": %d, "sessionId": %q, "method": %q, "params": %s}`+"\x00", t.calls, t.session, method, fmt.Sprintf(params, args...))
	require.NoError(t, t.from.SetReadDeadline(time.Now().Add(2*time.Minute)))
	for {
		data, err := t.replies.ReadString(0)
		require.NoError(t, err)
		var message struct {
			ID     int
			Method string
			Result outcome
		}
		require.NoError(t, json.Unmarshal([]byte(data[:len(data)-1]), &message))
		if message.ID == t.calls {
			return message.Result
		} else if message.Method == "Runtime.exceptionThrown" || strings.Contains(data, `"source":"security"`) {
			t.complaints = append(t.complaints, data)
		}
	}
}

func (t *tab) value(expression string) any {
	return t.call("Runtime.evaluate", `{"expression": %q}`, expression).Result.Value
}

func (t *tab) shows(text string) {
	t.Helper()
	for end := time.Now().Add(time.Minute); t.value(fmt.Sprintf(`document.readyState == "complete" && document.body.innerText.includes(%q)`, text)) != true; time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(end), "%q is not in: %v", text, t.value("document.body.innerText"))
	}
}

func (t *tab) visit(path, text string) {
	t.call("Page.navigate", `{"url": %q}`, t.base+path)
	t.shows(text)
}

// enter tabs to a control, types over what it holds, and presses Enter if there is nothing to type.
func (t *tab) enter(selector, text string) {
	t.Helper()
	key := func(name, text string, code int) {
		for _, kind := range []string{"keyDown", "keyUp"} {
			t.call("Input.dispatchKeyEvent", `{"type": %q, "key": %q, "text": %q, "windowsVirtualKeyCode": %d}`, kind, name, text, code)
		}
	}
	for tabs := 0; t.value(fmt.Sprintf("document.activeElement.matches(%q)", selector)) != true; tabs++ {
		require.Less(t, tabs, 40, "the keyboard does not reach %s", selector)
		key("Tab", "", 9)
	}
	if text == "" {
		key("Enter", "\r", 13)
		return
	}
	t.value("document.activeElement.select()")
	t.call("Input.insertText", `{"text": %q}`, text)
}

func TestApprovingFromTheKeyboardInABrowser(t *testing.T) {
	r := newRig(t, approval(`{"cents":8900,"note":"a\nb"}`)).guarded()
	page := openTab(r)
	page.visit("/", "Your token")
	page.enter("[name=token]", secret("lead"))
	page.enter("[name=token]", "")
	page.shows("Waiting for a person")
	page.enter(".rows a", "")
	page.shows("Call refund?")
	page.enter(".edit summary", "")
	page.enter("[name='a0.0']", "9007199254740993")
	page.enter("[name=reason]", "agreed")
	page.enter("[name=reason]", "")
	assert.Nil(t, page.value("document.querySelector('[data-ask]').ariaBusy"), "Enter in a field must not decide")
	page.enter("[value=yes]", "")
	page.shows("Nothing has been sent yet")
	page.enter("[value=yes]", "")
	page.shows("task-1 approved by you")
	r.change(func() {
		assert.Equal(t, []string{`{"step":"task-1","approve":true,"ask_id":"ask-1","reason":"agreed","arguments":{"cents":9007199254740993,"note":"a\nb"}}`}, r.sent)
	})

	r.change(func() { r.result.Waiting = []plait.Ask{review()} })
	page.shows("Something new waits")
	page.enter("#fresh a", "")
	page.shows("Send 3 changes?")
	r.settle("review-1", "Bo")
	page.shows("This no longer waits")
	assert.Equal(t, true, page.value("document.querySelector('[value=yes]').matches(':disabled')"))
	r.change(func() { r.broken = assert.AnError })
	page.shows("This page is not being updated")
	r.change(func() { r.broken, r.result.Status, r.result.FinalAnswer = nil, plait.StatusOK, "All done." })
	page.shows("All done.")
}

func TestForkingFromTheKeyboardInABrowser(t *testing.T) {
	r := failedRig(t)
	page := openTab(r)
	page.visit(runPath, "Fork from a step")
	page.enter(".kin a", "")
	page.shows("What it would do")
	page.enter("[name=resend]", "task-1, task-2")
	r.change(func() { r.preview.Then = "join-7" })
	page.enter("[name=resend]", "")
	page.shows("goes on at join-7")
	r.change(func() { assert.Empty(t, r.sent, "Enter in a field only previews") })
	page.enter("[value=start]", "")
	page.shows("See its source")
	r.change(func() {
		assert.Contains(t, r.sent[0], `"fork":{"run":"r","from":"task-2","resend":["task-1","task-2"]}`)
	})
}

func TestHostilePagesFitAPhoneInABrowser(t *testing.T) {
	page := openTab(hostile(t))
	page.call("Emulation.setDeviceMetricsOverride", `{"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false}`)
	for _, visit := range [][2]string{{home, "Waiting for a person"}, {home + "runs", "Filter"}, {runPath, "Approve"}, {forkPath, "Start this fork"}} {
		page.visit(visit[0], visit[1])
		assert.EqualValues(t, 0, page.value("document.documentElement.scrollWidth - document.documentElement.clientWidth"), visit[0])
		assert.EqualValues(t, 0, page.value("document.body.querySelectorAll('script, img').length"), visit[0])
		assert.Equal(t, "flex", page.value("getComputedStyle(document.querySelector('nav')).display"), "the policy must admit the style")
	}
}
