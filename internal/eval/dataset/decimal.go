package dataset

import (
	"regexp"
	"strings"
)

// Decimal is the mark before the fraction in a file's numbers. Empty infers it.
type Decimal string

// The decimal marks.
const (
	Point Decimal = "point"
	Comma Decimal = "comma"
)

var (
	// lone finds the digits of an answer that is one number, perhaps with a sign or a unit.
	lone = regexp.MustCompile(`^[^\pL\d]*(\d(?:[\d.,' \x{a0}\x{202f}]*\d)?)\D*$`)
	// twoWays is 1,234 or 1.234: a thousand times more in one locale than in another.
	twoWays      = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	showsPoint   = regexp.MustCompile(`^[^.]*\.\d+$|^\d{1,3}(,\d{3}){2,}$`)
	showsComma   = regexp.MustCompile(`^[^,]*,\d+$|^\d{1,3}(\.\d{3}){2,}$`)
	commaToPoint = strings.NewReplacer(",", ".", ".", "")
)

// settleDecimals rewrites the answers that could be read in two ways, so that
// a point is their decimal mark. Other numbers speak for themselves.
func (s *sheet) settleDecimals(mark Decimal) *Problem {
	var doubtful []*answer
	var line int
	var points, commas bool
	for _, r := range s.records {
		for i, a := range r.answers {
			switch digits := digitsOf(a); {
			case twoWays.MatchString(digits):
				if doubtful = append(doubtful, &r.answers[i]); line == 0 {
					line = r.line
				}
			case showsPoint.MatchString(digits):
				points = true
			case showsComma.MatchString(digits):
				commas = true
			}
		}
	}
	switch {
	case len(doubtful) == 0 || mark == Point:
		return nil
	case mark == Comma:
	case !commas && (points || !s.semicolons):
		return nil
	case commas && !points && s.semicolons:
		s.notes = append(s.notes, "numbers were read with a decimal comma")
	default:
		return problemAt(line, "the answer %s could have a decimal mark or a thousands separator; say which mark the file uses with --decimal point or --decimal comma", quote(doubtful[0].text))
	}
	for _, a := range doubtful {
		digits := digitsOf(*a)
		a.text = strings.Replace(a.text, digits, commaToPoint.Replace(digits), 1)
	}
	return nil
}

func digitsOf(a answer) string {
	if match := lone.FindStringSubmatch(a.text); match != nil && !a.typed {
		return match[1]
	}
	return ""
}
