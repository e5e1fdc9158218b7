package web

import (
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"github.com/plait-run/plait"
)

var (
	// unseen elements hold nothing that a reader sees.
	unseen = set("script style template svg iframe noembed noframes")
	// hideable elements must have an end tag, so a hidden one can be skipped.
	hideable   = set("div span section aside nav ul ol form table button a")
	paragraphs = set("p title h1 h2 h3 h4 h5 h6 pre blockquote table hr figure")
	lines      = set("br div li tr dt dd ul ol dl section article aside header footer main nav form " +
		"caption figcaption address details summary option fieldset")
)

// linkEscaper keeps a URL from ending its (…) early.
var linkEscaper = strings.NewReplacer(" ", "%20", "(", "%28", ")", "%29")

func set(names string) map[string]bool {
	members := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		members[name] = true
	}
	return members
}

// htmlText renders a page as text, with headings, lists, tables and links
// marked much as in Markdown. It reads tokens rather than a tree, so time and
// memory stay linear however the page nests.
func htmlText(page string, base *url.URL) (string, error) {
	r := renderer{base: base}
	tokens := html.NewTokenizer(strings.NewReader(page))
	for tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		if token.Type == html.SelfClosingTagToken || token.Type == html.StartTagToken && token.Data == "noscript" {
			tokens.NextIsNotRawText()
		}
		r.take(token)
		if r.out.Len() > plait.MaxResultBytes {
			return "", ErrTooLarge
		}
	}
	r.closeLink()
	return strings.TrimRight(r.out.String(), "\n"), nil
}

type renderer struct {
	out  strings.Builder
	base *url.URL

	// What separates and marks the next text is held back until there is some.
	breaks int
	space  bool
	marker string

	link     string // where the open link leads
	linkText bool   // its text has begun
	cells    int    // in the current row; while there are any, the row stays on one line
	pre      bool

	skipping  string // the element being passed over
	skipDepth int
}

func (r *renderer) take(token html.Token) {
	switch {
	case r.skipping != "":
		r.skip(token)
	case token.Type == html.TextToken:
		r.text(token.Data)
	case token.Type == html.EndTagToken:
		r.end(token.Data)
	case token.Type == html.StartTagToken && isHidden(token):
		r.skipping, r.skipDepth = token.Data, 1
	case token.Type == html.StartTagToken || token.Type == html.SelfClosingTagToken:
		r.start(token)
	}
}

func isHidden(token html.Token) bool {
	_, hidden := attribute(token, "hidden")
	return unseen[token.Data] || hidden && hideable[token.Data]
}

func (r *renderer) skip(token html.Token) {
	if token.Data == r.skipping && token.Type == html.StartTagToken {
		r.skipDepth++
	} else if token.Data == r.skipping && token.Type == html.EndTagToken {
		if r.skipDepth--; r.skipDepth == 0 {
			r.skipping = ""
		}
	}
}

func (r *renderer) start(token html.Token) {
	r.separate(token.Data)
	switch name := token.Data; name {
	case "h1", "h2", "h3", "h4", "h5", "h6":
		r.marker = strings.Repeat("#", int(name[1]-'0')) + " "
	case "li":
		r.marker = "- "
	case "td", "th":
		r.closeLink()
		if r.cells++; r.cells > 1 {
			r.space = true
			r.write("|")
			r.space = true
		}
	case "pre":
		r.pre = true
	case "sup":
		r.write("^") // or 10<sup>3</sup> would read as 103
	case "img":
		alt, _ := attribute(token, "alt")
		r.text(" " + alt + " ")
	case "a":
		r.closeLink()
		if target := r.href(token); target != nil {
			r.link = linkEscaper.Replace(target.String())
		}
	case "base":
		if target := r.href(token); target != nil {
			r.base = target
		}
	}
}

func (r *renderer) end(name string) {
	switch name {
	case "a":
		r.closeLink()
	case "pre":
		r.pre = false
	case "li", "h1", "h2", "h3", "h4", "h5", "h6":
		r.marker = ""
	}
	r.separate(name)
}

// separate notes the gap at either edge of an element.
func (r *renderer) separate(name string) {
	if name == "tr" || name == "table" {
		r.cells = 0
	}
	switch {
	case r.cells > 0 && (paragraphs[name] || lines[name]):
		r.space = true
	case paragraphs[name]:
		r.breaks = 2
	case lines[name]:
		r.breaks = max(r.breaks, 1)
	}
}

func (r *renderer) text(s string) {
	if r.pre {
		r.write(s)
		return
	}
	r.space = r.space || strings.TrimLeftFunc(s, unicode.IsSpace) != s
	if words := strings.Join(strings.Fields(s), " "); words != "" {
		r.write(words)
		r.space = strings.TrimRightFunc(s, unicode.IsSpace) != s
	}
}

func (r *renderer) write(s string) {
	switch {
	case r.out.Len() == 0:
	case r.breaks > 0 && !r.linkText:
		r.out.WriteString("\n\n"[:r.breaks])
	case r.space || r.breaks > 0:
		r.out.WriteByte(' ')
	}
	r.out.WriteString(r.marker)
	if r.link != "" && !r.linkText {
		r.out.WriteByte('[')
		r.linkText = true
	}
	r.out.WriteString(s)
	r.breaks, r.space, r.marker = 0, false, ""
}

func (r *renderer) closeLink() {
	if r.linkText {
		r.out.WriteString("](" + r.link + ")")
	}
	r.link, r.linkText = "", false
}

// href is the absolute form of a link worth following, else nil.
func (r *renderer) href(token html.Token) *url.URL {
	href, _ := attribute(token, "href")
	href = strings.TrimSpace(href)
	if href == "" || href[0] == '#' || len(href) > 4096 {
		return nil
	}
	target, err := r.base.Parse(href)
	if err != nil || !isWeb(target) && target.Scheme != "mailto" {
		return nil
	}
	target.User = nil
	return target
}

func attribute(token html.Token, name string) (string, bool) {
	for _, a := range token.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}
