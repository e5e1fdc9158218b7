package tool

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAlias(t *testing.T) {
	for name, want := range map[string]string{
		"a.b": "a.b", "a-b": "a-b", "a/b": "a_b", "a b": "a_b", "a_B9": "a_B9", "née": "née", "查询 订单": "查询_订单", "a\u202eb": "a_b", "\xff": "_",
		"": "_", "2fa": "_2fa", ".a": "_.a", "-a": "_-a", "a.": "a_", "a..": "a._", ".": "_", "a-": "a-",
	} {
		assert.Equal(t, want, Alias(name), name)
		assert.Equal(t, want, Alias(want), "an alias is its own alias")
	}
}
