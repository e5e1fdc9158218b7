package plan_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/schema"
)

func TestWhatAwaitsAStepIsFoundWhereverItIsRead(t *testing.T) {
	for source, want := range map[string]string{
		`3. pay(a=${1}, b=${2}.id)`:                    `["b"] true`,
		`3. pay(a=${1}[${2}], b=len(${2}))`:            `["a","b"] true`,
		`3. pay(a={"k": ["x ${2}"]}, b=failed(${2}))`:  `["a","b"] true`,
		`3. pay(a=1) after ${2}`:                       `null true`,
		`3. pay(a=1) if failed(${2})`:                  `null false`,
		`3. pay(a=${x}) for $x in unique(${2}[*].ids)`: `null false`,
	} {
		compiled, err := plan.Compile(source)
		require.NoError(t, err, source)
		names, known := compiled.Awaiting([]int{2})
		first, _ := json.Marshal(names)
		second, _ := json.Marshal(known)
		assert.Equal(t, want, string(first)+" "+string(second), source)
	}
}

func TestAReferenceThatAnEditLeavesAloneGetsItsValue(t *testing.T) {
	input, err := schema.Compile([]byte(`{"type":"object","required":["id"],"properties":{"id":{"type":"integer"},"cents":{"type":"integer"},"note":{"type":"string"}}}`))
	require.NoError(t, err)
	tool := plan.Tool{Name: "pay", Schema: input, Params: []string{"id", "cents", "note"}}
	compiled, err := plan.Compile(`3. pay(id=${2.id}, cents=${1}, note="\$2 off ${1}")`)
	require.NoError(t, err)
	before := plan.Scope{Results: map[int]*plan.Value{1: plan.NewWrapped([]byte(`90`), "", nil)}, Awaited: []int{2}}
	after := plan.Scope{Results: map[int]*plan.Value{1: before.Results[1], 2: plan.NewWrapped([]byte(`{"id":7}`), "", nil)}, Awaited: []int{2}}

	shown, err := compiled.Preview(before, 0, tool, nil)
	require.NoError(t, err)
	assert.JSONEq(t, `{"id":"$2.id","cents":90,"note":"$2 off 90"}`, string(shown))

	for edit, want := range map[string]string{
		`{"id":"$2.id","cents":45,"note":"$2 off 90"}`: `{"id":7,"cents":45,"note":"$2 off 90"}`,
		`{"id":8}`: `{"id":8}`,
	} {
		_, err = compiled.Preview(before, 0, tool, []byte(edit))
		require.NoError(t, err)
		sent, err := compiled.Edited(after, 0, tool, []byte(edit))
		require.NoError(t, err)
		assert.JSONEq(t, want, string(sent))
	}
	for edit, want := range map[string]string{
		`{"id":"$2.id","cents":"many"}`: "cents",
		`{"cents":1}`:                   "id",
		`{"id":1,"note":"see ${2.id}"}`: "would be sent as text",
	} {
		_, err = compiled.Preview(before, 0, tool, []byte(edit))
		assert.ErrorContains(t, err, want, edit)
	}
}
