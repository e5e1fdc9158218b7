package rig

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

var binary, moduleRoot string

// Main builds cmd/plait with the go tool, unless $PLAIT_BINARY names a build,
// and then runs the tests:
//
//	func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
func Main(m interface{ Run() int }) int {
	dir, err := os.MkdirTemp("", "plait-binary-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		return 1
	}
	return m.Run()
}

func build(dir string) (err error) {
	if given := os.Getenv("PLAIT_BINARY"); given != "" {
		if binary, err = exec.LookPath(given); err != nil {
			return fmt.Errorf("PLAIT_BINARY must be the absolute path of a plait binary: %w", err)
		}
		binary, err = filepath.Abs(binary)
		return err
	}
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("finding the module; put go on PATH or set PLAIT_BINARY: %w", err)
	}
	moduleRoot, binary = filepath.Dir(strings.TrimSpace(string(goMod))), filepath.Join(dir, "plait")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	// Leaving out debug data shortens the link.
	command := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "./cmd/plait")
	command.Dir = moduleRoot
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("building plait: %w\n%s", err, output)
	}
	return nil
}

// Binary is the path of the plait binary.
func Binary(tb TB) string {
	tb.Helper()
	if binary == "" {
		tb.Fatalf("there is no plait binary: call rig.Main from TestMain")
	}
	declareInputs()
	return binary
}

// declareInputs touches what the binary is made of. The go tool watches what a
// test touches, and would otherwise report a cached pass for changed code.
var declareInputs = sync.OnceFunc(func() {
	if given := os.Getenv("PLAIT_BINARY"); given != "" {
		_, _ = os.Stat(given)
		return
	}
	_ = filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != moduleRoot && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err // listing a directory declares the sizes and times of its files
	})
})
