package plan

import (
	"slices"
	"strings"

	"github.com/plait-run/plait"
)

// maxIndexDepth bounds references within indexes, as in $1[$2[$index]], and so
// what a scan that fails can cost.
const maxIndexDepth = 4

// dialect is what may be written in a reference. The zero value knows only the roots.
type dialect struct {
	firstEdition bool
	// variables are those in scope. Outside strings, where a dollar is never text, anyName holds.
	variables []string
	anyName   bool
}

func (d dialect) knows(name string) bool {
	return isRoot(name) || !d.firstEdition && (slices.Contains(d.variables, name) || d.anyName && isIdentifier(name))
}

// scanReference reads the reference that starts s, and gives its length, or nil
// and 0. A path outside the braces counts only with openPath.
func (d dialect) scanReference(s string, at pos, openPath bool) (*reference, int) {
	scanner := referenceScanner{dialect: d, rest: s, at: at}
	ref := scanner.reference(openPath)
	if ref == nil {
		return nil, 0
	}
	return ref, len(s) - len(scanner.rest)
}

type referenceScanner struct {
	dialect
	rest   string
	at     pos
	depth  int
	braces int
}

func (s *referenceScanner) take(prefix string) (ok bool) {
	s.rest, ok = strings.CutPrefix(s.rest, prefix)
	return ok
}

func (s *referenceScanner) space() { s.rest = strings.TrimLeft(s.rest, " ") }

func (s *referenceScanner) reference(openPath bool) *reference {
	var ref *reference
	if s.take("${") {
		ref = s.inBraces()
	} else if s.take("$") {
		ref = s.root()
	}
	if ref == nil || openPath && !s.path(ref) {
		return nil
	}
	return ref
}

func (s *referenceScanner) inBraces() *reference {
	s.braces++
	defer func() { s.braces-- }()
	s.space()
	s.take("$")
	ref := s.root()
	if ref == nil || !s.path(ref) {
		return nil
	}
	if s.space(); !s.take("}") {
		return nil
	}
	return ref
}

func (s *referenceScanner) root() *reference {
	if digits := leading(s.rest, isDigit); digits != "" {
		s.take(digits)
		return &reference{pos: s.at, step: parseID(digits)}
	}
	name := leading(s.rest, isWordChar)
	if !s.knows(name) {
		return nil
	}
	s.take(name)
	return &reference{pos: s.at, name: name}
}

func isRoot(name string) bool { return name == rootInput || name == rootItem || name == rootIndex }

// path adds the selectors that follow to ref, and reports whether they are well formed.
func (s *referenceScanner) path(ref *reference) bool {
	for len(ref.path) <= plait.MaxDepth {
		switch {
		case startsWithAny(s.rest, ".") && startsWith(s.rest[1:], isWordChar):
			key := leadingKey(s.rest[1:])
			s.take("." + key)
			ref.path = append(ref.path, selector{key: key})
		case s.take("["):
			s.space()
			chosen, ok := s.subscript()
			if s.space(); !ok || !s.take("]") {
				return false
			}
			ref.path = append(ref.path, chosen)
		default:
			return true
		}
	}
	return false
}

func (s *referenceScanner) subscript() (selector, bool) {
	if startsWithAny(s.rest, `"'`) {
		return s.quotedKey()
	}
	if !s.firstEdition && s.take("*") {
		return selector{every: true}, true
	}
	unsigned := strings.TrimPrefix(s.rest, "-")
	if digits := leading(unsigned, isDigit); digits != "" {
		key := s.rest[:len(s.rest)-len(unsigned)+len(digits)]
		s.take(key)
		return selector{key: key, numeric: true}, true
	}
	if s.depth++; s.depth > maxIndexDepth {
		return selector{}, false
	}
	defer func() { s.depth-- }()
	if s.braces > 0 && !startsWithAny(s.rest, "$") { // as in ${1[index]}
		by := s.root()
		return selector{by: by}, by != nil && s.path(by)
	}
	by := s.reference(true)
	return selector{by: by}, by != nil
}

func (s *referenceScanner) quotedKey() (selector, bool) {
	var key strings.Builder
	for i := 1; i < len(s.rest) && s.rest[i] != '\n'; {
		char, size := s.rest[i:i+1], 1
		switch char {
		case s.rest[:1]:
			s.rest = s.rest[i+1:]
			return selector{key: key.String()}, true
		case `\`:
			if char, size = unescape(s.rest[i:]); size == 0 {
				return selector{}, false
			}
		}
		key.WriteString(char)
		i += size
	}
	return selector{}, false
}
