package secret

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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

var (
	assignment  = regexp.MustCompile(`^[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=`)
	endComment  = regexp.MustCompile(`[ \t]#.*`)
	quotedValue = regexp.MustCompile(`(?s)^[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)')`)
	unescape    = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\$`, "$", `\\`, `\`)
)

// ReadEnvFile reads NAME=value lines. It takes export, comments, and single or
// double quotes, which may span lines. It expands nothing, and its errors never
// hold a value.
func ReadEnvFile(path string) (map[string]string, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the env file: %w", err)
	}
	source := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	values := map[string]string{}
	for rest := source; rest != ""; {
		if line, after, _ := strings.Cut(rest, "\n"); blank(line) {
			rest = after
			continue
		}
		name, value, after, err := readAssignment(rest)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, 1+strings.Count(source[:len(source)-len(rest)], "\n"), err)
		}
		values[name], rest = value, after
	}
	return values, nil
}

func blank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

func readAssignment(s string) (name, value, rest string, err error) {
	match := assignment.FindStringSubmatch(s)
	if match == nil {
		return "", "", "", errors.New("expected NAME=value")
	}
	name, s = match[1], s[len(match[0]):]
	if quoted := quotedValue.FindStringSubmatch(s); quoted != nil {
		tail, rest, _ := strings.Cut(s[len(quoted[0]):], "\n")
		if !blank(tail) {
			return "", "", "", fmt.Errorf("%s has text after its closing quote; quote the whole value", name)
		}
		return name, unescape.Replace(quoted[1]) + quoted[2], rest, nil
	}
	line, rest, _ := strings.Cut(s, "\n")
	value = strings.TrimSpace(endComment.ReplaceAllString(line, ""))
	if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
		return "", "", "", fmt.Errorf("%s has no closing quote", name)
	}
	return name, value, rest, nil
}
