package secret

import (
	"runtime"
	"slices"
	"strings"
)

// Without returns the NAME=value entries of environ that are not named. The
// result is never nil, which os/exec would read as "inherit everything".
func Without(environ []string, names []string) []string {
	kept := make([]string, 0, len(environ))
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if !slices.ContainsFunc(names, func(other string) bool {
			return other == name || runtime.GOOS == "windows" && strings.EqualFold(other, name)
		}) {
			kept = append(kept, entry)
		}
	}
	return kept
}
