package mcptools

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

// ErrTooLarge means that the tool ran, but its result is above [plait.MaxResultBytes].
var ErrTooLarge = fmt.Errorf("the result is larger than %d MiB; ask the tool for less at a time", plait.MaxResultBytes>>20)

var (
	// errSessionLost marks the one failure after which a call is sent again.
	errSessionLost = errors.New("it no longer knows the session")
	// errStale marks a failure after which a session is not used for new calls.
	errStale  = errors.New("the session is unusable")
	errClosed = errors.New("the connection was closed because the worker is stopping")
)

const (
	maxErrorBytes     = 3 << 10
	maxToolErrorBytes = 64 << 10
	// minSecretBytes keeps a header value such as "true" from blanking out words.
	minSecretBytes = 6
)

func transient(err error) *plait.TransportError {
	return &plait.TransportError{Reason: plait.ReasonTransient, Err: err}
}

func permanent(err error) *plait.TransportError {
	return &plait.TransportError{Reason: plait.ReasonPermanent, Err: err}
}

// interrupted is the failure of a request whose ctx has ended.
func interrupted(ctx context.Context) *plait.TransportError {
	failed := transient(fmt.Errorf("no reply: %w", ctx.Err()))
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		failed.Reason = plait.ReasonTimeout
	}
	return failed
}

// notSent marks a failure that came before the call could have run.
func notSent(err error) *plait.TransportError {
	failed := permanent(err)
	if known, ok := errors.AsType[*plait.TransportError](err); ok {
		*failed = *known
	}
	failed.NotSent = true
	return failed
}

// marked matches its mark under errors.Is, but shows only its own text.
type marked struct {
	text string
	mark error
}

func (m *marked) Error() string        { return m.text }
func (m *marked) Is(target error) bool { return errors.Is(m.mark, target) }

func stale(text string) error { return &marked{text, errStale} }

// explain names the server in a failure to reach it and removes credentials,
// which servers like to echo. A tool's own error keeps its wording.
func (s *Server) explain(err error) error {
	if errors.Is(err, ErrTooLarge) {
		return ErrTooLarge
	}
	failed, ok := errors.AsType[*plait.TransportError](err)
	message := s.redact(err.Error(), ok)
	if !ok {
		return &marked{text.Clip(message, maxToolErrorBytes), err}
	}
	explained := *failed
	explained.Err = &marked{fmt.Sprintf("MCP server %q: %s", s.Name, text.Line(message, maxErrorBytes)), failed.Err}
	return &explained
}

// redact hides what can only be a credential, and with all, every header and query. A tool's own error
// does without that: it may name a stage or a project, and the run hides its secrets there as in a result.
func (s *Server) redact(message string, all bool) string {
	secrets := urlSecrets(s.Config.URL, all)
	if s.Account != nil {
		secrets = append(secrets, s.Account.Secrets()...)
	}
	for name, value := range s.Config.Headers {
		if all || strings.EqualFold(name, "Authorization") {
			_, token, _ := strings.Cut(value, " ")
			secrets = append(secrets, strings.TrimSpace(value), strings.TrimSpace(token))
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			message = strings.ReplaceAll(message, secret, "[redacted]")
		}
	}
	return message
}

func urlSecrets(address string, query bool) []string {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil
	}
	if !query {
		parsed.RawQuery = ""
	}
	secrets := []string{parsed.RawQuery}
	for _, values := range parsed.Query() {
		for _, value := range values {
			secrets = append(secrets, value, url.QueryEscape(value))
		}
	}
	if parsed.User != nil {
		password, _ := parsed.User.Password()
		secrets = append(secrets, parsed.User.String(), parsed.User.Username(), password, basicToken(parsed.User))
	}
	return secrets
}

func basicToken(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}
