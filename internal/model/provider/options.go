package provider

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
)

// option is a request parameter that a call can do without, or send another way.
type option struct {
	name string
	// value is set when a server may object to the value and not the parameter,
	// so that one agent's bad value does not cost the others theirs.
	value string
	// evidence is what an error must show to count as rejecting the option.
	evidence evidence
}

type evidence int

const (
	named       evidence = iota // it names the parameter
	unsupported                 // it also says that the parameter does not exist
	exactField                  // a structured field is exactly the name, which is too common in prose
)

func temperatureOption(value float64) option {
	return option{name: "temperature", value: strconv.FormatFloat(value, 'g', -1, 64)}
}

var streamOption = option{name: "stream", evidence: exactField}

type rejection struct {
	model  string
	option option
}

// choices decides which options go into one request, and notes them.
type choices struct {
	rejected func(option) bool
	sent     []option
}

func (c *choices) use(o option) bool {
	if c.rejected(o) {
		return false
	}
	c.sent = append(c.sent, o)
	return true
}

// negotiate sends the request, and again without each option that the server
// rejects. Every round drops one option, so it ends.
func (c *client) negotiate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (*reply, *plait.ModelError) {
	var dropped []option
	rejected := func(o option) bool {
		_, known := c.rejected.Load(rejection{request.Model, o})
		return known || slices.Contains(dropped, o)
	}
	for {
		choose, got := choices{rejected: rejected}, &reply{emit: emit, maxTokens: request.MaxTokens}
		failed := c.exchange(ctx, c.dialect.encode(request, c.grammar, &choose), request.ExtraBody, got)
		if failed == nil || got.started || got.complaint == nil || !got.complaint.aboutRequest() {
			return got, failed
		}
		culprit := slices.IndexFunc(choose.sent, got.complaint.rejects)
		if culprit < 0 {
			for _, o := range dropped { // dropping them did not help, so they may be innocent
				c.rejected.Delete(rejection{request.Model, o})
			}
			return got, failed
		}
		dropped = append(dropped, choose.sent[culprit])
		if !overflowWording.MatchString(got.complaint.wording) { // or else only this prompt is to blame
			c.remember(request.Model, choose.sent[culprit])
		}
	}
}

func (c *client) remember(model string, o option) {
	if _, known := c.rejected.LoadOrStore(rejection{model, o}, true); !known {
		c.log.Warn("the server rejected an optional parameter; calls to this model go without it or use its alternative",
			zap.String("model", model), zap.String("parameter", o.name))
	}
}

var unsupportedWording = regexp.MustCompile(
	`(?i)(unsupported|unknown|unrecognized|unexpected)[ _](request )?(parameter|argument|field|name)|not supported|not permitted|extra_forbidden|deprecated`)

// rejects goes by the fields that the error points at, and by its wording only
// when it points at none.
func (c *complaint) rejects(o option) bool {
	if o.evidence == exactField {
		return slices.Contains(c.fields, o.name)
	}
	where := c.wording
	if len(c.fields) > 0 {
		where = strings.Join(c.fields, " ")
	}
	if !strings.Contains(strings.ToLower(where), o.name) {
		return false
	}
	return o.evidence == named || unsupportedWording.MatchString(strings.Join(c.codes, " ")+" "+c.wording)
}
