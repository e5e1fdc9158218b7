package protocol

import (
	"encoding/json"
	"strings"

	"github.com/plait-run/plait/internal/base/text"
)

// Label is a summary for the Web UI, which renders Markdown: our own words,
// then someone else's in a code span, where they stay text.
func Label(ours, theirs string) string {
	const limit = 300 // Temporal takes 400 bytes, with the JSON and its metadata
	for theirs = text.Line(strings.ReplaceAll(theirs, "`", "'"), 200); theirs != ""; theirs = text.Clip(theirs, len(theirs)*3/4) {
		label := strings.TrimSpace(ours + " `" + theirs + "`")
		if encoded, _ := json.Marshal(label); len(encoded) <= limit || len(theirs) < 16 {
			return label
		}
	}
	return ours
}
