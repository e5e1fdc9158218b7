//go:build unix

package proc

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// maxPipeBytes is the most that a pipe holds. Anything past it was written
// after the child's exit, by a descendant that left the group.
const maxPipeBytes = 1 << 20

// outputPipe reads a child's output without waiting for other writers.
type outputPipe struct {
	file    *os.File
	drained int
}

// finish says that the child has exited, so all that it wrote is in the pipe.
func (p *outputPipe) finish() { _ = p.file.SetReadDeadline(time.Unix(1, 0)) }

func (p *outputPipe) Read(buffer []byte) (int, error) {
	n, err := p.file.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return p.drain(buffer)
	}
	return n, err
}

// drain reads what is already there. The pipe is in non-blocking mode.
func (p *outputPipe) drain(buffer []byte) (n int, err error) {
	raw, err := p.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
	if err != nil || n <= 0 || p.drained >= maxPipeBytes {
		return 0, io.EOF
	}
	p.drained += n
	return n, nil
}

func (p *outputPipe) Close() error { return p.file.Close() }
