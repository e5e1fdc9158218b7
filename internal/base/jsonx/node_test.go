package jsonx

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNodesKnowTheirLines(t *testing.T) {
	nodes, failure := Nodes([]byte("\n1.50 {\"a\\n\":\n [true,\n\n  \"x\"],\n \"a\\n\": 9007199254740993}\n"))
	require.Nil(t, failure)
	require.Len(t, nodes, 2)
	assert.Equal(t, Node{Raw: []byte("1.50"), Line: 2}, nodes[0])
	assert.Empty(t, nodes[0].Children())

	members := nodes[1].Children()
	require.Equal(t, []Node{
		{Key: "a\n", KeyLine: 2, Line: 3, Raw: []byte("[true,\n\n  \"x\"]")},
		{Key: "a\n", KeyLine: 6, Line: 6, Raw: []byte("9007199254740993")},
	}, members)
	assert.Equal(t, []Node{{Line: 3, Raw: []byte("true")}, {Line: 5, Raw: []byte(`"x"`)}}, members[0].Children())
}

func TestNodesLocateASyntaxError(t *testing.T) {
	for source, line := range map[string]int{"x": 1, "{}\n[1,\n2,\n]": 4, "1\n2\n{\"cut\":\n[": 4, "[]\n\n]": 3} {
		_, failure := Nodes([]byte(source))
		require.NotNil(t, failure, source)
		assert.Equal(t, line, failure.Line, "%q: %v", source, failure)
	}
}
