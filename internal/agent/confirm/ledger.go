// Package confirm records which agent files a person has agreed to run, and
// describes a file to the person who is deciding.
package confirm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

const formatVersion = 1

// Record is one confirmation.
type Record struct {
	Version                int    `json:"version"`
	Project                string `json:"project"`
	Path                   string `json:"path"`
	SpecDigest             string `json:"spec_digest"`
	EnvironmentFingerprint string `json:"environment_fingerprint"`
	// Source is the file's text, with any credential in it redacted.
	Source      string             `json:"source"`
	Scripts     []agentfile.Script `json:"scripts,omitempty"`
	Tools       []plait.ToolSpec   `json:"tools,omitempty"`
	ConfirmedAt time.Time          `json:"confirmed_at"`
}

// Unlisted reports whether the servers' tools are yet to be recorded. No run matches such a record.
func (r *Record) Unlisted() bool { return r.EnvironmentFingerprint == "" }

// Ledger holds one project's confirmations. It lives outside the project, so
// that a repository cannot arrive already confirmed. Each agent has its own
// file, so writers need no lock.
type Ledger struct {
	configDir, project string
}

// Open returns the ledger of a project. It creates nothing.
func Open(configDir, projectDir string) *Ledger {
	if absolute, err := filepath.Abs(projectDir); err == nil {
		projectDir = absolute
	}
	if target, err := filepath.EvalSymlinks(projectDir); err == nil {
		projectDir = target
	}
	return &Ledger{configDir: configDir, project: projectDir}
}

// Find returns the last confirmation of the file at this path, which may be of
// older content, or nil. A damaged record confirms nothing, and counts as none.
func (l *Ledger) Find(file *agentfile.File) (*Record, error) {
	if l.configDir == "" {
		return nil, nil
	}
	data, err := os.ReadFile(l.path(file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the confirmation: %w", err)
	}
	var record Record
	err = json.Unmarshal(data, &record) // reads the version even if other fields have changed type
	if record.Version > formatVersion {
		return nil, fmt.Errorf("%s has format %d, and this Plait reads up to %d; upgrade Plait, or delete that file and confirm again",
			l.path(file), record.Version, formatVersion)
	}
	if whole := err == nil && record.Version > 0 && record.Project == l.project && record.Path == file.Path; !whole {
		return nil, nil
	}
	return &record, nil
}

// Save records that a person confirmed the file, with the tools that its
// servers then described.
func (l *Ledger) Save(file *agentfile.File, tools []plait.ToolSpec) error {
	return l.save(file, tools, Fingerprint(tools))
}

// SaveUnlisted is Save for a file with a server that shows no tools until the person has logged in.
func (l *Ledger) SaveUnlisted(file *agentfile.File) error { return l.save(file, nil, "") }

func (l *Ledger) save(file *agentfile.File, tools []plait.ToolSpec, fingerprint string) error {
	if l.configDir == "" {
		return errors.New("there is no configuration directory to keep the confirmation in; set PLAIT_CONFIG")
	}
	if _, err := l.Find(file); err != nil {
		return err
	}
	data, err := jsonx.Marshal(Record{
		Version: formatVersion, Project: l.project, Path: file.Path,
		SpecDigest: file.Digest, EnvironmentFingerprint: fingerprint,
		Source: redactedText(file), Scripts: file.Scripts, Tools: tools, ConfirmedAt: time.Now().UTC(),
	})
	if err == nil {
		err = atomicfile.Write(l.path(file), append(data, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot save the confirmation: %w", err)
	}
	return nil
}

func (l *Ledger) path(file *agentfile.File) string {
	return filepath.Join(l.configDir, "confirmed", jsonx.SHA256(l.project+"\x00"+file.Path)+".json")
}

// redactedText masks line by line too, for credentials in comments and in
// disabled servers, which the agent does not hold.
func redactedText(file *agentfile.File) string {
	written := secret.Of(file.Agent, func(string) (string, bool) { return "", false }).Suspects
	var redactor secret.Redactor
	redactor.Add(written...)
	return secret.MaskText(redactor.String(file.Text()))
}
