package workflows

import (
	"github.com/plait-run/plait/internal/engine/budget"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/schedule"
)

// loans carries the budget's loans between a run and its sub-agents.
type loans struct {
	*scope
	pace  *pace
	calls *calls
	graph *schedule.Graph
}

// open lends to a call's sub-agent, and returns the first grant. A replay needs
// none, as it runs one sub-agent at a time.
func (l *loans) open(c *call) *protocol.Grant {
	if l.version < protocol.VersionLoans || l.Admission.Replay {
		return nil
	}
	c.child.loan = l.budget.Lend(c.Serial)
	l.balance()
	c.child.granted = c.child.loan.Grant.Serial
	return new(c.child.loan.Grant)
}

// balance moves the limits to where they are needed.
func (l *loans) balance() {
	if !l.budget.Shared() {
		return
	}
	changed, news := l.budget.Balance(l.demand())
	for _, loan := range changed {
		l.pass(l.calls.running[loan.Job].child)
	}
	if news {
		l.asksChanged()
	}
}

// pass sends a sub-agent its grant, if it can be told and has not been.
func (l *loans) pass(c *child) {
	if c.started && c.loan != nil && c.loan.Grant.Serial > c.granted {
		c.granted = c.loan.Grant.Serial
		c.send(l.lasting, protocol.SignalGrant, c.loan.Grant)
	}
}

func (l *loans) mayConsult() bool { return !l.budget.Shared() || l.budget.MayConsult(l.demand()) }

func (l *loans) demand() budget.Demand {
	demand := budget.Demand{Calls: l.graph.Calls, Waiting: len(l.desk.Waiting()) > 0, Draft: !l.graph.Accepted, Quiet: l.pace.draining}
	if !l.pace.draining {
		demand.Ready = l.graph.Ready(l.Admission.Controls.Concurrency)
	}
	return demand
}
