//go:build unix

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// The watchdog reads a group id, then blocks on a pipe that only this process
// can write to. The kernel closes that pipe however this process dies.
const watchdogScript = `trap '' HUP INT TERM; read -r group || exit; read -r _; kill -s KILL -- "-$group"`

var watchdogShell = "/bin/sh"

// startGroup starts cmd in its own group. Call release once cmd has been
// waited for, to kill the rest of the group.
func startGroup(cmd *exec.Cmd) (release func(), err error) {
	// A session rather than just a group: a background group that reads the
	// terminal is suspended, where a session without one fails at once.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	watch, dismiss := startWatchdog()
	if err := cmd.Start(); err != nil {
		dismiss()
		return nil, err
	}
	group := cmd.Process.Pid
	watch(group)
	return func() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
		dismiss()
	}, nil
}

// startWatchdog does nothing on a system that has no shell.
func startWatchdog() (watch func(group int), dismiss func()) {
	cmd := &exec.Cmd{
		Path: watchdogShell, Args: []string{"sh", "-c", watchdogScript}, Dir: "/", Env: []string{},
		// Out of our group, so that it outlives a signal sent to all of it.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	pipe, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return func(int) {}, func() {}
	}
	watch = func(group int) { _, _ = fmt.Fprintln(pipe, group) }
	dismiss = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return watch, dismiss
}

func terminate(process *os.Process) { _ = syscall.Kill(-process.Pid, syscall.SIGTERM) }

func exitCode(state *os.ProcessState) int {
	if state == nil {
		return -1
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// searchPath prefers the child's PATH to ours. It passes over relative entries,
// which would let a file in the workspace stand in for a system command.
func searchPath(name string, env []string) (string, error) {
	for _, variable := range slices.Backward(env) {
		list, ok := strings.CutPrefix(variable, "PATH=")
		if !ok {
			continue
		}
		for _, dir := range filepath.SplitList(list) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
				return path, nil
			}
		}
		return "", exec.ErrNotFound
	}
	return exec.LookPath(name)
}
