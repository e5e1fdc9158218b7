package plait_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`) // a URL has a colon
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func pages(t *testing.T, patterns ...string) (names []string) {
	for _, pattern := range patterns {
		found, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		names = append(names, found...)
	}
	return names
}

func page(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

// anchors names a page's headings as GitHub does.
func anchors(text string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkInTheDocsResolves(t *testing.T) {
	for _, name := range pages(t, "README.md", "*/README.md", "docs/*.md", "docs/reference/*.md") {
		prose := inlineCode.ReplaceAllString(fenced.ReplaceAllString(page(t, name), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target, anchor := name, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(name), match[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, "linked from %s", name) && anchor != "" {
				assert.Contains(t, anchors(page(t, target)), anchor, "%s links to a heading of %s", name, target)
			}
		}
	}
}

func TestTheManualIsReadInHalfAnHour(t *testing.T) {
	words := 0
	for _, name := range pages(t, "README.md", "docs/*.md") {
		words += len(strings.Fields(page(t, name)))
	}
	assert.LessOrEqual(t, words, 9000, "move what is for look-up to docs/reference")
}
