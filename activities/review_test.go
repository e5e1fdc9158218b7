package activities_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// listing lists the writes of a plan, none of which has run.
func (r *rig) listing(plan string, input protocol.ReviewInput) (listing protocol.Listing, changes []plait.Change) {
	admitted := r.admit(plait.Request{Plan: plan + "\n9. finish(1)"})
	require.Nil(r, admitted.Rejection)
	input.Run = admitted.Run
	for _, step := range unpack(r, unpack(r, admitted.Admission).Fixed.Steps) {
		input.Writes.Whole = append(input.Writes.Whole, protocol.Proposed{Step: step, Awaited: step.Uses, Needs: step.Deps})
	}
	listing = unpack(r, run[protocol.Packed[protocol.Listing]](r, protocol.ActivityReview, input))
	require.NoError(r, json.Unmarshal(listing.List.JSON, &changes))
	return listing, changes
}

func payer() *probe {
	return &probe{ToolSpec: plait.ToolSpec{Name: "pay", Effect: plait.EffectWrite, InputSchema: []byte(`{"type":"object","properties":{"n":{"type":"integer"}}}`)}}
}

func TestAReviewSaysWhyAWriteIsNotListed(t *testing.T) {
	pay := payer()
	r := newRig(t, plait.Agent{Tools: map[string]plait.ToolSettings{"probe": {Approval: plait.ApprovalDeny}}}, pay, newProbe(plait.EffectWrite, nil))
	listing, changes := r.listing(`1. pay($item) for $item in [1, {"a": 1}]
2. probe()
3. pay(3) after $2
4. pay($item) for $item in $1
5. pay($item) for $item in [5, 6]
6. pay(6) if 1 > 2
7. pay($1[0])`, protocol.ReviewInput{Room: 3})
	require.Equal(t, map[int][]int{1: {1}, 7: {0}}, listing.Items)
	require.Equal(t, plait.Change{Step: "task-7", Tool: "pay", Arguments: []byte(`{"n":"$1[0]"}`), References: []string{"n"}, Needs: []string{"task-1"}}, changes[1])
	require.Regexp(t, `^Make these 2 changes\?
task-1.2 .*it will fail, as the argument n .*
task-2 .*the agent denies the tool.
task-4 .*it will ask for its own approval.
task-5 .*it will fail, as .*$`, listing.Prompt)
	require.Zero(t, pay.calls.Load())
}

func TestAReviewTestsAskIfOnlyWhereItCan(t *testing.T) {
	const plan = "1. pay(60)\n2. pay($1)\n3. pay(70)"
	for _, c := range []struct {
		askIf string
		below bool
		why   string
	}{
		{"total.n > 100", false, "ask_if is true: total.n > 100 (total.n is 130)"},
		{"total.n > 100", true, ""},
		{"args.n > 60", true, "ask_if is true: args.n > 60"},
	} {
		r := newRig(t, plait.Agent{Tools: map[string]plait.ToolSettings{"pay": {AskIf: c.askIf}}}, payer())
		_, changes := r.listing(plan, protocol.ReviewInput{Below: c.below})
		require.Equal(t, []string{"", "", c.why}, []string{changes[0].Why, changes[1].Why, changes[2].Why})
	}
}
