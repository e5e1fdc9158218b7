package outline

import (
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// Context is a run's context on one line, or "".
func Context(r plait.Result) string {
	var pairs []string
	values := r.Context.All()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, text.Line(name+"="+string(jsonx.Must(values[name])), 200))
	}
	return strings.Join(pairs, ", ")
}
