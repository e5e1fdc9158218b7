package rig

import (
	"net"
	"slices"
	"strconv"
)

// Dev is a running `plait dev`.
type Dev struct {
	*Process
	// Address is the Temporal server's host:port, and UIURL the Web UI's.
	Address, UIURL string
}

// Dev starts `plait dev` on free ports, and returns once its worker polls.
func (p *Project) Dev(args ...string) *Dev {
	p.tb.Helper()
	for tries := 1; ; tries++ {
		port, uiPort := strconv.Itoa(FreePort(p.tb)), strconv.Itoa(FreePort(p.tb))
		process := p.Spawn(slices.Concat([]string{"dev", "--port", port, "--ui-port", uiPort}, args)...)
		if process.says("Web UI    ") {
			return &Dev{process, "127.0.0.1:" + port, "http://127.0.0.1:" + uiPort}
		}
		if tries == 3 { // another process can take a free port first
			p.tb.Fatalf("plait dev did not start: %s", tail(process.Stderr()))
		}
	}
}

// Worker starts `plait worker`, and returns once it polls.
func (p *Project) Worker(args ...string) *Process {
	p.tb.Helper()
	process := p.Spawn(slices.Concat([]string{"worker"}, args)...)
	process.UntilSaid("Worker    task queue")
	return process
}

// Use points the project's later commands at a Temporal server and a task queue.
func (p *Project) Use(address, taskQueue string) {
	p.Env["TEMPORAL_ADDRESS"], p.Env["PLAIT_TASK_QUEUE"] = address, taskQueue
}

// FreePort is a loopback port that was free a moment ago.
func FreePort(tb TB) int {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatalf("rig: %v", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
