package activities

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// censor hides a run's secrets in what the run is given, and remembers if it had to.
type censor struct {
	secrets  *secret.Redactor
	redacted bool
}

func (c *censor) hide(text string) string {
	clean := c.secrets.String(text)
	c.redacted = c.redacted || clean != text
	return clean
}

func (c *censor) hideJSON(value json.RawMessage) json.RawMessage {
	clean := c.secrets.JSON(value)
	c.redacted = c.redacted || !bytes.Equal(clean, value)
	return clean
}

// noteRedaction comes before the run is given what a censor has seen.
func (a *activities) noteRedaction(ctx context.Context, run protocol.Run, c censor) error {
	if !c.redacted {
		return nil
	}
	return a.Store.NoteRedaction(context.WithoutCancel(ctx), run)
}

// checkMark refuses arguments that may hold the mark in place of a secret. A
// model can copy a mark from anywhere, so none is trusted once the run has had
// one from Plait. Until then it is somebody's own text.
func (a *activities) checkMark(ctx context.Context, run protocol.Run, arguments json.RawMessage) error {
	if !secret.Marked(arguments) {
		return nil
	}
	if redacted, err := a.Store.Redacted(ctx, run); !redacted {
		return err
	}
	return spec.Errorf(plait.CodeInvalidArguments, "%s. Leave that part out: change a file with an edit that does not touch it, and pass "+
		"a secret from the request as $input. If it is no secret, set its variable to false under secrets in the agent file", secret.Refusal)
}
