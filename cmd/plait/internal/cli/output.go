package cli

import (
	"fmt"
	"os"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/screen"
)

// sayf writes a line for the person. Only results go to stdout.
func (a *app) sayf(format string, args ...any) { fmt.Fprintf(a.stderr, format+"\n", args...) }

func (a *app) printJSON(value any) error {
	data, err := jsonx.Marshal(value)
	if err != nil {
		return err
	}
	return a.print(string(jsonx.Indent(jsonx.Unescape(data))))
}

// print writes a result to stdout: exactly, unless that is a terminal.
func (a *app) print(result string) error {
	if screen.IsTerminal(a.stdout) {
		result = text.Safe(result)
	}
	_, err := fmt.Fprintln(a.stdout, result)
	return err
}

// show prints a value as JSON with --json, and else lets render describe it.
func (a *app) show(value any, render func()) error {
	if a.json {
		return a.printJSON(value)
	}
	render()
	return nil
}

// written is the result of a command that makes a file.
type written struct {
	Path string `json:"path"`
}

// writeOutput writes what -o asked for.
func (a *app) writeOutput(path string, data []byte) error {
	if path == "-" {
		_, err := a.stdout.Write(data)
		return err
	}
	if err := os.WriteFile(path, data, 0o644); err != nil {
		return err
	}
	return a.show(written{path}, func() { a.sayf("Wrote %s.", path) })
}
