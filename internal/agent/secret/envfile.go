package secret

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

// EnvFile is what a file of NAME=value lines adds to an environment. Its
// warnings, like the errors of [ReadEnvFile], never hold a value.
type EnvFile struct {
	Values map[string]string
	// Warnings name the values with a dollar sign that may have been meant another way.
	Warnings []string

	environment func(string) (string, bool)
	// added counts the bytes that references have brought in.
	added int
}

// ReadEnvFile takes export, comments, and single or double quotes, which may
// span lines. It leaves out the variables that environment has. Outside single
// quotes, a value may refer to those and to the lines above it.
func ReadEnvFile(path string, environment func(string) (string, bool)) (*EnvFile, error) {
	data, err := readHead(path, plait.MaxTextBytes+1)
	if err != nil {
		return nil, fmt.Errorf("cannot read the env file: %w", err)
	}
	if len(data) > plait.MaxTextBytes {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB for an env file; keep only NAME=value lines in it", path)
	}
	f := &EnvFile{Values: map[string]string{}, environment: environment}
	rest := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.Decode(data))
	for number := 1; rest != ""; {
		line, after, _ := strings.Cut(rest, "\n")
		if !blank(line) {
			var a assignment
			where := fmt.Sprintf("%s:%d", path, number)
			if a, after, err = readAssignment(rest); err == nil {
				err = f.set(where, a)
			} else if _, unreadable := text.Check(line); unreadable != nil {
				err = unreadable
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", where, err)
			}
		}
		number, rest = number+strings.Count(rest[:len(rest)-len(after)], "\n"), after
	}
	return f, nil
}

func readHead(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func blank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// assignment holds a value as written, between its quotes if it has any.
type assignment struct{ name, value, quote string }

var (
	assigned    = regexp.MustCompile(`^[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=`)
	endComment  = regexp.MustCompile(`[ \t]#.*`)
	quotedValue = regexp.MustCompile(`(?s)^[ \t]*(?:(")((?:[^"\\]|\\.)*)"|'([^']*)')`)
	unescape    = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\$`, "$", `\\`, `\`)
	// special matches an escape, $NAME, ${NAME}, ${NAME:-default} or ${NAME-default},
	// and the other dollar signs that mean something to a shell.
	special = regexp.MustCompile(`\\.|\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?:(:?-)((?:[^{}]|\{[^{}]*\})*))?\}|[${(])`)
)

func readAssignment(s string) (a assignment, rest string, err error) {
	match := assigned.FindStringSubmatch(s)
	if match == nil {
		return a, "", errors.New("expected NAME=value")
	}
	a.name, s = match[1], s[len(match[0]):]
	if quoted := quotedValue.FindStringSubmatch(s); quoted != nil {
		tail, rest, _ := strings.Cut(s[len(quoted[0]):], "\n")
		if !blank(tail) {
			return a, "", fmt.Errorf("%s has text after its closing quote; quote the whole value", a.name)
		}
		return assignment{a.name, quoted[2] + quoted[3], cmp.Or(quoted[1], "'")}, rest, nil
	}
	line, rest, _ := strings.Cut(s, "\n")
	a.value = strings.TrimSpace(endComment.ReplaceAllString(line, ""))
	if strings.HasPrefix(a.value, `"`) || strings.HasPrefix(a.value, "'") {
		return a, "", fmt.Errorf("%s has no closing quote", a.name)
	}
	return a, rest, nil
}

// set expands all of a value's references or none, as it may be a password.
func (f *EnvFile) set(where string, a assignment) error {
	if _, taken := f.environment(a.name); taken {
		return nil
	}
	if _, err := text.Check(a.value); err != nil {
		return err
	}
	value, e := a.value, expansion{file: f, quoted: a.quote == `"`}
	if a.quote != "'" {
		value = e.expand(a.value)
	}
	switch {
	case f.added > plait.MaxTextBytes:
		return fmt.Errorf("%s takes the file's references past the limit of 1 MiB; use fewer of them", a.name)
	case e.obstacle != "":
		value = e.literal(a.value)
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s: %s was not expanded, as %s. If its $ is plain text, put the value in single quotes", where, a.name, e.obstacle))
	case e.bare:
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s: a $NAME in %s was expanded. If that is meant, write ${NAME}; if not, put the value in single quotes", where, a.name))
	}
	f.Values[a.name] = value
	return nil
}

// expansion is that of one value.
type expansion struct {
	file *EnvFile
	// quoted means double quotes, and bare that a reference had no braces.
	quoted, bare bool
	// obstacle is why the value cannot be expanded.
	obstacle string
}

func (e *expansion) literal(s string) string {
	if e.quoted {
		return unescape.Replace(s)
	}
	return s
}

func (e *expansion) expand(s string) string {
	return special.ReplaceAllStringFunc(s, func(match string) string {
		if match[0] == '\\' && (e.quoted || match != `\$`) {
			return e.literal(match)
		}
		parts := special.FindStringSubmatch(match)
		bare, braced, operator, fallback := parts[1], parts[2], parts[3], parts[4]
		value, set := e.file.environment(bare + braced)
		if !set {
			value, set = e.file.Values[bare+braced]
		}
		switch {
		case operator != "" && !set, operator == ":-" && value == "":
			return e.expand(fallback)
		case set:
			e.bare = e.bare || bare != ""
			if e.file.added += len(value); e.file.added <= plait.MaxTextBytes {
				return value
			}
		case braced != "":
			e.obstacle = cmp.Or(e.obstacle, braced+" is not set above it or in the environment")
		default: // what follows the sign may be part of a password, so it is not shown
			e.obstacle = cmp.Or(e.obstacle, "a $ in it does not name a variable that is set")
		}
		return match
	})
}
