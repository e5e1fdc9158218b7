package tool

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExpandingAReachCopiesIt(t *testing.T) {
	reach := func(v string) Reach {
		return Reach{Command: v, Args: []string{v}, Cwd: v, URL: v, Env: map[string]string{"K": v}, Headers: map[string]string{"H": v}}
	}
	expand := func(value string) (string, error) {
		if value == "unset" {
			return "", errors.New("not set")
		}
		return strings.ToUpper(value), nil
	}
	written := reach("a")
	got, err := written.Expand(expand)
	require.NoError(t, err)
	assert.Equal(t, reach("A"), got)
	assert.Equal(t, reach("a"), written)

	_, err = Reach{Env: map[string]string{"K": "unset"}}.Expand(expand)
	assert.EqualError(t, err, "env.K: not set")
}
