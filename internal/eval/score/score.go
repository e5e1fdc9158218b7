// Package score decides whether an answer is the expected one.
package score

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Match says how much of an answer must be the expected one.
type Match string

// The ways to match.
const (
	Exact    Match = "exact"
	Contains Match = "contains"
)

// Rule is a way to score.
type Rule struct {
	Match Match `json:"match"`
	// Tolerance is a fraction of the expected number.
	Tolerance float64 `json:"tolerance"`
	// WholeExact keeps the tolerance from two whole numbers, which may be years or ids.
	WholeExact bool `json:"whole_numbers_exact"`
}

// Default forgives rounding and nothing more.
var Default = Rule{Match: Exact, Tolerance: 0.001, WholeExact: true}

// String states the rule.
func (r Rule) String() string {
	rule := "exact match"
	if r.Match == Contains {
		rule = "contains the expected words"
	}
	rule += ", ignoring case, punctuation and articles; "
	if r.Tolerance == 0 {
		return rule + "numbers equal"
	}
	rule += fmt.Sprintf("numbers within %.10g%%", r.Tolerance*100)
	if r.WholeExact {
		rule += ", whole numbers equal"
	}
	return rule
}

// marked is a last line that starts with ####, or a closing #### and a number.
// The word before that mark has no #, unlike that of a masked card number.
var marked = regexp.MustCompile(`(?:\A|\n)[ \t]*####\s*([^#\s].*)\z|[^#\s][ \t]*####[ \t]+([-$]?\d[\d.,]*)\z`)

// MarkedResult is the result of a worked answer, which GSM8K puts after ####.
func MarkedResult(answer string) (result string, ok bool) {
	if !strings.Contains(answer, "####") { // far quicker than the pattern
		return "", false
	}
	match := marked.FindStringSubmatch(strings.TrimSpace(answer))
	if match == nil {
		return "", false
	}
	return match[1] + match[2], true
}

// Correct reports whether answer matches any of expected.
func (r Rule) Correct(answer string, expected []string) bool {
	if result, ok := MarkedResult(answer); ok {
		answer = result
	}
	answer = normal(answer)
	return slices.ContainsFunc(expected, func(want string) bool {
		want = normal(want)
		if number, ok := wanted(want); ok {
			return slices.ContainsFunc(r.numbersIn(answer), func(got quantity) bool { return r.same(got, number) }) ||
				sameWords(answer, want)
		}
		return sameWords(answer, want) || r.sameDay(answer, want) || r.Match == Contains && hasWords(answer, want)
	})
}

func (r Rule) numbersIn(answer string) []quantity {
	if r.Match == Contains {
		return quantities(answer)
	}
	if q, ok := alone(answer, answerUnitWords); ok {
		return []quantity{q}
	}
	return nil
}

func (r Rule) same(got, want quantity) bool {
	if !got.unitFits(want) {
		return false
	}
	hundred := big.NewRat(100, 1)
	switch { // 25% is 25 to some and 0.25 to others
	case got.percent() && want.bare() && r.near(new(big.Rat).Quo(got.value, hundred), want.value):
		return true
	case want.percent() && got.bare() && r.near(new(big.Rat).Mul(got.value, hundred), want.value):
		return true
	}
	return r.near(got.value, want.value)
}

// near works in fractions, as a float would equate long ids and misjudge the very edge of the tolerance.
func (r Rule) near(got, want *big.Rat) bool {
	tolerance, ok := new(big.Rat).SetString(strconv.FormatFloat(r.Tolerance, 'g', -1, 64))
	if !ok || r.WholeExact && got.IsInt() && want.IsInt() {
		return got.Cmp(want) == 0
	}
	gap := new(big.Rat).Sub(got, want)
	return gap.Abs(gap).Cmp(tolerance.Mul(tolerance, new(big.Rat).Abs(want))) <= 0
}

// ParseFraction reads a share from 0 to 1, written as 0.9 or as 90%.
func ParseFraction(s string) (float64, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(s), "%")
	if digits = strings.TrimSpace(digits); percent {
		digits += "e-2" // dividing would round twice
	}
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil || !(value >= 0 && value <= 1) {
		return 0, fmt.Errorf("give a fraction from 0 to 1 or a percentage, such as 0.9 or 90%%")
	}
	return value, nil
}
