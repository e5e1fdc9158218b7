package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// Each report is a signal in the parent's history, which cannot end while the
// sub-agent runs. So a report shows only the first asks, and spending is news
// only once it has grown by a part in reportedGrowth.
const (
	maxReportedAsks, maxReportedBytes = 50, 128 << 10
	reportedGrowth                    = 32
)

// uplink keeps a sub-agent's parent informed.
type uplink struct {
	*scope
	inbox      *inbox
	chores     *chores
	calls      *calls
	tasks      *tasks
	bookkeeper *bookkeeper

	// tokens and spent, in tasks, are the spending that the parent last heard of.
	tokens, spent int
	sending       bool
}

// tell sends one report at a time, so that they arrive in order.
func (u *uplink) tell() {
	spent := u.budget.Tokens()-u.tokens > u.tokens/reportedGrowth ||
		u.tasks.Graph.Accepted && u.budget.Tasks-u.spent > u.spent/reportedGrowth
	if book := u.bookkeeper.Book; book != nil && book.Due(reportedGrowth) {
		u.untold = true
	}
	if u.Parent == nil || u.sending || !u.untold && !spent {
		return
	}
	u.tokens, u.spent, u.untold, u.sending = u.budget.Tokens(), u.tasksSpent(), false, true
	u.spawn(u.lasting, func(ctx workflow.Context) {
		u.report(ctx, false)
		u.sending = false
	})
}

// tasksSpent leaves out a borrower's draft, which its claim covers.
func (u *uplink) tasksSpent() int {
	return u.budget.FirmTasks(u.budget.Debt != nil && !u.tasks.Graph.Accepted)
}

func (u *uplink) report(ctx workflow.Context, last bool) {
	report := protocol.ChildReport{Job: u.Parent.Job, Last: last, Usage: u.budget.Usage, Tasks: u.tasksSpent(), Ignored: u.inbox.takeUnreported()}
	if debt := u.budget.Debt; debt != nil {
		report.Claim = debt.Claim
	}
	if book := u.bookkeeper.Book; book != nil {
		report.Writes = book.Tell()
	}
	if last && u.Parent.Atomic {
		deeds := protocol.Deeds{All: u.Undos.Made(), Fell: u.Undos.Fell != 0}
		packed, err := pack(ctx, u.chores, deeds)
		if report.Deeds = &packed; err != nil {
			report.Deeds = &protocol.Packed[protocol.Deeds]{Whole: deeds}
		}
	}
	if last && u.Run.Simulate {
		listed := u.tasks.simulated()
		packed, err := pack(ctx, u.chores, listed)
		if report.Simulated = &packed; err != nil {
			packed = protocol.Packed[[]protocol.Simulated]{Whole: listed}
		}
	}
	if u.ending != nil {
		report.Answer, report.Forced, report.Unsent = u.ending.answer, u.Forced, u.calls.Unsent
	} else {
		report.Lacks = u.calls.lacks()
		for asks, bytes := u.desk.Waiting(), 0; len(asks) > 0 && len(report.Waiting) < maxReportedAsks && bytes < maxReportedBytes; asks = asks[1:] {
			report.Waiting, bytes = append(report.Waiting, asks[0]), bytes+len(jsonx.Must(asks[0]))
		}
	}
	// This fails only if the parent has closed, and then nobody needs the news.
	_ = workflow.SignalExternalWorkflow(ctx, u.info.ParentWorkflowExecution.ID, "", protocol.SignalChild, report).Get(ctx, nil)
}
