package research_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

var notes = regexp.MustCompile(`(?s)# (\w+).*\$([\d.]+) a terabyte`)

// row stands in for a model that reads one vendor's notes. Its first reply
// about Granary breaks the schema, to show the repair.
func row(request plait.ModelRequest) string {
	prompt := request.Messages[0].Content
	found := notes.FindStringSubmatch(prompt)
	if found[1] == "Granary" && len(request.Messages) == 1 {
		return `{"vendor": "Granary", "usd_per_tb_month": "cheap"}`
	}
	return fmt.Sprintf(`{"vendor": %q, "usd_per_tb_month": %s, "eu_region": %t}`, found[1], found[2], strings.Contains(prompt, "Frankfurt"))
}

func TestAListFoundAtRunTimeBecomesATableInOneRound(t *testing.T) {
	plan, err := os.ReadFile("vendors.plan")
	require.NoError(t, err)
	model := new(testsuite.Model).Planner(string(plan)).Always(plait.RoleLLM, testsuite.From(row))

	result, err := testsuite.Harness{Dir: ".", Model: model}.Run(t.Context(), plait.Request{Agent: "research", Input: "Compare the vendors."})

	require.NoError(t, err)
	require.Equal(t, plait.StatusOK, result.Status, result.Message)
	require.JSONEq(t, `[
		{"vendor": "Cairn", "usd_per_tb_month": 6.5, "eu_region": true},
		{"vendor": "Granary", "usd_per_tb_month": 1.8, "eu_region": false},
		{"vendor": "Holdfast", "usd_per_tb_month": 21, "eu_region": true}]`, string(result.Output))
	require.Len(t, model.Requests(plait.RolePlanner, plait.RoleJoiner), 1)
	require.Len(t, model.Requests(plait.RoleLLM), 4)
}
