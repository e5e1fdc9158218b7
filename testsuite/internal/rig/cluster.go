package rig

import (
	"os/exec"
	"strconv"
)

// Cluster starts the Temporal CLI's development server, and returns its address. Unlike
// `plait dev` it has a cluster's defaults and services. Its namespace has the search attributes.
func (p *Project) Cluster() (address string) {
	p.tb.Helper()
	port := strconv.Itoa(FreePort(p.tb))
	args := []string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--log-level", "error"}
	for _, name := range []string{"PlaitAgent", "PlaitSession", "PlaitStatus", "PlaitFailure"} {
		args = append(args, "--search-attribute", name+"=Keyword")
	}
	server, address := p.Start(p.temporal(args)), "127.0.0.1:"+port
	p.Until("the cluster", func() bool {
		if server.Exited() {
			p.tb.Fatalf("temporal did not start: %s", tail(server.Stderr()))
		}
		return p.Start(p.temporal([]string{"workflow", "count", "--query", "PlaitFailure = ''", "--address", address})).Wait().Code == 0
	})
	return address
}

// Temporal runs the Temporal CLI to its end, on the server that the project uses.
func (p *Project) Temporal(args ...string) Exit {
	p.tb.Helper()
	return p.Start(p.temporal(args)).Wait()
}

func (p *Project) temporal(args []string) *exec.Cmd {
	command := exec.Command("temporal", args...)
	command.Env = []string{"HOME=" + p.Env["HOME"], "TEMPORAL_ADDRESS=" + p.Env["TEMPORAL_ADDRESS"]}
	dieWithParent(command)
	return command
}
