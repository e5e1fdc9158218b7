package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

// childFlag makes the test binary play a program that an agent file names.
const childFlag = "-child"

// childLog is where such a program notes that it ran, in its working directory.
const childLog = "children.log"

// childName finds the test binary on PATH, so that no agent file holds its location.
func (p *project) childName() string {
	executable, err := os.Executable()
	require.NoError(p.t, err)
	if dir := filepath.Dir(executable); !strings.HasPrefix(p.Env["PATH"], dir) {
		require.Nil(p.t, p.worker, "the worker has its PATH already")
		p.Env["PATH"] = dir + string(os.PathListSeparator) + p.Env["PATH"]
	}
	return filepath.Base(executable)
}

// hook is the argv, as YAML, of a hook that will "record", "fail" or "hang".
func (p *project) hook(role string) string {
	return fmt.Sprintf("[%s, %s, %s]", p.childName(), childFlag, role)
}

type hookEvent struct {
	Event, Agent, Session, Status string
	RequestID                     string `json:"request_id"`
	FailureCode                   string `json:"failure_code"`
}

// hookEvents are what the hooks that record have heard.
func (p *project) hookEvents() (events []hookEvent) {
	for line := range strings.Lines(p.Read(childLog)) {
		var event hookEvent
		require.NoError(p.t, json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

func playChild(role string, args []string) int {
	var err error
	switch role {
	case "record":
		err = note(os.Stdin)
	case "relay":
		if err = note(strings.NewReader(`{"event":"server"}` + "\n")); err == nil {
			err = relay(args[0])
		}
	case "hang":
		time.Sleep(2 * rig.Patience)
	default:
		err = fmt.Errorf("the pager is down, and the key is %q", os.Getenv("RIG_KEY"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 3
	}
	return 0
}

func note(line io.Reader) error {
	file, err := os.OpenFile(childLog, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(file, line)
	return err
}

// relay is a stdio MCP server that passes each message on to the rig's.
func relay(url string) error {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		response, err := http.Post(url, "application/json", bytes.NewReader(lines.Bytes()))
		if err != nil {
			return err
		}
		reply, err := io.ReadAll(response.Body)
		if response.Body.Close(); err != nil {
			return err
		}
		if len(reply) > 0 {
			fmt.Printf("%s\n", reply)
		}
	}
	return nil
}
