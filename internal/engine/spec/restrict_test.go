package spec_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
)

func TestWhatReadOnlyAndOfflineAdmit(t *testing.T) {
	silent, online, offline := plait.ToolSpec{}, plait.ToolSpec{Network: true}, plait.ToolSpec{Offline: true}
	for name, c := range map[string]struct {
		kind              spec.Kind
		declared          plait.ToolSpec
		setting           *bool
		readOnly, offline string
	}{
		"silent":                 {spec.KindMCP, silent, nil, "warned", "denied"},
		"declares none":          {spec.KindMCP, offline, nil, "admitted", "admitted"},
		"declares some":          {spec.KindMCP, online, nil, "denied", "denied"},
		"declares both":          {spec.KindGo, plait.ToolSpec{Network: true, Offline: true}, nil, "denied", "denied"},
		"vouched for":            {spec.KindActivity, silent, new(false), "admitted", "admitted"},
		"overruled to none":      {spec.KindMCP, online, new(false), "admitted", "admitted"},
		"overruled to some":      {spec.KindBuiltin, offline, new(true), "denied", "denied"},
		"a built-in is known":    {spec.KindBuiltin, online, new(false), "denied", "denied"},
		"a sub-agent has a file": {spec.KindAgent, silent, new(false), "warned", "denied"},
	} {
		o := spec.Offer{ToolSpec: c.declared, Alias: "probe", Kind: c.kind}
		o.Name, o.Effect = "probe", plait.EffectRead
		tool := configured(t, plait.Agent{Tools: settings{"*": {Network: c.setting}}}, o)
		verdict := func(controls spec.Controls) string {
			agent := spec.Agent{Tools: []spec.Tool{tool}, Controls: controls}
			if err := agent.CheckControls(); err != nil {
				assert.Equal(t, plait.CodeToolPolicyDenied, spec.Coded(err, "").Code, name)
				assert.ErrorContains(t, err, "probe", name)
				return "denied"
			} else if agent.Unvouched() != "" {
				return "warned"
			}
			return "admitted"
		}
		assert.Equal(t, "admitted", verdict(spec.Controls{}), name)
		assert.Equal(t, c.readOnly, verdict(spec.Controls{ReadOnly: true}), name)
		assert.Equal(t, c.offline, verdict(spec.Controls{Offline: true}), name)
		assert.Equal(t, o.Offline, tool.Offer().Offline, "%s: the setting outlived its agent", name)
		assert.Equal(t, o.Network, tool.Offer().Network, "%s: the setting outlived its agent", name)
	}
}

func TestReadOnlyKnowsABuiltInWriteByWhatItDoes(t *testing.T) {
	o := spec.Offer{ToolSpec: plait.ToolSpec{Name: "write_file", Offline: true}, Alias: "write_file", Kind: spec.KindBuiltin}
	agent := spec.Agent{Tools: []spec.Tool{configured(t, plait.Agent{Tools: settings{"*": {Effect: plait.EffectRead}}}, o)}}
	agent.Controls = spec.Controls{Offline: true}
	require.NoError(t, agent.CheckControls())
	agent.Controls = spec.Controls{ReadOnly: true}
	assert.ErrorContains(t, agent.CheckControls(), "write_file")
}

func TestARejectionCountsTheToolsThatItDoesNotName(t *testing.T) {
	agent := spec.Agent{Controls: spec.Controls{Offline: true}}
	for i := range 23 {
		agent.Tools = append(agent.Tools, spec.Tool{Name: fmt.Sprint("t", i)})
	}
	assert.ErrorContains(t, agent.CheckControls(), "t19 and 3 more;")
}

func TestARequestCanSetOfflineButNotLiftIt(t *testing.T) {
	on, off := plait.Controls{Offline: new(true)}, plait.Controls{Offline: new(false)}
	for _, pair := range [][2]plait.Controls{{on, {}}, {off, on}} {
		agent, err := spec.Build(plait.Agent{Controls: pair[0]}, plait.Request{Controls: pair[1]}, "")
		require.NoError(t, err)
		assert.True(t, agent.Controls.Offline)
	}
	_, err := spec.Build(plait.Agent{Controls: on}, plait.Request{Controls: off}, "")
	assert.Equal(t, plait.CodeToolPolicyDenied, spec.Coded(err, "").Code)
}
