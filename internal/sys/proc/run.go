// Package proc runs other programs so that they leave nothing behind.
//
// On Unix each child leads its own process group, which is killed when the
// child exits, when it is stopped, and when this process dies, even by SIGKILL.
// Only a descendant that leaves the group on purpose, as a daemon does, gets
// away. Elsewhere just the child itself is killed.
package proc

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync"
)

const defaultMaxOutput = 1 << 20

// Command is a program to run. No shell reads it.
type Command struct {
	// Argv[0] is looked up in Env's PATH, or in Dir if it is a relative path.
	Argv []string
	Dir  string
	// Env is the whole environment. Nil means that of this process.
	Env []string
	// Stdin and MaxOutput are for [Run]. It keeps the first MaxOutput bytes of
	// each stream, 1 MiB when zero, and discards the rest.
	Stdin     []byte
	MaxOutput int
}

// Output is what a command left.
type Output struct {
	Stdout, Stderr []byte
	// ExitCode is 128 plus the signal's number when a signal ended the command.
	ExitCode  int
	Truncated bool
}

// Run runs a command to its end. A non-zero exit is not an error: Run fails
// only when the command cannot start, or with ctx's error and the output so far
// when ctx ends first.
func Run(ctx context.Context, c Command) (Output, error) {
	if err := ctx.Err(); err != nil {
		return Output{}, err
	}
	child, err := Start(c)
	if err != nil {
		return Output{}, err
	}
	var (
		out            Output
		cutOut, cutErr bool
		streams        sync.WaitGroup
	)
	limit := cmp.Or(max(c.MaxOutput, 0), defaultMaxOutput)
	streams.Go(func() { out.Stdout, cutOut = head(child.Stdout, limit) })
	streams.Go(func() { out.Stderr, cutErr = head(child.Stderr, limit) })
	streams.Go(func() {
		_, _ = child.Stdin.Write(c.Stdin) // A command need not read its input.
		_ = child.Stdin.Close()
	})
	select {
	case <-child.Done():
	case <-ctx.Done():
		err = ctx.Err()
		child.Stop(0)
	}
	streams.Wait()
	out.ExitCode, out.Truncated = child.ExitCode(), cutOut || cutErr
	return out, err
}

// head reads on past the limit, so that the writer never blocks.
func head(stream io.ReadCloser, limit int) (kept []byte, truncated bool) {
	defer stream.Close()
	var buffer bytes.Buffer
	_, _ = buffer.ReadFrom(io.LimitReader(stream, int64(limit)))
	dropped, _ := io.Copy(io.Discard, stream)
	return buffer.Bytes(), dropped > 0
}
