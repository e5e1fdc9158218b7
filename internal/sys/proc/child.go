package proc

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Child is a running program.
type Child struct {
	// Stdin closes when the child exits, which ends a blocked write.
	Stdin io.WriteCloser
	// Stdout and Stderr end once the child has exited and what it wrote has
	// been read, whoever else holds the pipes. The caller closes them.
	Stdout, Stderr io.ReadCloser

	process  *os.Process
	done     chan struct{}
	exitCode int
}

// Start starts a long-lived program. A missing one gives an error that wraps
// [exec.ErrNotFound].
func Start(c Command) (*Child, error) {
	cmd, err := c.prepare()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := openPipes()
	if err != nil {
		return nil, fmt.Errorf("cannot start %q: %w", c.Argv[0], err)
	}
	defer theirs.close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs[0], theirs[1], theirs[2]
	release, err := startGroup(cmd)
	if err != nil {
		ours.close()
		return nil, startError(c.Argv[0], err)
	}
	stdout, stderr := &outputPipe{file: ours[1]}, &outputPipe{file: ours[2]}
	child := &Child{Stdin: ours[0], Stdout: stdout, Stderr: stderr, process: cmd.Process, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The exit code says the same.
		release()
		child.exitCode = exitCode(cmd.ProcessState)
		_ = child.Stdin.Close()
		close(child.done)
		stdout.finish()
		stderr.finish()
	}()
	return child, nil
}

// Done closes once the child has exited and its group has been killed.
func (c *Child) Done() <-chan struct{} { return c.done }

// ExitCode waits for the child and returns what [Output.ExitCode] describes.
func (c *Child) ExitCode() int {
	<-c.done
	return c.exitCode
}

// Stop ends the child and waits for it. It closes the child's input, then asks
// it to terminate, waiting up to grace after each, and then kills it.
func (c *Child) Stop(grace time.Duration) {
	if grace > 0 {
		_ = c.Stdin.Close()
		if !c.exitsWithin(grace) {
			terminate(c.process)
			c.exitsWithin(grace)
		}
	}
	_ = c.process.Kill()
	<-c.done
}

func (c *Child) exitsWithin(limit time.Duration) bool {
	select {
	case <-c.done:
		return true
	case <-time.After(limit):
		return false
	}
}

func (c Command) prepare() (*exec.Cmd, error) {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return nil, errors.New("the command is empty: name a program to run")
	}
	name := c.Argv[0]
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return nil, startError(name, err)
	}
	// Left to exec, this would be reported as a missing program.
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("cannot start %q: its working directory %q does not exist", name, dir)
	}
	var path string
	switch {
	case filepath.IsAbs(name):
		path, err = exec.LookPath(name)
	case filepath.Base(name) != name:
		path, err = exec.LookPath(filepath.Join(dir, name))
	default:
		path, err = searchPath(name, c.Env)
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot start %q: %w", name, notFoundError{})
	}
	if err != nil {
		return nil, startError(name, err)
	}
	return &exec.Cmd{Path: path, Args: c.Argv, Dir: dir, Env: c.Env}, nil
}

type notFoundError struct{}

func (notFoundError) Error() string { return "command not found; install it or correct its path" }
func (notFoundError) Unwrap() error { return exec.ErrNotFound }

func startError(name string, err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	hint := ""
	switch {
	case errors.Is(err, fs.ErrPermission):
		hint = "; make it executable"
	case errors.Is(err, fs.ErrNotExist):
		hint = "; the interpreter on its #! line is missing"
	case errors.Is(err, syscall.ENOEXEC):
		hint = "; a script needs a #! line"
	}
	return fmt.Errorf("cannot start %q: %w%s", name, err, hint)
}

// pipes holds one end each of standard input, output and error.
type pipes [3]*os.File

func openPipes() (ours, theirs pipes, err error) {
	for i := range ours {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			ours.close()
			theirs.close()
			return ours, theirs, err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	return ours, theirs, nil
}

func (p pipes) close() {
	for _, file := range p {
		_ = file.Close()
	}
}
