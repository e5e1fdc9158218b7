//go:build interop && unix

package interop

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

// stack runs the services of docker-compose.yml as processes: the same scripts
// and variables, with loopback addresses in place of the containers'.
type stack struct {
	*rig.Project
	t        *testing.T
	services map[string]service
	// bin has temporal-server and temporal-sql-tool, and source is their module.
	bin, source string
}

// startStack starts PostgreSQL and a stock Temporal server, and returns that server's address.
func startStack(t *testing.T, p *rig.Project) string {
	s := &stack{Project: p, t: t, services: composeServices(t), bin: t.TempDir()}
	need(t, "temporal")
	s.buildTemporal()
	database := s.startPostgres()
	for range 2 { // the jobs run again at each `docker compose up`
		s.job("schema", map[string]string{"SQL_HOST": "127.0.0.1", "SQL_PORT": database})
	}
	address := s.startTemporal(database)
	for range 2 {
		s.job("namespace", map[string]string{"TEMPORAL_ADDRESS": address})
	}
	return address
}

// buildTemporal builds the programs of Temporal's images, at the version in
// go.mod. They need a few modules more, which go into a copy of that file.
func (s *stack) buildTemporal() {
	dir := s.t.TempDir()
	for _, name := range []string{"go.mod", "go.sum"} {
		copyFile(s.t, filepath.Join(checkout(s.t), name), filepath.Join(dir, name))
	}
	for name, path := range map[string]string{"temporal-server": "cmd/server", "temporal-sql-tool": "cmd/tools/sql"} {
		output(s.t, in(s.t, dir, "go", "build", "-mod=mod", "-ldflags=-s -w", "-o", filepath.Join(s.bin, name), "go.temporal.io/server/"+path))
	}
	s.source = strings.TrimSpace(output(s.t, in(s.t, dir, "go", "list", "-m", "-f", "{{.Dir}}", "go.temporal.io/server")))
}

// environ is a service's variables, with changes.
func (s *stack) environ(name string, changes map[string]string) []string {
	variables := maps.Clone(s.services[name].Environment)
	maps.Copy(variables, changes)
	environ := []string{"PATH=" + s.bin + ":" + os.Getenv("PATH"), "HOME=" + s.Env["HOME"]}
	for name, value := range variables {
		environ = append(environ, name+"="+value)
	}
	return environ
}

func (s *stack) job(name string, changes map[string]string) {
	job := s.services[name]
	script := strings.ReplaceAll(job.Command[0], "/etc/temporal/schema", filepath.Join(s.source, "schema"))
	command := in(s.t, s.bin, job.Entrypoint[0], slices.Concat(job.Entrypoint[1:], []string{script})...)
	command.Env = s.environ(name, changes)
	output(s.t, command)
}

func (s *stack) startTemporal(database string) string {
	changes := map[string]string{"POSTGRES_SEEDS": "127.0.0.1", "DB_PORT": database, "BIND_ON_IP": "127.0.0.1"}
	names := []string{"FRONTEND_HTTP_PORT"}
	for _, role := range []string{"FRONTEND", "HISTORY", "MATCHING", "WORKER"} {
		names = append(names, role+"_GRPC_PORT", role+"_MEMBERSHIP_PORT")
	}
	for i, port := range lowPorts(len(names)) {
		changes[names[i]] = port
	}
	command := exec.Command(filepath.Join(s.bin, "temporal-server"), "start")
	command.Dir, command.Env = s.bin, s.environ("temporal", changes)
	server, address := s.Start(command), "127.0.0.1:"+changes["FRONTEND_GRPC_PORT"]
	s.Until("Temporal to listen", func() bool {
		if server.Exited() {
			exit := server.Wait()
			s.t.Fatalf("Temporal ended: %s%s", exit.Stdout, exit.Stderr)
		}
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	return address
}

// lowPorts finds free ports under 32768, as Temporal keeps them in a SMALLINT column.
func lowPorts(n int) (ports []string) {
	for len(ports) < n {
		port := strconv.Itoa(20_000 + rand.N(12_000))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			defer listener.Close()
			ports = append(ports, port)
		}
	}
	return ports
}

// startPostgres returns the port of a new database server.
func (s *stack) startPostgres() string {
	t, settings := s.t, s.services["postgres"].Environment
	dir, err := os.MkdirTemp("", "plait-postgres-") // t.TempDir is closed to other users
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.WriteFile(filepath.Join(dir, "password"), []byte(settings["POSTGRES_PASSWORD"]), 0o644))
	bin, owner := postgresBin(t), unprivileged(t, dir)
	prepare := func(name string, args ...string) *exec.Cmd {
		command := exec.Command(filepath.Join(bin, name), args...)
		command.Dir, command.Env, command.SysProcAttr = dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: owner}
		return command
	}
	output(t, prepare("initdb", "-D", "data", "-U", settings["POSTGRES_USER"], "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"))

	port := lowPorts(1)[0]
	server := s.Start(prepare("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""))
	t.Cleanup(func() {
		if !server.Exited() { // killed, it would leave its children and shared memory behind
			server.Signal(syscall.SIGINT)
			server.Wait()
		}
	})
	server.UntilSaid("ready to accept connections")
	return port
}

// postgresBin looks on PATH, and then where Debian keeps the server's programs.
func postgresBin(t *testing.T) string {
	onPath, _ := exec.LookPath("initdb")
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	path := cmp.Or(append([]string{onPath}, debian...)...)
	require.NotEmpty(t, path, "this test needs PostgreSQL's initdb on PATH")
	return filepath.Dir(path)
}

// unprivileged gives dir to a user that PostgreSQL will run as. It is nil unless the tests run as root.
func unprivileged(t *testing.T, dir string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	require.NoError(t, err)
	owner := new(syscall.Credential)
	_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &owner.Uid, &owner.Gid)
	require.NoError(t, err)
	require.NoError(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	return owner
}
