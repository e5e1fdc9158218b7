package mcptools

import (
	"context"
	"time"

	"go.uber.org/zap"
)

// keep opens a connection, pings it when a call has timed out, and closes it
// when it is retired, idle or the pool closes.
func (p *Pool) keep(c *connection) {
	if !p.open(c) {
		return
	}
	defer p.finishCheck(c, true)
	defer c.session.close(p.limits.grace)
	idle := time.NewTimer(p.limits.idle)
	defer idle.Stop()
	for {
		select {
		case <-p.life.Done():
			return
		case <-c.wake:
		case <-idle.C:
		}
		p.mu.Lock()
		left := p.limits.idle
		if c.users == 0 {
			left -= time.Since(c.lastUsed)
		}
		done, suspect := c.users == 0 && (c.retired || left <= 0), c.checked != nil
		if done {
			p.retire(c)
		}
		p.mu.Unlock()
		if done || suspect && !p.check(c) {
			return
		}
		idle.Reset(left)
	}
}

func (p *Pool) open(c *connection) bool {
	session, err := p.dial(c.server)
	p.mu.Lock()
	defer p.mu.Unlock()
	c.session, c.err, c.lastUsed = session, err, time.Now()
	close(c.opened)
	if err != nil {
		p.retire(c)
	}
	return err == nil
}

// check pings the server, and reports whether its connection is still open.
func (p *Pool) check(c *connection) bool {
	ctx, cancel := context.WithTimeout(p.life, p.limits.ping)
	defer cancel()
	if c.session.responsive(ctx) || p.life.Err() != nil {
		p.finishCheck(c, false)
		return true
	}
	p.log.Warn("MCP server did not answer a ping; the next call connects anew", zap.String("server", c.server.Name))
	p.mu.Lock()
	inUse := c.users > 0
	p.mu.Unlock()
	// A server that takes one call at a time may only be busy with another, so
	// it gets to finish. An unused one goes before its successor starts, in case
	// it holds a port or a lock.
	if !inUse {
		c.session.close(p.limits.grace / impatience)
	}
	p.finishCheck(c, true)
	return inUse
}

// finishCheck lets in the calls that waited for a ping.
func (p *Pool) finishCheck(c *connection, retire bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if retire {
		p.retire(c)
	}
	if c.checked != nil {
		close(c.checked)
		c.checked = nil
	}
}
