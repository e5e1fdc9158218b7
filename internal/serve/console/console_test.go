package console

import (
	"errors"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/sample"
	"github.com/plait-run/plait/starter"
)

func (r *rig) signIn(name, next string, headers ...string) reply {
	return r.do("POST", "/console/sign-in", url.Values{"token": {secret(name)}, "next": {next}}, headers...)
}

func TestSigningInAndOut(t *testing.T) {
	r := newRig(t, approval(`{"n":1}`)).guarded()
	for _, path := range []string{home, home + "runs", runPath} {
		page := r.get(path)
		assert.Equal(t, http.StatusUnauthorized, page.Code)
		assert.NotContains(t, page.html, "kettle")
	}
	assert.Contains(t, r.signIn("nobody", home).html, "does not know that token")
	assert.Contains(t, r.signIn("shop", home).html, "cannot read runs")
	require.Nil(t, r.cookie)

	assert.Equal(t, home, r.signIn("lead", "//elsewhere.example/console/run").Header().Get("Location"))
	assert.Equal(t, runPath, r.signIn("lead", runPath, "Origin", "https://example.com").Header().Get("Location"))
	assert.True(t, r.cookie.HttpOnly && r.cookie.Secure)
	page := r.get(runPath)
	assert.Contains(t, page.html, "kettle")

	r.do("POST", "/console/sign-out", nil)
	assert.Contains(t, r.press(page, "yes").html, "You were signed out, so nothing was sent")
	assert.Empty(t, r.sent)
}

func TestATokenDecidesOnlyWhatItMay(t *testing.T) {
	for name, ask := range map[string]plait.Ask{"viewer": approval(`{"n":1}`), "lead": {Step: "task-1", Kind: plait.AskQuestion}} {
		r := newRig(t, ask).guarded()
		r.signIn(name, home)
		page := r.get(runPath)
		assert.Contains(t, page.html, "Your token cannot decide this")
		assert.NotContains(t, page.html, `name="do"`)
		assert.Equal(t, http.StatusForbidden, r.press(page, "yes", "reply", "x").Code)
		assert.Empty(t, r.sent)
	}
}

func TestOtherOriginsCannotPost(t *testing.T) {
	r := newRig(t, approval(`{"n":1}`))
	form := r.get(runPath).form("do", "yes")
	for _, header := range [][]string{{"Origin", "https://elsewhere.example"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}} {
		for _, path := range []string{runPath, "/console/sign-in", "/console/sign-out"} {
			assert.Equal(t, http.StatusForbidden, r.do("POST", path, form, header...).Code)
		}
	}
	assert.Empty(t, r.sent)
}

func TestTextStaysText(t *testing.T) {
	r := hostile(t)
	for _, path := range []string{home, home + "runs?status=" + url.QueryEscape("<img src=x>"), home + "runs", runPath} {
		page := r.get(path)
		assert.Contains(t, page.html, "&lt;", path)
		assert.NotRegexp(t, "<img|<script>|\x1b|\u202e", page.html, path)
		assert.Equal(t, policy, page.Header().Get("Content-Security-Policy"))
	}
}

func TestLists(t *testing.T) {
	r := newRig(t, review(), approval(`{}`))
	page := r.get(home)
	assert.Equal(t, starter.Filter{Status: starter.StatusWaiting, Top: true}, r.filter)
	assert.Contains(t, page.html, "1 × book, 1 × refund, 1 × notify, and 1 more ask")
	assert.Contains(t, page.html, "1h ago")

	r.page.Next = "more"
	assert.Contains(t, r.get(home+"runs?agent=a&status=ok&session=s&since=2h").html, `href="?after=more&amp;agent=a&amp;session=s`)
	assert.Equal(t, starter.Filter{Agents: []string{"a"}, Status: plait.StatusOK, Session: "s", Since: sample.Now.Add(-2 * time.Hour), Top: true}, r.filter)

	r.page = starter.Page{}
	for path, want := range map[string]string{
		"": "Nothing waits", "runs": "No runs yet", "runs?agent=a": "No run matches", "runs?since=soon": "is not an age", "?after=x": "start again",
		"run?id=other": "no such run", "nowhere": "no such page",
	} {
		assert.Contains(t, r.get(home+path).html, want)
	}
	r.broken = errors.New("dial temporal.internal")
	page = r.get(home)
	assert.Equal(t, http.StatusServiceUnavailable, page.Code)
	assert.NotContains(t, page.html, "temporal.internal")
}

func TestAPageIsSentAgainOnlyOnceItsRunHasChanged(t *testing.T) {
	r := newRig(t, approval(`{}`))
	tag := r.get(runPath, "If-None-Match", `"none"`).Header().Get("ETag")
	assert.Equal(t, http.StatusNotModified, r.get(runPath, "If-None-Match", tag).Code)
	r.result.Status, r.result.Waiting = plait.StatusOK, nil
	page := r.get(runPath, "If-None-Match", tag)
	assert.Equal(t, http.StatusOK, page.Code)
	assert.NotContains(t, page.html, "data-source", "an ended run is not polled")
}
