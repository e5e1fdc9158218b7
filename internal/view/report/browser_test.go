//go:build interop

package report

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/sample"
)

// probe loads each report, as it is, in frames of two widths, and measures them
// from outside. It also tries to slip a script past each page's policy.
const probe = `<!doctype html><body><script>
const seen = {};
for (const name of %s) for (const width of [380, 1280]) {
  const frame = document.createElement("iframe");
  Object.assign(frame, {width, height: 900, src: "/report/" + name});
  frame.onload = () => {
    const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    const style = frame.contentWindow.getComputedStyle(page.body), elements = all("script, img").length;
    page.body.append(Object.assign(page.createElement("script"), {text: "document.title = 'run'"}));
    seen[name + "@" + width] = {
      title: page.title, text: page.body.innerText, background: style.backgroundColor, elements,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth, height: page.body.scrollHeight,
      bars: all("#timeline path.critical").filter(bar => bar.getBoundingClientRect().width > 0).length,
      cramped: all(".node b").filter(label => label.scrollWidth > label.clientWidth).map(label => label.textContent),
    };
    document.querySelector("pre").textContent = JSON.stringify(seen);
  };
  document.body.append(frame);
}
</script><pre id="seen"></pre>`

type sight struct {
	Title, Text, Background          string
	Elements, Overflow, Height, Bars int
	Cramped                          []string
}

func look(t *testing.T, names []string, flags ...string) map[string]sight {
	t.Helper()
	browser, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	require.NoError(t, err, "install Chromium, or name it in CHROMIUM")
	list, err := json.Marshal(names)
	require.NoError(t, err)
	var strays atomic.Int32
	mux, runs := http.NewServeMux(), sample.All()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, probe, list) })
	mux.HandleFunc("/favicon.ico", http.NotFound)
	mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) { strays.Add(1) })
	for _, name := range names {
		mux.HandleFunc("/report/"+name, func(w http.ResponseWriter, _ *http.Request) { assert.NoError(t, write(w, runs[name], sample.Now)) })
	}
	server := httptest.NewServer(mux)
	defer server.Close()

	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir="+t.TempDir(), "--dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, browser, append(flags, server.URL)...).Output()
	require.NoError(t, err)
	match := regexp.MustCompile(`(?s)<pre id="seen">(.+)</pre>`).FindSubmatch(out)
	require.NotNil(t, match, "no frame loaded")
	var seen map[string]sight
	require.NoError(t, json.Unmarshal([]byte(html.UnescapeString(string(match[1]))), &seen))
	require.Len(t, seen, 2*len(names))
	assert.Zero(t, strays.Load(), "a page made a request")
	return seen
}

func TestPagesInABrowser(t *testing.T) {
	wants := map[string]string{
		"replanned": "plan-1 → task-1 → task-3.2 → task-4 → join-1 → replan-2 → join-2",
		"open":      "task-4 waits for a person (approval)",
		"failed":    "rate_limit (HTTP 429, rate_limit_exceeded)",
		"cancelled": "interrupted",
		"rejected":  "not_confirmed",
		"overnight": "Not to scale",
		"loop":      "5,000 × fetch",
		"wide":      "4,992 other tasks",
		"chain":     "4,995 completed",
		"hostile":   text.Safe(sample.Attack),
	}
	var names []string
	for name := range wants {
		names = append(names, name)
	}
	seen := look(t, names, "--blink-settings=preferredColorScheme=1")
	for name, want := range wants {
		for _, width := range []string{"@380", "@1280"} {
			t.Run(name+width, func(t *testing.T) {
				s := seen[name+width]
				assert.Contains(t, s.Text, want)
				assert.Contains(t, s.Title, "Plait report", "a script ran")
				assert.Equal(t, "rgb(246, 246, 249)", s.Background, "the policy must admit the style")
				assert.Zero(t, s.Elements)
				assert.Zero(t, s.Overflow, "the page scrolls sideways")
				assert.Equal(t, name == "hostile", len(s.Cramped) > 0, "labels that are cut: %q", s.Cramped)
				assert.Less(t, s.Height, 10_000)
				assert.Equal(t, name != "failed" && name != "rejected", s.Bars > 0)
			})
		}
	}
}

func TestDarkPageInABrowser(t *testing.T) {
	seen := look(t, []string{"replanned"}, "--blink-settings=preferredColorScheme=0")
	assert.Equal(t, "rgb(18, 18, 24)", seen["replanned@1280"].Background)
}
