package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
)

// Fault is a mistake in an agent that shows only once its tools are known. It
// is an agent_invalid error, to which whoever has the file adds the line.
type Fault struct {
	// Path is the keys that lead to the mistake, such as tools, refund, ask_if.
	Path    []string
	Message string
}

func (f *Fault) Error() string { return strings.Join(f.Path, ".") + ": " + f.Message }

func (f *Fault) Unwrap() error { return Errorf(plait.CodeAgentInvalid, "%s", f.Error()) }

// SettingFault is a mistake in one setting under a key of tools.
func SettingFault(key, setting, format string, args ...any) error {
	return &Fault{Path: []string{"tools", key, setting}, Message: fmt.Sprintf(format, args...)}
}

// SettingKey is the key of tools that a tool has a setting from, or "". set
// reports whether an entry has that setting.
func SettingKey(all map[string]plait.ToolSettings, set func(plait.ToolSettings) bool, names ...string) string {
	for _, key := range slices.Backward(matchingKeys(all, names)) {
		if set(all[key]) {
			return key
		}
	}
	return ""
}
