package report

import (
	"errors"
	"html/template"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
)

var parsed = template.Must(template.New("page").Funcs(template.FuncMap{"mark": mark}).Parse(layout))

// Parts is a report for another page to hold, which shows the open asks itself, between the two.
type Parts struct{ Header, Body template.HTML }

// Stylesheet is the style that the parts need.
func Stylesheet() string { return stylesheet }

// PartsOf is [Write] in parts.
func PartsOf(r plait.Result, now time.Time) (Parts, error) {
	waits := len(r.Waiting) > 0
	r.Waiting = nil
	p := pageOf(r, now)
	var header, body strings.Builder
	err := parsed.ExecuteTemplate(&body, "body", p)
	if waits {
		p.Status = starter.StatusWaiting
	}
	err = errors.Join(err, parsed.ExecuteTemplate(&header, "header", p))
	return Parts{template.HTML(header.String()), template.HTML(body.String())}, err
}
