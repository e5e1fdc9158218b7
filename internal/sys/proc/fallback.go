//go:build !unix

package proc

import (
	"os"
	"os/exec"
	"time"
)

func startGroup(cmd *exec.Cmd) (release func(), err error) { return func() {}, cmd.Start() }

func terminate(process *os.Process) { _ = process.Kill() }

func exitCode(state *os.ProcessState) int { return state.ExitCode() }

func searchPath(name string, _ []string) (string, error) { return exec.LookPath(name) }

// outputPipe reads a child's output without waiting long for other writers.
type outputPipe struct{ file *os.File }

// finish gives the reader a moment, since these pipes have no deadlines.
func (p *outputPipe) finish() { time.AfterFunc(2*time.Second, func() { _ = p.file.Close() }) }

func (p *outputPipe) Read(buffer []byte) (int, error) { return p.file.Read(buffer) }

func (p *outputPipe) Close() error { return p.file.Close() }
