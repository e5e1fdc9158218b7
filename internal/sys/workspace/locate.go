package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"unicode"

	"github.com/plait-run/plait/internal/base/text"
)

const (
	maxPathBytes = 4096
	maxLinks     = 40
)

var (
	errOutside   = errors.New("is outside the workspace; use a relative path that stays inside it")
	errProtected = errors.New("is protected: file tools stay out of .git, .env*, files of keys and Plait's own directories")
)

// Locate follows the links in a path and returns the name of what it leads to:
// relative to the workspace, with slashes, free of links, and allowed. The
// file need not exist.
func (r *Root) Locate(asked string) (string, error) {
	switch {
	case asked == "":
		return "", errors.New("the path is empty; give a path relative to the workspace")
	case len(asked) > maxPathBytes || strings.ContainsRune(asked, 0):
		return "", fmt.Errorf("%s is not a valid path", quote(asked))
	}
	links := 0
	name, err := r.follow(".", asked, &links)
	if err != nil {
		return "", fmt.Errorf("%s %w", quote(asked), err)
	}
	return name, nil
}

// follow resolves target, starting from the located directory name.
func (r *Root) follow(name, target string, links *int) (string, error) {
	if filepath.IsAbs(target) || filepath.VolumeName(target) != "" || path.IsAbs(filepath.ToSlash(target)) {
		inner, inside := within(r.dir, target)
		if !inside {
			if inner, inside = within(r.alias, target); !inside {
				return "", errOutside
			}
		}
		name, target = ".", inner
	}
	for part := range strings.SplitSeq(filepath.ToSlash(target), "/") {
		var err error
		if name, err = r.step(name, part, links); err != nil {
			return "", err
		}
	}
	return name, nil
}

func (r *Root) step(dir, part string, links *int) (string, error) {
	name := path.Join(dir, part)
	switch {
	case name == "..":
		return "", errOutside
	case part == "" || part == "." || part == "..":
		return name, nil
	case protectedName(part):
		return "", errProtected
	}
	info, err := r.root.Lstat(name)
	switch {
	case r.isForbidden(name, info):
		return "", errProtected
	case errors.Is(err, fs.ErrNotExist):
		return name, nil
	case err != nil:
		return "", fmt.Errorf("cannot be reached: %w", Cause(err))
	case info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0: // a Windows junction is irregular
		return name, nil
	}
	if *links++; *links > maxLinks {
		return "", errors.New("leads through too many symbolic links")
	}
	target, err := r.root.Readlink(name)
	if err != nil {
		return "", fmt.Errorf("cannot be reached: %w", Cause(err))
	}
	return r.follow(dir, target, links)
}

// IsLink reports whether the last part of a path is a symbolic link.
func (r *Root) IsLink(asked string) bool {
	dir, base := filepath.Split(asked)
	dir, err := r.Locate(dir + ".")
	if err != nil {
		return false
	}
	info, err := r.root.Lstat(path.Join(dir, base))
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// protectedName also knows the other spellings that file systems accept for a
// name: any case, invisible characters (macOS), and trailing dots, streams and
// short names (Windows).
func protectedName(name string) bool {
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	name, _, _ = strings.Cut(name, ":")
	name = strings.TrimRight(name, ". ")
	if stem, _, short := strings.Cut(name, "~"); short && runtime.GOOS == "windows" {
		name = "." + stem
	}
	return name == ".git" || name == ".plait" || strings.HasPrefix(name, ".env") || strings.HasPrefix(name, tempPrefix)
}

// forbiddenPath is known by name, for when it does not exist yet, and by
// identity, for when another path leads to it.
type forbiddenPath struct {
	folded string
	info   fs.FileInfo
}

func newForbiddenPath(name string) forbiddenPath {
	info, _ := os.Stat(name)
	return forbiddenPath{folded: strings.ToLower(realPath(name)), info: info}
}

func (r *Root) isForbidden(name string, info fs.FileInfo) bool {
	folded := strings.ToLower(filepath.Join(r.dir, name))
	for _, closed := range r.forbidden {
		if _, inside := within(closed.folded, folded); inside || os.SameFile(closed.info, info) {
			return true
		}
	}
	return false
}

func quote(name string) string { return strconv.Quote(text.Clip(name, 200)) }
