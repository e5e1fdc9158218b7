package mcptools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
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
	*duplex
	child *proc.Child
	log   *zap.Logger
	// writing is held while a line is written.
	writing chan struct{}
}

func startStdio(w *wire, command proc.Command, grace time.Duration, log *zap.Logger) (*duplex, error) {
	child, err := proc.Start(command)
	if err != nil {
		return nil, err
	}
	t := &stdio{child: child, log: log, writing: make(chan struct{}, 1)}
	t.duplex = newDuplex(w, t.writeLine)
	lastWords, ended := make(chan string, 1), make(chan struct{})
	w.stop = func(grace time.Duration) { child.Stop(grace); <-ended }
	go func() { lastWords <- t.logStderr() }()
	go func() {
		defer close(ended)
		t.readStdout()
		child.Stop(grace)
		cause := exitError(child.ExitCode(), <-lastWords)
		if w.life.Err() == nil {
			log.Warn("MCP server exited", zap.Int("status", child.ExitCode()))
		}
		w.end(cause)
	}()
	return t.duplex, nil
}

func exitError(status int, stderr string) error {
	if stderr == "" {
		return fmt.Errorf("it exited with status %d and wrote nothing to stderr; check its command and args", status)
	}
	return fmt.Errorf("it exited with status %d; its last stderr: %s", status, stderr)
}

// writeLine lets a line finish even after ctx ends, since half of one would
// spoil the next call's.
func (t *stdio) writeLine(ctx context.Context, out *outgoing) error {
	if t.life.Err() != nil {
		return transient(context.Cause(t.life))
	}
	select {
	case t.writing <- struct{}{}:
	case <-ctx.Done():
		return interrupted(ctx)
	}
	out.exchange.sent.Store(true)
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
		out.exchange.sent.Store(false)
	case <-ctx.Done():
		return interrupted(ctx)
	}
	// A closed input nearly always means an exit, which will explain it better.
	select {
	case <-t.life.Done():
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	return transient(stale("it stopped reading its input"))
}

func (t *stdio) readStdout() {
	defer t.child.Stdout.Close()
	reader, line := bufio.NewReaderSize(t.child.Stdout, 64<<10), frame{limit: t.limit}
	for {
		err := line.readLine(reader)
		t.receiveLine(&line)
		line.reset()
		if err != nil {
			return
		}
	}
}

func (t *stdio) receiveLine(line *frame) {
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
	t.receive(message)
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
