package confirm

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/plait-run/plait/internal/agent/agentfile"
)

// describeChange compares a file with what was confirmed.
func describeChange(file *agentfile.File, previous *Record) string {
	when := previous.ConfirmedAt.UTC().Format("2006-01-02 15:04 MST")
	if previous.SpecDigest == file.Digest {
		return fmt.Sprintf("\nThe file is as it was confirmed on %s.\n", when)
	}
	changed := udiff.Unified("confirmed", "now", ended(previous.Source), ended(redactedText(file))) + scriptChanges(previous.Scripts, file.Scripts)
	if changed == "" {
		changed = "only a hidden credential, the encoding or the line endings\n"
	}
	var out strings.Builder
	fmt.Fprintf(&out, "\nChanged since it was confirmed on %s:\n", when)
	for line := range strings.Lines(changed) {
		out.WriteString("  " + line)
	}
	return out.String()
}

func ended(source string) string { return strings.TrimSuffix(source, "\n") + "\n" }

func scriptChanges(before, after []agentfile.Script) string {
	old := map[string]string{}
	for _, script := range before {
		old[script.Path] = script.SHA256
	}
	var out strings.Builder
	for _, script := range after {
		if hash, known := old[script.Path]; !known {
			fmt.Fprintf(&out, "file %s is new\n", quote(script.Path))
		} else if hash != script.SHA256 {
			fmt.Fprintf(&out, "file %s has changed\n", quote(script.Path))
		}
		delete(old, script.Path)
	}
	for path := range sorted(old) {
		fmt.Fprintf(&out, "file %s is gone\n", quote(path))
	}
	return out.String()
}
