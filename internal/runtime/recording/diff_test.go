package recording

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADifferenceDeepInALongLineIsShown(t *testing.T) {
	long := strings.Repeat("é", 5000)
	shown := lineDifference("first\n"+long+"old"+long+"\nlast", "first\n"+long+"new"+long+"\nlast")
	lines := strings.Split(shown, "\n")
	require.Equal(t, []string{"line 2 (- recorded, + now):", "  first"}, lines[:2])
	require.Regexp(t, `^- …é+oldé+…$`, lines[2])
	require.Regexp(t, `^\+ …é+newé+…$`, lines[3])
	require.Len(t, lines, 4)
	require.Less(t, len(shown), 400)
}
