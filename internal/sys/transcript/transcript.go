// Package transcript tests a pure machine against the files in testdata. A line
// is an event, and the indented lines under it are what the machine makes of it.
package transcript

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the indented lines of the transcripts")

// Event is a line: a name, then arguments, of which those with an = are options.
type Event struct {
	*testing.T
	Verb string
	Args []string
	out  *strings.Builder
}

// Play gives each file's events to a machine of its own.
func Play(t *testing.T, machine func() func(Event)) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			want, apply := strings.ReplaceAll(string(data), "\r\n", "\n"), machine()
			var out strings.Builder
			for line := range strings.Lines(want) {
				if strings.HasPrefix(line, " ") {
					continue
				}
				out.WriteString(line)
				if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
					apply(Event{t, words[0], words[1:], &out})
				}
			}
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(out.String()), 0o644))
				return
			}
			require.Equal(t, want, out.String())
		})
	}
}

// Say writes a line under the event.
func (e Event) Say(format string, args ...any) { fmt.Fprintf(e.out, "  "+format+"\n", args...) }

// Option is the value of name=value, "yes" for the bare name, or else empty.
func (e Event) Option(name string) string {
	for _, word := range e.Args {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return value
		} else if word == name {
			return "yes"
		}
	}
	return ""
}

// Has reports whether the event has an option.
func (e Event) Has(name string) bool { return e.Option(name) != "" }

// Numbers reads a list such as 1,2,3.
func (e Event) Numbers(list string) (numbers []int) {
	for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		n, err := strconv.Atoi(word)
		require.NoError(e, err)
		numbers = append(numbers, n)
	}
	return numbers
}

// Number reads one number. An empty word is 0.
func (e Event) Number(word string) int { return append(e.Numbers(word), 0)[0] }

// RoundTrip is what is left of a machine after continue-as-new.
func RoundTrip[T any](t testing.TB, machine *T) *T {
	data, err := json.Marshal(machine)
	require.NoError(t, err)
	again := new(T)
	require.NoError(t, json.Unmarshal(data, again))
	return again
}
