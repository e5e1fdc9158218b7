package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
)

func TestRunsAreFoundWithOrWithoutSearchAttributes(t *testing.T) {
	t.Parallel()
	for _, namespace := range []string{"default", "bare"} {
		t.Run(namespace, func(t *testing.T) {
			t.Parallel()
			p, indexed := attached(t), namespace == "default"
			if !indexed {
				_, err := p.temporal.WorkflowService().RegisterNamespace(p.ctx(), &workflowservice.RegisterNamespaceRequest{
					Namespace: namespace, WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
				})
				require.NoError(t, err)
				p.Env["TEMPORAL_NAMESPACE"], p.temporal = namespace, dial(t, client.Options{HostPort: sharedServer(t), Namespace: namespace})
				p.runs = starter.New(p.temporal, starter.Options{TaskQueue: p.queue, Namespace: namespace})
				p.Until("the namespace", func() bool { _, err := p.runs.Find(p.ctx(), starter.Filter{}); return err == nil })
			}
			p.worker = p.Worker()
			agent, odd := unique("found"), unique(`x' OR '1'='1\`)
			p.Agent(agent, "approval: ask")
			request := fixed(`send("x")`)
			request.Agent = agent
			approved, waits, terminated := p.start(inSession(agent, request)), p.start(request), p.start(request)
			for _, id := range []string{approved, waits, terminated} {
				p.asked(id, "task-1")
			}
			require.NoError(t, p.runs.Answer(p.ctx(), approved, plait.AnswerSignal{Step: "task-1", Approve: new(true)}))
			succeeded(t, p.wait(approved))
			require.NoError(t, p.temporal.TerminateWorkflow(p.ctx(), terminated, "", "a test"))
			rejected := p.run(plait.Request{Agent: odd, Input: "q"}).RequestID

			// Temporal's lists lag behind its runs.
			finds := func(filter starter.Filter, want ...string) {
				filter.Agents, filter.Limit = []string{agent, odd}, 2
				p.Until(fmt.Sprint(filter, " to find ", want), func() bool {
					var ids []string
					for {
						page, err := p.runs.Find(p.ctx(), filter)
						require.NoError(t, err)
						for _, run := range page.Runs {
							ids = append(ids, run.RequestID)
						}
						if filter.After = page.Next; page.Next == "" {
							return slices.Equal(want, ids)
						}
					}
				})
			}
			finds(starter.Filter{Since: time.Now().Add(-time.Hour)}, waits, rejected, terminated, approved)
			finds(starter.Filter{Since: time.Now().Add(time.Hour)})
			finds(starter.Filter{Session: agent}, approved)
			for status, want := range map[plait.Status][]string{
				starter.StatusWaiting: {waits}, plait.StatusRunning: nil, plait.StatusOK: {approved},
				plait.StatusError: nil, plait.StatusRejected: {rejected}, plait.StatusCancelled: {terminated},
			} {
				finds(starter.Filter{Status: status}, want...)
			}
			assert.Regexp(t, waits+` +waiting`, p.exits(0, "list", "--agent", agent, "--status", "waiting", "--since", "1d").Stdout)
			if !indexed {
				p.worker.UntilSaid("temporal operator search-attribute create --namespace bare --name PlaitAgent --type Keyword")
				p.worker.Kill() // so that nobody can tell whether it waits
				finds(starter.Filter{Status: starter.StatusWaiting}, waits)
				finds(starter.Filter{Status: plait.StatusRunning}, waits)
				return
			}
			count, err := p.temporal.CountWorkflow(p.ctx(), &workflowservice.CountWorkflowExecutionsRequest{
				Query: `PlaitStatus="ok" AND PlaitAgent="` + agent + `" AND PlaitSession="` + agent + `" OR PlaitFailure="agent_not_found" AND WorkflowId="` + rejected + `"`,
			})
			require.NoError(t, err)
			assert.EqualValues(t, 2, count.GetCount())
		})
	}
}

func TestOfTwoPeopleInTheConsoleOneDecidesAndTheOtherIsTold(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "approval: ask")
	id := p.start(fixed(`send("x")`))
	p.asked(id, "task-1")
	server := p.Spawn("serve", "http", "--listen", "127.0.0.1:0")
	server.UntilSaid("Console   ")
	address := regexp.MustCompile(`Console   (\S+)`).FindStringSubmatch(server.Stderr())[1] + "/console/run?id=" + id
	read := func(response *http.Response, err error) string {
		if !assert.NoError(t, err) {
			return ""
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return string(page)
	}
	seal := regexp.MustCompile(`name="seal" value="(\w+)"`).FindStringSubmatch(read(http.Get(address)))[1] //nolint:bodyclose // read closes it

	var people sync.WaitGroup
	pages := make([]string, 2)
	for i, button := range []string{"yes", "no"} {
		people.Go(func() {
			pages[i] = read(http.PostForm(address, url.Values{"step": {"task-1"}, "seal": {seal}, "do": {button}})) //nolint:bodyclose // read closes it
		})
	}
	people.Wait()
	decisions := p.wait(id).Decisions
	require.Len(t, decisions, 1)
	if !decisions[0].Proceed {
		slices.Reverse(pages)
	}
	assert.NotContains(t, pages[0], "not applied")
	assert.Contains(t, pages[1], "Your decision was not applied: this had been decided already")
}
