//go:build unix

package proc

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const addressVariable = "PROC_TEST_ADDRESS"

func init() {
	roles["grandchild"] = grandchild
	roles["launch and exit"] = func() { launch(false) }
	roles["launch a daemon"] = func() { launch(true) }
	roles["launch and stay"] = func() { launch(false); time.Sleep(time.Minute) }
	roles["worker"] = func() { _, _ = Run(context.Background(), withAddress("launch and stay", os.Getenv(addressVariable))) }
	roles["stubborn"] = func() { signal.Ignore(syscall.SIGTERM); roles["idle"]() }
	roles["idle"] = func() { fmt.Print("r"); time.Sleep(time.Minute) }
}

func withAddress(role, address string) Command {
	c := self(role)
	c.Env = append(c.Env, addressVariable+"="+address)
	return c
}

// grandchild holds a connection to the test for as long as it lives, and exits
// when the test hangs up. Unlike a process id, that tells a zombie from the living.
func grandchild() {
	conn, err := net.Dial("tcp", os.Getenv(addressVariable))
	if err != nil {
		panic(err)
	}
	_ = os.NewFile(3, "ready").Close()
	_, _ = io.Copy(io.Discard, conn)
}

// launch starts a grandchild that shares this process's pipes.
func launch(daemon bool) {
	ready, theirs, _ := os.Pipe()
	c := withAddress("grandchild", os.Getenv(addressVariable))
	cmd := &exec.Cmd{
		Path: c.Argv[0], Env: c.Env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: daemon},
	}
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	_ = theirs.Close()
	_, _ = io.Copy(io.Discard, ready)
	fmt.Print("launched")
}

// family returns a command with a grandchild, and a way to wait for its connection.
func family(t *testing.T, role string) (Command, func() net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return withAddress(role, listener.Addr().String()), func() net.Conn {
		require.NoError(t, listener.(*net.TCPListener).SetDeadline(time.Now().Add(20*time.Second)))
		conn, err := listener.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
}

func requireDies(t *testing.T, conn net.Conn) {
	t.Helper()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(20*time.Second)))
	_, err := conn.Read(make([]byte, 1))
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the grandchild is still alive")
}

func TestGrandchildDiesWhenTheCommandExits(t *testing.T) {
	defer func(shell string) { watchdogShell = shell }(watchdogShell)
	for _, watchdogShell = range []string{watchdogShell, filepath.Join(t.TempDir(), "no-shell")} {
		c, accept := family(t, "launch and exit")
		got, err := Run(t.Context(), c)
		require.NoError(t, err)
		assert.Equal(t, "launched", string(got.Stdout))
		requireDies(t, accept())
	}
}

func TestGrandchildDiesWithTheContext(t *testing.T) {
	c, accept := family(t, "launch and stay")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() { _, err := Run(ctx, c); ended <- err }()
	conn := accept()
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	requireDies(t, conn)
}

func TestGrandchildDiesWhenWeAreKilled(t *testing.T) {
	if _, err := os.Stat(watchdogShell); err != nil {
		t.Skip("the watchdog needs a shell")
	}
	for name, sign := range map[string]int{"alone": 1, "with our group": -1} {
		t.Run(name, func(t *testing.T) {
			c, accept := family(t, "worker")
			worker := &exec.Cmd{Path: c.Argv[0], Env: c.Env, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
			require.NoError(t, worker.Start())
			conn := accept()
			require.NoError(t, syscall.Kill(sign*worker.Process.Pid, syscall.SIGKILL))
			require.Error(t, worker.Wait())
			requireDies(t, conn)
		})
	}
}

func TestDaemonHoldingThePipesDoesNotHangRun(t *testing.T) {
	c, accept := family(t, "launch a daemon")
	c.Stdin = make([]byte, 1<<20)
	got, err := Run(t.Context(), c)
	accept()
	require.NoError(t, err)
	assert.Equal(t, "launched", string(got.Stdout))
}

func TestStopEscalates(t *testing.T) {
	for role, test := range map[string]struct {
		grace time.Duration
		want  syscall.Signal
	}{"idle": {500 * time.Millisecond, syscall.SIGTERM}, "stubborn": {10 * time.Millisecond, syscall.SIGKILL}} {
		child, err := Start(self(role))
		require.NoError(t, err)
		_, err = child.Stdout.Read(make([]byte, 1))
		require.NoError(t, err)
		child.Stop(test.grace)
		assert.Equal(t, 128+int(test.want), child.ExitCode(), role)
		require.NoError(t, child.Stdout.Close())
		require.NoError(t, child.Stderr.Close())
	}
}

func TestFindingTheProgram(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(filepath.Dir(dir))
	require.NoError(t, os.Symlink(self("").Argv[0], filepath.Join(dir, "tool")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "plain"), nil, 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "orphan"), []byte("#!"+dir+"/none\n"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bare"), []byte("echo hello\n"), 0o755))
	for i, test := range []struct{ name, dir, path, wantErr string }{
		{name: "./tool", dir: dir},
		{name: "./tool", dir: filepath.Base(dir)},
		{name: "tool", path: dir + "/none:" + dir},
		{name: "tool", dir: dir, path: ".:" + filepath.Base(dir), wantErr: "command not found"},
		{name: "./plain", dir: dir, wantErr: "make it executable"},
		{name: "./orphan", dir: dir, wantErr: "interpreter"},
		{name: "./bare", dir: dir, wantErr: "#! line"},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			got, err := Run(t.Context(), Command{Argv: []string{test.name}, Dir: test.dir, Env: append(self("fail").Env, "PATH="+test.path)})
			if test.wantErr != "" {
				require.ErrorContains(t, err, test.wantErr)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, 3, got.ExitCode)
		})
	}
}
