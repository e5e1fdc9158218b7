package agentfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/plait-run/plait/internal/engine/spec"
)

// Locate gives a [spec.Fault] its file and line. Any other error stays as it is.
func (f *File) Locate(err error) error {
	fault, ok := errors.AsType[*spec.Fault](err)
	if !ok {
		return err
	}
	found := problem{message: fault.Error()}
	if n, failure := readTree(f.Source); failure == nil && f.Origin != OriginCode {
		for _, key := range fault.Path {
			if i := slices.IndexFunc(n.entries, func(e entry) bool { return e.key == key }); i >= 0 {
				found.line, n = n.entries[i].line, n.entries[i].value
			}
		}
	}
	return invalid("%s", report(cmp.Or(f.Path, fmt.Sprintf("agent %q", f.Agent.Name)), []problem{found}))
}
