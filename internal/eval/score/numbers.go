package score

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// quantity is a number and what stands around it.
type quantity struct {
	value    *big.Rat
	currency string
	// unit is the words after the number, in the singular.
	unit []string
	// padded marks a leading zero, as in a postcode.
	padded bool
	// start and end span the number with its sign, currency and scale.
	start, end int
}

// How many words may follow a number as its unit. An expected answer gets
// fewer, so that "12 Angry Men" stays text.
const (
	wantedUnitWords = 1
	answerUnitWords = 3
)

var (
	// numeral takes in dates, times and ranges too, so that no part of one is read as a number.
	numeral = regexp.MustCompile(`(\B[-+])?(?:(\p{Sc}) ?(-)?)?` +
		`((?:\b\d{1,3}(?: \d{3})+\b|\B\.\d+|\b\d+)(?:[.,'/:^-]\d+)*)([eE][-+]?\d+\b)?` +
		`((?i: ?(?:thousand|million|billion|trillion|bn))\b|[kM]\b)?`)
	plain     = regexp.MustCompile(`^\d*\.?\d+$`)
	grouped   = regexp.MustCompile(`^[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d+)?$`)
	continent = regexp.MustCompile(`^(?:\d+,\d+|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?)$`)
	spaced    = regexp.MustCompile(`^\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?$`)
	scales    = map[string]int64{"": 1, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9, "trillion": 1e12}

	// lead is what may come before a number that is the whole answer.
	lead = regexp.MustCompile("^[\\s*_`\"'(\\[~≈=]*(?i:(?:about|around|roughly|approximately|approx\\.?) )?[*_]*(?:[A-Z]{3} ?|US)?$")
	// unitAfter is the words that follow a number, up to the first punctuation.
	unitAfter = regexp.MustCompile(`^[*_]*(?:[ -]?(?:[%\p{Sc}]|°?\pL[\pL\pM]*(?:/\pL+)?(?:\^?[23]\b)?|°))*`)
	trail     = regexp.MustCompile("^[\\s*_`\"')\\].!]*$")
	percent   = strings.NewReplacer("per cent", "%", "percent", "%")
	// hedges after a number make it no answer.
	hedges = []string{"or", "not", "no", "plus"}
)

// maxDigits keeps a runaway reply from costing more than its length.
const maxDigits = 400

// value reads digits with thousands separators and either decimal mark. Of
// 1,234 and 1.234, which could be either, the point is the decimal mark.
func value(digits, exponent string) (*big.Rat, bool) {
	switch {
	case len(digits) > maxDigits || len(exponent) > len("e-308"):
		return nil, false
	case plain.MatchString(digits):
	case grouped.MatchString(digits):
		digits = strings.ReplaceAll(digits, ",", "")
	case continent.MatchString(digits):
		digits = strings.NewReplacer(".", "", ",", ".").Replace(digits)
	case spaced.MatchString(digits):
		digits = strings.NewReplacer(" ", "", "'", "", ",", ".").Replace(digits)
	default:
		return nil, false
	}
	return new(big.Rat).SetString(digits + exponent)
}

// quantities finds the numbers in a text.
func quantities(s string) []quantity {
	var found []quantity
	for _, at := range numeral.FindAllStringSubmatchIndex(s, -1) {
		part := func(i int) string { return s[max(at[2*i], 0):max(at[2*i+1], 0)] }
		digits := part(4)
		v, ok := value(digits, part(5))
		if !ok || strings.HasSuffix(s[:at[0]], "^") {
			continue
		}
		if part(1) == "-" || part(3) == "-" {
			v.Neg(v)
		}
		q := quantity{
			value:    v.Mul(v, big.NewRat(scales[strings.ToLower(strings.TrimSpace(part(6)))], 1)),
			currency: part(2), start: at[0], end: at[1],
			padded: len(digits) > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9',
		}
		q.readUnit(unitAfter.FindString(s[q.end:]))
		found = append(found, q)
	}
	return found
}

var currencySign = regexp.MustCompile(`^\p{Sc}$`)

func (q *quantity) readUnit(after string) {
	after = strings.NewReplacer("^", "", "*", "", "_", "", "-", " ").Replace(percent.Replace(strings.ToLower(after)))
	for _, w := range strings.Fields(after) {
		if len(q.unit) == 0 && currencySign.MatchString(w) {
			q.currency = w
		} else if len(w) > len("ms") {
			q.unit = append(q.unit, strings.TrimSuffix(w, "s"))
		} else {
			q.unit = append(q.unit, w)
		}
	}
}

// alone reads a text that is one number, with at most so many words of unit.
func alone(s string, unitWords int) (quantity, bool) {
	found := quantities(s)
	if len(found) != 1 {
		return quantity{}, false
	}
	q := found[0]
	rest := s[q.end+len(unitAfter.FindString(s[q.end:])):]
	hedged := slices.ContainsFunc(q.unit, func(w string) bool { return slices.Contains(hedges, w) })
	return q, lead.MatchString(s[:q.start]) && trail.MatchString(rest) && len(q.unit) <= unitWords && !hedged
}

// wanted reads an expected answer that is to be compared as a number.
func wanted(s string) (quantity, bool) {
	q, ok := alone(s, wantedUnitWords)
	return q, ok && !q.padded && !strings.ContainsAny(s[:q.start], "ABCDEFGHIJKLMNOPQRSTUVWXYZ") // "RFC 9110" is a name
}

func (q quantity) bare() bool    { return q.currency == "" && len(q.unit) == 0 }
func (q quantity) percent() bool { return len(q.unit) > 0 && q.unit[0] == "%" }

// unitFits lets either side leave the unit out, but not name another.
func (q quantity) unitFits(want quantity) bool {
	if q.currency != "" && want.currency != "" {
		return q.currency == want.currency
	}
	if want.currency != "" {
		return !q.percent()
	}
	return q.bare() || want.bare() || len(q.unit) > 0 && q.unit[0] == want.unit[0]
}
