package mcptools

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/sys/proc"
)

const (
	maxLogLineBytes = 4 << 10
	// stderrTailBytes has room for the cause above a stack trace.
	stderrTailBytes = 2 << 10
)

// stdio talks to a child process, one JSON message a line.
type stdio struct {
	child *proc.Child
	log   *zap.Logger
	inbox *inbox
	// writing is held while a line is written.
	writing chan struct{}
	ending  atomic.Bool
}

func startStdio(command proc.Command, limits limits, log *zap.Logger) (*stdio, error) {
	child, err := proc.Start(command)
	if err != nil {
		return nil, err
	}
	t := &stdio{child: child, log: log, inbox: newInbox(), writing: make(chan struct{}, 1)}
	lastWords := make(chan string, 1)
	go func() { lastWords <- t.logStderr() }()
	go func() {
		t.readStdout(limits.message)
		stopped := t.ending.Swap(true)
		child.Stop(limits.grace)
		cause := exitError(child.ExitCode(), <-lastWords)
		if stopped {
			cause = errClosed
		} else {
			log.Warn("MCP server exited", zap.Int("status", child.ExitCode()))
		}
		t.inbox.end(cause)
	}()
	return t, nil
}

func exitError(status int, stderr string) error {
	if stderr == "" {
		return fmt.Errorf("it exited with status %d and wrote nothing to stderr; check its command and args", status)
	}
	return fmt.Errorf("it exited with status %d; its last stderr: %s", status, stderr)
}

func (t *stdio) exchange(ctx context.Context, out *outgoing) (json.RawMessage, error) {
	return t.inbox.exchange(ctx, out, t.send)
}

// send lets a line finish even after ctx ends, since half of one would spoil
// the next call's.
func (t *stdio) send(ctx context.Context, out *outgoing) error {
	select {
	case t.writing <- struct{}{}:
	case <-ctx.Done():
		return notSent(interrupted(ctx))
	}
	written := make(chan int, 1)
	go func() {
		n, _ := t.child.Stdin.Write(out.body)
		<-t.writing
		written <- n
	}()
	select {
	case n := <-written:
		// A server may act on a last line that lacks only its newline.
		if n >= len(out.body)-1 {
			return nil
		}
		return notSent(t.deaf(ctx))
	case <-ctx.Done():
		return interrupted(ctx)
	}
}

// deaf explains a closed input, which nearly always means an exit.
func (t *stdio) deaf(ctx context.Context) error {
	select {
	case <-t.inbox.ended:
		return transient(t.inbox.cause)
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	return transient(stale("it stopped reading its input"))
}

func (t *stdio) readStdout(limit int) {
	defer t.child.Stdout.Close()
	reader, line := bufio.NewReaderSize(t.child.Stdout, 64<<10), frame{limit: limit}
	for {
		err := line.readLine(reader)
		t.receive(&line)
		line.reset()
		if err != nil {
			return
		}
	}
}

func (t *stdio) receive(line *frame) {
	// Output with no newline of its own ends up in front of the next message.
	start := max(bytes.Index(line.data, []byte(`{"`)), 0)
	if bytes.HasPrefix(line.data, []byte("{")) {
		start = 0
	}
	message := parseMessage(&frame{data: line.data[start:], overflow: line.overflow})
	if message == nil || message.JSONRPC != "2.0" {
		t.logLine("stdout", line.data)
		return
	}
	t.logLine("stdout", line.data[:start])
	t.inbox.deliver(message)
	respond(t, message, "")
}

// logStderr returns the last of what it logged.
func (t *stdio) logStderr() string {
	defer t.child.Stderr.Close()
	reader := bufio.NewReaderSize(t.child.Stderr, maxLogLineBytes)
	var tail []byte
	for {
		line, err := reader.ReadSlice('\n')
		t.logLine("stderr", line)
		tail = append(tail, line...)
		tail = tail[max(len(tail)-stderrTailBytes, 0):]
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return strings.TrimSpace(strings.ToValidUTF8(string(tail), ""))
		}
	}
}

func (t *stdio) logLine(stream string, line []byte) {
	if line = bytes.TrimSpace(line); len(line) > 0 {
		shown := text.Safe(string(line[:min(len(line), maxLogLineBytes)]))
		t.log.Info("MCP server output", zap.String("stream", stream), zap.String("line", shown))
	}
}

func (t *stdio) broken() bool { return t.ending.Load() || isClosed(t.child.Done()) }

func (t *stdio) close(grace time.Duration) {
	t.ending.Store(true)
	t.child.Stop(grace)
	<-t.inbox.ended
}
