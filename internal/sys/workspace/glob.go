package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxAlternatives bounds the work of one match, which tries every combination
// of a pattern's {a,b} groups.
const maxAlternatives = 1024

// Glob returns the sorted names of the regular files that match a doublestar
// pattern, or an error if there are more than limit. A directory's name stands
// for all files below it. Wildcards do not follow links to directories.
func (r *Root) Glob(ctx context.Context, pattern string, limit int) ([]string, error) {
	base, rest, err := r.splitPattern(pattern)
	if err != nil {
		return nil, err
	}
	s := search{root: r, base: base, pattern: rest, limit: limit, found: []string{}}
	depth := math.MaxInt
	if !strings.Contains(rest, "**") {
		depth = strings.Count(rest, "/")
	}
	if err := s.walk(ctx, ".", depth); err != nil {
		return nil, err
	}
	slices.Sort(s.found)
	return s.found, nil
}

// splitPattern returns the located directory to search and the pattern below it.
func (r *Root) splitPattern(pattern string) (base, rest string, err error) {
	pattern = filepath.ToSlash(pattern)
	if pattern == "" {
		pattern = "."
	}
	if name, err := r.Locate(pattern); err == nil {
		if info, err := r.root.Lstat(name); err == nil && info.IsDir() {
			return name, "**", nil
		}
	}
	if len(pattern) > maxPathBytes || !doublestar.ValidatePattern(pattern) {
		return "", "", fmt.Errorf("%s is not a valid pattern; use one such as \"docs/**/*.md\"", quote(pattern))
	}
	if alternatives(pattern) > maxAlternatives {
		return "", "", fmt.Errorf("%s has too many {a,b} alternatives; use a simpler pattern", quote(pattern))
	}
	base, rest = doublestar.SplitPattern(pattern)
	base, err = r.Locate(base)
	return base, rest, err
}

// alternatives is at least the number of ways to expand a pattern's groups.
func alternatives(pattern string) float64 {
	ways := 1.0
	for _, group := range strings.Split(pattern, "{")[1:] {
		ways *= float64(strings.Count(group, ",") + 1)
	}
	return ways
}

type search struct {
	root    *Root
	base    string
	pattern string
	limit   int
	found   []string
}

// walk searches dir, which is relative to the base, and depth levels below it.
func (s *search) walk(ctx context.Context, dir string, depth int) error {
	entries, _ := s.root.readDir(path.Join(s.base, dir)) // what cannot be read holds no match
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if protectedName(entry.Name()) {
			continue
		}
		if err := s.visit(ctx, path.Join(dir, entry.Name()), entry, depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) visit(ctx context.Context, inner string, entry fs.DirEntry, depth int) error {
	name := path.Join(s.base, inner)
	if entry.IsDir() {
		if info, err := entry.Info(); err != nil || depth == 0 || s.root.isForbidden(name, info) {
			return nil
		}
		return s.walk(ctx, inner, depth-1)
	}
	if !doublestar.MatchUnvalidated(s.pattern, inner) || !s.readable(name, entry) {
		return nil
	}
	if len(s.found) == s.limit {
		return fmt.Errorf("more than %d files match; use a narrower pattern", s.limit)
	}
	s.found = append(s.found, name)
	return nil
}

// readable reports whether name is an allowed regular file, or a link to one.
func (s *search) readable(name string, entry fs.DirEntry) bool {
	if entry.Type().IsRegular() {
		info, err := entry.Info()
		return err == nil && !s.root.isForbidden(name, info)
	}
	target, err := s.root.Locate(name)
	if err != nil {
		return false
	}
	info, err := s.root.root.Lstat(target)
	return err == nil && info.Mode().IsRegular()
}
