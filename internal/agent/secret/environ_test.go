package secret

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithout(t *testing.T) {
	assert.Equal(t, []string{"KEY2=b", "X=KEY"}, Without([]string{"KEY=a=b", "KEY2=b", "X=KEY"}, []string{"KEY"}))
	assert.NotNil(t, Without([]string{"KEY=a"}, []string{"KEY"}))
}
