package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
)

// MaxBytes bounds a recording, which is held in memory several times over.
const MaxBytes = 512 << 20

// ReadFile reads a recording's bytes. Its error has the code recording_invalid.
func ReadFile(path string) ([]byte, error) {
	tooLarge := invalid("the recording is over the limit of %d MiB; freeze a run with smaller results", MaxBytes>>20)
	if info, err := os.Stat(path); err == nil && info.Size() > MaxBytes {
		return nil, tooLarge
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, invalid("the recording cannot be read: %v", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1)) // a pipe has no size
	switch {
	case err != nil:
		return nil, invalid("the recording cannot be read: %v", err)
	case len(data) > MaxBytes:
		return nil, tooLarge
	}
	return data, nil
}

// Parse reads and checks a recording. Its error has the code recording_invalid.
func Parse(data []byte) (*Recording, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	var stamp struct {
		Version int `json:"schema_version"`
	}
	switch err := json.Unmarshal(data, &stamp); {
	case err != nil:
		return nil, invalid("the file is not a recording (%v); make one with `plait freeze`", err)
	case stamp.Version > SchemaVersion:
		return nil, invalid("the recording has schema_version %d, and this Plait reads up to %d; upgrade Plait", stamp.Version, SchemaVersion)
	case stamp.Version < 1:
		return nil, invalid("the file has no schema_version, so it is not a recording; make one with `plait freeze`")
	}
	r := new(Recording)
	err := jsonx.Strict(data, r)
	if err == nil {
		err = r.check()
	}
	if err != nil {
		return nil, invalid("the recording is damaged: %s; restore it, or freeze the run again", text.Clip(err.Error(), 1000))
	}
	return r, nil
}

func invalid(format string, args ...any) error {
	return spec.Errorf(plait.CodeRecordingInvalid, format, args...)
}

func (r *Recording) check() error {
	if r.RequestID == "" {
		return errors.New("request_id is missing")
	}
	if err := spec.CheckRequest(r.Request); err != nil {
		return fmt.Errorf("request: %s", spec.Coded(err, "").Message)
	}
	if err := checkAgent(r.Agent); err != nil {
		return fmt.Errorf("agent: %w", err)
	}
	for i, response := range r.Responses {
		if err := response.check(); err != nil {
			return fmt.Errorf("responses[%d]: %w", i, err)
		}
	}
	for i, tool := range r.Tools {
		for j, c := range tool.Cases {
			if err := c.check(); err != nil {
				return fmt.Errorf("tools[%d].cases[%d]: %w", i, j, err)
			}
		}
	}
	for _, step := range slices.Sorted(maps.Keys(r.SubAgents)) {
		switch below := r.SubAgents[step]; {
		case below == nil:
			return fmt.Errorf("sub_agents.%s is null", step)
		case below.Outcome.Status != plait.StatusRejected || len(below.Tools) > 0:
			if err := below.check(); err != nil {
				return fmt.Errorf("sub_agents.%s: %w", step, err)
			}
		}
	}
	return nil
}

func checkAgent(agent *spec.Agent) error {
	switch {
	case agent == nil:
		return errors.New("it is missing")
	case agent.Version > spec.Version:
		return fmt.Errorf("its format, %d, needs a newer Plait", agent.Version)
	case agent.Prompts == "":
		return errors.New("its prompts are missing")
	case agent.Controls.Concurrency < 1 || agent.Controls.MaxTasks < 1 || agent.Controls.MaxTasks > plait.MaxTasks:
		return errors.New("its controls are out of range")
	case agent.Retry.MaxAttempts < 1 || agent.Retry.InitialBackoff <= 0 || agent.Retry.MaxBackoff < agent.Retry.InitialBackoff:
		return errors.New("its retry settings are out of range")
	default:
		return nil
	}
}

func (r Response) check() error {
	switch {
	case r.Step == "":
		return errors.New("step is missing")
	case r.Channel != plait.RolePlanner && r.Channel != plait.RoleJoiner && r.Channel != plait.RoleLLM:
		return errors.New("channel must be planner, joiner or llm")
	case jsonx.SHA256(r.Response) != r.ResponseSHA256:
		return errors.New("response does not match response_sha256")
	case r.Tokens != nil && min(r.Tokens.Input, r.Tokens.Output) < 0:
		return errors.New("tokens are negative")
	default:
		return r.Error.check()
	}
}

func (c Case) check() error {
	switch {
	case c.Step == "" || len(c.Arguments) == 0:
		return errors.New("step or arguments is missing")
	case (len(c.Output) == 0) == (c.Error == nil):
		return errors.New("it needs one of output and error")
	default:
		return c.Error.check()
	}
}

func (f *Fault) check() error {
	if f != nil && f.Reason == "" {
		return errors.New("error.reason is missing")
	}
	return nil
}
