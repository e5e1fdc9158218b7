package embedded

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
)

func count(t *testing.T, c client.Client, query string) int {
	t.Helper()
	list, err := c.ListWorkflow(limit(t), &workflowservice.ListWorkflowExecutionsRequest{Query: query})
	assert.NoError(t, err)
	return len(list.GetExecutions())
}

func get(t *testing.T, url string) string {
	t.Helper()
	status, body := send(t, http.MethodGet, url, func(*http.Request) {})
	require.Equal(t, http.StatusOK, status, body)
	return body
}

func send(t *testing.T, method, url string, edit func(*http.Request)) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(limit(t), method, url, strings.NewReader("{}"))
	require.NoError(t, err)
	edit(request)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestServer(t *testing.T) {
	link := join(t, Options{State: newState(t), Host: true, UI: true})
	c := connect(t, link)
	work(t, c)

	t.Run("keeps runs for a year", func(t *testing.T) {
		space, err := c.WorkflowService().DescribeNamespace(limit(t), &workflowservice.DescribeNamespaceRequest{Namespace: "default"})
		require.NoError(t, err)
		assert.Equal(t, 365*24*time.Hour, space.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration())
	})

	t.Run("answers a burst of listings, up to date", func(t *testing.T) {
		run := start(t, c, Stages, []int{1})
		require.NoError(t, run.Get(limit(t), nil))
		var group sync.WaitGroup
		for range 100 {
			group.Go(func() {
				assert.Equal(t, 1, count(t, c, "ExecutionStatus = 'Completed' AND WorkflowId = '"+run.GetID()+"'"))
			})
		}
		group.Wait()
	})

	// Temporal hands ten or more to its worker service unless told not to.
	t.Run("ends many children with their parent", func(t *testing.T) {
		run := start(t, c, Parent, 12)
		require.NoError(t, run.Get(limit(t), nil))
		query := "ExecutionStatus = 'Terminated' AND ParentWorkflowId = '" + run.GetID() + "'"
		assert.Eventually(t, func() bool { return count(t, c, query) == 12 }, eventually, often)
	})

	t.Run("cancels an activity that sends no heartbeat", func(t *testing.T) {
		run := start(t, c, Hung)
		<-hanging
		require.NoError(t, c.CancelWorkflow(limit(t), run.GetID(), ""))
		err := run.Get(limit(t), nil)
		assert.True(t, temporal.IsCanceledError(err), err)
	})

	t.Run("runs schedules", func(t *testing.T) {
		schedule, err := c.ScheduleClient().Create(limit(t), client.ScheduleOptions{
			ID: "now", TriggerImmediately: true,
			Action: &client.ScheduleWorkflowAction{Workflow: Sleeper, Args: []any{time.Millisecond}, TaskQueue: testQueue},
		})
		require.NoError(t, err)
		assert.Eventually(t, func() bool { return count(t, c, "WorkflowType = 'Sleeper'") == 1 }, eventually, often)
		assert.Contains(t, get(t, link.UIURL()+"/api/v1/namespaces/default/schedules"), schedule.GetID())
	})

	t.Run("serves the Web UI", func(t *testing.T) {
		run := park(t, c)
		workflows := link.UIURL() + "/api/v1/namespaces/default/workflows"
		assert.Contains(t, get(t, link.UIURL()+"/namespaces/default/workflows"), "<html")
		assert.Contains(t, get(t, workflows), run.GetID())
		assert.Contains(t, get(t, workflows+"/"+run.GetID()+"/history"), "WORKFLOW_EXECUTION_STARTED")
		settings := get(t, link.UIURL()+"/api/v1/settings")
		assert.Contains(t, settings, `"NotifyOnNewVersion":false`)
		assert.Contains(t, settings, `"DisableNewsFetch":true`)

		terminate := workflows + "/" + run.GetID() + "/terminate"
		from := func(site string) func(*http.Request) {
			return func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", site) }
		}
		status, _ := send(t, http.MethodPost, terminate, from("cross-site"))
		assert.Equal(t, http.StatusForbidden, status)
		status, _ = send(t, http.MethodGet, workflows, func(r *http.Request) { r.Host = "other.test" })
		assert.Equal(t, http.StatusForbidden, status)
		status, body := send(t, http.MethodPost, terminate, from("same-origin"))
		require.Equal(t, http.StatusOK, status, body)
		described, err := c.DescribeWorkflowExecution(limit(t), run.GetID(), "")
		require.NoError(t, err)
		assert.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_TERMINATED, described.GetWorkflowExecutionInfo().GetStatus())
	})
}

func TestTheNextHostListsWhatTheLastFinished(t *testing.T) {
	state := newState(t)
	for finished := range 4 {
		link := join(t, Options{State: state})
		c := connect(t, link)
		require.Equal(t, finished, count(t, c, "ExecutionStatus = 'Completed'"))
		w := work(t, c)
		require.NoError(t, start(t, c, Stages, []int{}).Get(limit(t), nil))
		w.Stop()
		require.NoError(t, link.Close())
	}
}

func TestAWorkflowOutlivesItsStickyWorker(t *testing.T) {
	state := newState(t)
	c := connect(t, join(t, Options{State: state}))
	first := spawn(t, role{Options: Options{State: state}, Work: true})
	run := park(t, c)
	first.kill()
	work(t, c)
	assert.NotZero(t, wake(t, c, run))
}

func TestFinishedTasksAreNotLeftForTheNextHost(t *testing.T) {
	link := join(t, Options{State: newState(t)})
	c := connect(t, link)
	work(t, c)
	require.NoError(t, start(t, c, Stages, []int{1, 1}).Get(limit(t), nil))
	assert.Eventually(t, func() bool {
		var left int
		err := link.server.store.main.pool.QueryRow("SELECT count(*) FROM transfer_tasks").Scan(&left)
		return err == nil && left == 0
	}, 20*time.Second, often, "Temporal's default would keep them for 30 s")
}
