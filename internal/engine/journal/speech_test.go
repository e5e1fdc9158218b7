package journal

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWordsAreTakenOnlyInOrderAndFromTheLatestAttempt(t *testing.T) {
	var j Journal
	j.Hear(1, 1, Piece{"a", 0, "It is"})
	j.Hear(1, 1, Piece{"a", 5, " lost"})
	j.Hear(1, 1, Piece{"a", 5, " lost"})
	j.Hear(1, 1, Piece{"a", 20, " after a gap"})
	j.Hear(1, 2, Piece{"b", 0, "It was"})
	j.Hear(1, 1, Piece{"a", 0, "a zombie"})
	j.Hear(1, 2, Piece{"c", 6, " a twin"})
	j.Unsay(1, 1)
	j.Say(1, "It was found")
	said := j.Read(End).Said
	j.Unsay(1, AnyAttempt)
	j.Unsay(1, AnyAttempt)
	j.Hear(2, 1, Piece{"d", 0, "Next"})

	var told []string
	for _, e := range j.Read(0).Events {
		told = append(told, cmp.Or(e.Text, string(e.Kind)))
	}
	require.Equal(t, "It is| lost|unsaid|It was| found|unsaid|Next", strings.Join(told, "|"))
	for answer, want := range map[string]string{"It was found": "", "It was found.": ".", "It was": "It was", "It was lost, too": "It was lost, too"} {
		rest, follows := said.Rest(answer)
		require.Equal(t, want, rest)
		require.Equal(t, rest != answer, follows)
	}
}

func TestAPageHoldsOnlySoManyWords(t *testing.T) {
	var j Journal
	for i := range 10 {
		j.Say(1, strings.Repeat("x", (i+1)*pageBytes/2))
	}
	require.Len(t, j.Read(0).Events, 2)
}
