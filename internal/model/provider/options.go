package provider

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/model/wire"
)

// systemOption is a system message, which some chat templates refuse.
var systemOption = wire.Option{Name: "system"}

type rejection struct {
	model  string
	option wire.Option
}

// negotiate sends the request, and again without each option that the server
// rejects. Every round drops one option or sets the one cap, so it ends.
func (c *client) negotiate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (*reply, *plait.ModelError) {
	var dropped []wire.Option
	for {
		body, sent := c.encode(request, dropped)
		got := &reply{emit: emit, request: request}
		failed := c.exchange(ctx, body, got)
		if failed == nil || got.started || got.complaint == nil {
			return got, failed
		}
		// Credit comes and goes, so this cap is not remembered.
		if affordable := got.complaint.affordable(); affordable > 0 && request.MaxTokens == 0 {
			request.MaxTokens = affordable
			continue
		}
		culprit := got.complaint.culprit(sent)
		if culprit < 0 {
			if got.complaint.aboutRequest() { // dropping them did not help, so they may be innocent
				for _, o := range dropped {
					c.rejected.Delete(rejection{request.Model, o})
				}
			}
			return got, failed
		}
		dropped = append(dropped, sent[culprit])
		if !overflowWording.MatchString(got.complaint.wording) { // or else only this prompt is to blame
			c.remember(request.Model, sent[culprit])
		}
	}
}

// encode makes a body with the options that are not known to be rejected, and lists them.
func (c *client) encode(request plait.ModelRequest, dropped []wire.Option) (body any, sent []wire.Option) {
	use := func(o wire.Option) bool {
		if _, known := c.rejected.Load(rejection{request.Model, o}); known || slices.Contains(dropped, o) {
			return false
		}
		sent = append(sent, o)
		return true
	}
	if request.System != "" && !use(systemOption) {
		request = withoutSystem(request)
	}
	body = c.api.Encode(wire.Request{ModelRequest: request, GrammarStyle: c.config.Grammar, Use: use})
	return body, sent
}

func (c *client) remember(model string, o wire.Option) {
	if _, known := c.rejected.LoadOrStore(rejection{model, o}, true); !known {
		c.log.Warn("the server rejected an optional parameter; calls to this model go without it or use its alternative",
			zap.String("model", model), zap.String("parameter", o.Name))
	}
}

var (
	unsupportedWording = regexp.MustCompile(
		`(?i)(unsupported|unknown|unrecognized|unexpected)[ _](request )?(parameter|argument|field|name)|not supported|not permitted|extra_forbidden|deprecated`)
	noSystemWording = regexp.MustCompile(`(?i)\b(system|developer)\W{0,3}(role|message|prompt|instruction)|(role|support).{0,40}\bsystem\b|` +
		`roles must alternate|only \W?user\W? and \W?assistant`)
	affordWording = regexp.MustCompile(`(?i)afford (\d+)|fewer max_tokens[^\n]*afford (\d+)|fewer max_tokens`)
)

// culprit finds the option that the error rejects, or returns -1.
func (c *complaint) culprit(sent []wire.Option) int {
	if i := slices.IndexFunc(sent, c.rejects); i >= 0 && c.aboutRequest() {
		return i
	}
	// A template's refusal is an exception, which many servers report as their own failure.
	if class, _ := c.class(); (class == badRequest || class == serverFailed) && noSystemWording.MatchString(c.wording) {
		return slices.Index(sent, systemOption)
	}
	return -1
}

// rejects goes by the fields that the error points at, and by its wording only
// when it points at none.
func (c *complaint) rejects(o wire.Option) bool {
	if o.Evidence == wire.ExactField || o == systemOption {
		return slices.Contains(c.fields, o.Name)
	}
	where := c.wording
	if len(c.fields) > 0 {
		where = strings.Join(c.fields, " ")
	}
	if !strings.Contains(strings.ToLower(where), o.Name) {
		return false
	}
	return o.Evidence == wire.Named || unsupportedWording.MatchString(strings.Join(c.codes, " ")+" "+c.wording)
}

// affordable is a cap on the reply that the account can pay for, or 0. Without
// one, OpenRouter asks for credit enough for the longest reply that the model can give.
func (c *complaint) affordable() int {
	const least, modest, ample = 256, 4096, 16384
	found := affordWording.FindStringSubmatch(c.wording)
	if class, _ := c.class(); class != noCredit || found == nil {
		return 0
	}
	tokens, err := strconv.Atoi(found[1] + found[2])
	switch {
	case err != nil:
		return modest
	case tokens < least:
		return 0
	}
	return min(tokens, ample)
}
