// Package workspace confines file access to one directory.
//
// Every path is resolved link by link and checked against the protected names
// and directories. The operation itself then goes through [os.Root], so a link
// that changes in between still cannot lead outside.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plait-run/plait"
)

// Workspace is a directory that file tools may use.
type Workspace struct {
	Dir string
	// Forbidden holds directories and files that stay closed even when they lie
	// inside Dir. They need not exist.
	Forbidden []string
}

// Resolve returns the absolute, symlink-free path of a request's workspace.
// Its errors are of type [*plait.Error].
func Resolve(projectDir, relative string) (string, error) {
	project := realPath(projectDir)
	asked := relative
	if !filepath.IsAbs(asked) {
		asked = filepath.Join(project, relative)
	}
	dir := realPath(asked)
	inner, inside := within(project, dir)
	if !inside {
		return "", refusal(plait.CodeInvalidRequest, relative, "is outside the project directory; name a directory inside it")
	}
	spelled, _ := within(project, asked)
	if slices.ContainsFunc(strings.Split(inner+"/"+spelled, "/"), protectedName) {
		return "", refusal(plait.CodeInvalidRequest, relative, "is inside .git, .plait or .env*; name another directory")
	}
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return "", refusal(plait.CodeWorkingDirMissing, relative, "does not exist; create it or name another directory")
	case err != nil:
		return "", refusal(plait.CodeWorkingDirMissing, relative, fmt.Sprintf("cannot be opened (%v); name another directory", Cause(err)))
	case !info.IsDir():
		return "", refusal(plait.CodeWorkingDirMissing, relative, "is not a directory; name a directory")
	}
	return dir, nil
}

func refusal(code plait.Code, relative, problem string) error {
	if relative == "" {
		relative = "."
	}
	return &plait.Error{Code: code, Message: "workspace " + quote(relative) + " " + problem}
}

// Root is an open workspace. Its methods take the names that [Root.Locate]
// returns, and their errors show no path outside the workspace.
type Root struct {
	root      *os.Root
	dir       string // free of symlinks
	alias     string // as the caller spelled it
	forbidden []forbiddenPath
}

// Open opens the workspace. The caller closes it.
func (w Workspace) Open() (*Root, error) {
	if w.Dir == "" {
		return nil, errors.New("this run has no workspace")
	}
	r := &Root{dir: realPath(w.Dir), alias: w.Dir}
	for _, path := range w.Forbidden {
		if path != "" {
			r.forbidden = append(r.forbidden, newForbiddenPath(path))
		}
	}
	if r.isForbidden(".", nil) {
		return nil, errors.New("the workspace lies in Plait's state or config directory; run in another directory")
	}
	var err error
	if r.root, err = os.OpenRoot(r.dir); err != nil {
		return nil, fmt.Errorf("the workspace cannot be opened: %w", Cause(err))
	}
	return r, nil
}

// Close releases the directory.
func (r *Root) Close() error { return r.root.Close() }

// Dir is the workspace's absolute, symlink-free path.
func (r *Root) Dir() string { return r.dir }

// Overlap reports whether two directories are the same or one holds the other.
func Overlap(a, b string) bool {
	a, b = strings.ToLower(realPath(a)), strings.ToLower(realPath(b))
	_, aHoldsB := within(a, b)
	_, bHoldsA := within(b, a)
	return aHoldsB || bHoldsA
}

// Cause is a file error without the host paths that it names.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return Cause(pathErr.Err)
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return Cause(linkErr.Err)
	}
	return err
}

// realPath makes path absolute and resolves the links in the part that exists.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	missing := ""
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			return filepath.Join(resolved, missing)
		}
		missing = filepath.Join(filepath.Base(dir), missing)
	}
	return path
}

// within returns path relative to dir, with slashes, if it lies inside.
func within(dir, path string) (string, bool) {
	relative, err := filepath.Rel(dir, path)
	if err != nil || !filepath.IsLocal(relative) {
		return "", false
	}
	return filepath.ToSlash(relative), true
}
