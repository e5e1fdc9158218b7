package rig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plait-run/plait"
)

// Command prepares a plait command in the project, for [Project.Start].
func (p *Project) Command(args ...string) *exec.Cmd {
	p.tb.Helper()
	command := exec.Command(cmp.Or(p.Binary, Binary(p.tb)), args...)
	command.Dir = p.Dir
	dieWithParent(command)
	for name, value := range p.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	return command
}

// Process is a running command. It is killed when the test ends.
type Process struct {
	project        *Project
	command        *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// Start starts a command and collects its output.
func (p *Project) Start(command *exec.Cmd) *Process {
	p.tb.Helper()
	process := &Process{project: p, command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = &process.stdout, &process.stderr
	command.WaitDelay = time.Second // a child may have inherited the pipes
	p.must(command.Start())
	go func() {
		defer close(process.exited)
		_ = command.Wait() // the exit code says it all
	}()
	p.tb.Cleanup(func() {
		if process.Kill(); p.tb.Failed() && process.Stderr() != "" {
			p.tb.Logf("%s said: %s", process, tail(process.Stderr()))
		}
	})
	return process
}

// Spawn starts a plait command in the background.
func (p *Project) Spawn(args ...string) *Process {
	p.tb.Helper()
	return p.Start(p.Command(args...))
}

// Plait runs a plait command to its end.
func (p *Project) Plait(args ...string) Exit {
	p.tb.Helper()
	return p.Spawn(args...).Wait()
}

// JSON runs a plait command with --json, decodes what it prints, and returns its exit code.
func (p *Project) JSON(into any, args ...string) int {
	p.tb.Helper()
	exit := p.Plait(slices.Concat(args, []string{"--json"})...)
	exit.Decode(into)
	return exit.Code
}

// Result is [Project.JSON] for the commands that print a run's result.
func (p *Project) Result(args ...string) (result plait.Result, code int) {
	p.tb.Helper()
	code = p.JSON(&result, args...)
	return result, code
}

func (p *Process) String() string {
	return "`plait " + tail(strings.Join(p.command.Args[1:], " ")) + "`"
}

// PID is the process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// CPU is the processor time that the process used. It must have ended.
func (p *Process) CPU() time.Duration {
	return p.command.ProcessState.UserTime() + p.command.ProcessState.SystemTime()
}

// Stderr is what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal. Windows has none but [os.Kill].
func (p *Process) Signal(signal os.Signal) {
	p.project.tb.Helper()
	p.project.must(p.command.Process.Signal(signal))
}

// Kill sends SIGKILL to this one process, and returns once it is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it may have ended already
	<-p.exited
}

// UntilSaid waits for text on the process's standard error.
func (p *Process) UntilSaid(text string) {
	p.project.tb.Helper()
	if !p.says(text) {
		p.project.tb.Fatalf("%s ended without saying %q: %s", p, text, tail(p.Stderr()))
	}
}

func (p *Process) says(text string) bool {
	p.project.tb.Helper()
	p.project.Until(p.String()+" to say "+text, func() bool { return p.Exited() || strings.Contains(p.Stderr(), text) })
	return strings.Contains(p.Stderr(), text)
}

// Wait waits for the process to end.
func (p *Process) Wait() Exit {
	p.project.tb.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.project.tb.Fatalf("%s did not end in %v: %s", p, Patience, tail(p.Stderr()))
	}
	return Exit{p.command.ProcessState.ExitCode(), p.stdout.String(), p.Stderr(), p}
}

// Exit is how a command ended.
type Exit struct {
	// Code is -1 after a fatal signal.
	Code           int
	Stdout, Stderr string

	process *Process
}

// Decode reads standard output as JSON.
func (e Exit) Decode(into any) {
	tb := e.process.project.tb
	tb.Helper()
	if err := json.Unmarshal([]byte(e.Stdout), into); err != nil {
		tb.Fatalf("%s exited %d without JSON (%v): %s", e.process, e.Code, err, tail(e.Stderr))
	}
}

// Result reads standard output as a run's result.
func (e Exit) Result() (result plait.Result) {
	e.process.project.tb.Helper()
	e.Decode(&result)
	return result
}

// output can be read while a process writes it.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}
