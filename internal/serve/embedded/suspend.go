package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// suspend gives up the server and the task queues for as long as sleep takes, so
// that other commands go on meanwhile.
func (l *Link) suspend(sleep func()) {
	l.changing.Lock()
	defer l.changing.Unlock()
	l.standDown()
	if err := errors.Join(l.stopHosting(), l.queues.without(sleep)); err != nil {
		l.fail(fmt.Errorf("hand the project's server over: %w", err))
	}
	l.standBy()
}

// watchHost names a host that has stopped without handing over, as under SIGSTOP
// or a debugger. Nothing else can be done, since it has the database.
func (l *Link) watchHost(ctx context.Context) {
	for named := 0; ctx.Err() == nil; {
		if host, _ := l.election.host(); host == nil || host.Process == os.Getpid() || !silent(ctx, host.Address) {
			named = 0
		} else if named != host.Process && l.options.Notice != nil {
			named = host.Process
			l.options.Notice(fmt.Sprintf("The plait command that hosts this project's server (process %d) does not answer. "+
				"If it is suspended, resume it or end it, and this command will go on.", host.Process))
		}
		select {
		case <-ctx.Done():
		case <-time.After(patience):
		}
	}
}

// silent reports whether a port is open and nobody is behind it. A gRPC server speaks first.
func silent(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = conn.SetReadDeadline(time.Now().Add(patience)); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return errors.Is(err, os.ErrDeadlineExceeded)
}
