package agentfile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/text"
)

// Entry is one agent in a listing.
type Entry struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Origin      string `json:"origin"`
	Path        string `json:"path,omitempty"`
	// Problem says why the file cannot be used.
	Problem string `json:"problem,omitempty"`
}

// List returns, by name, the agents that Load would find, broken ones included.
// A project's agent hides the user's of the same name.
func (f Finder) List() ([]Entry, error) {
	f = f.resolved()
	var entries []Entry
	winners := map[string]Entry{}
	for _, origin := range f.origins() {
		paths, err := f.files(origin)
		if err != nil {
			return nil, fmt.Errorf("cannot list agents: %w", err)
		}
		for _, path := range paths {
			winner, hidden := winners[stem(path)]
			if hidden && winner.Origin != origin {
				continue
			}
			entry := f.entry(origin, path)
			if hidden {
				entry.Problem = fmt.Sprintf("%s is used instead; keep one of the two", winner.Path)
			} else {
				winners[entry.Name] = entry
			}
			entries = append(entries, entry)
		}
	}
	if _, replaced := winners[defaultName]; !replaced {
		description := parseCached([]byte(defaultAgent)).named(defaultName).Description
		entries = append(entries, Entry{Name: defaultName, Description: description, Origin: OriginBuiltin})
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	return entries, nil
}

func (f Finder) entry(origin, path string) Entry {
	at, failure := f.at(origin, path)
	entry := Entry{Name: at.name, Origin: origin, Path: at.path}
	if failure == nil {
		var file *File
		file, failure = f.read(at)
		entry.Description = file.Agent.Description
	}
	if failure != nil {
		entry.Problem = failure.Message
	} else if err := ValidName(at.name); err != nil {
		entry.Problem = err.Error()
	}
	return entry
}

// files lists one origin's agent files, with a.yaml before a.yml.
func (f Finder) files(origin string) ([]string, error) {
	children, err := os.ReadDir(f.dirOf(origin))
	if absent(err) {
		return nil, nil
	}
	var paths []string
	for _, child := range children {
		if name := child.Name(); !strings.HasPrefix(name, ".") && slices.Contains(nameExtensions, filepath.Ext(name)) {
			paths = append(paths, filepath.Join(f.dirOf(origin), name))
		}
	}
	return paths, err
}

// suggest says what to do about a name that was not found.
func (f Finder) suggest(name string) string {
	names := []string{defaultName}
	for _, origin := range f.origins() {
		paths, _ := f.files(origin) // advice only
		for _, path := range paths {
			names = append(names, stem(path))
		}
	}
	if near := text.Closest(name, names); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if ValidName(name) != nil {
		name = "NAME"
	}
	return fmt.Sprintf("create it with `plait init %s`, or see `plait agents`", name)
}
