package plan

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// decimal is sign × 0.digits × 10^exponent, with no zero at either end of the
// digits. It compares exactly, at a cost that does not grow with the exponent.
type decimal struct {
	sign     int
	digits   string
	exponent int64
}

func parseDecimal(number json.Number) decimal {
	unsigned, negative := strings.CutPrefix(strings.ToLower(string(number)), "-")
	mantissa, power, _ := strings.Cut(unsigned, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return decimal{}
	}
	exponent, _ := strconv.ParseInt(power, 10, 62) // 0 if absent, and the nearest bound if huge
	d := decimal{sign: 1, digits: strings.TrimRight(digits, "0"), exponent: exponent + int64(len(digits)-len(fraction))}
	if negative {
		d.sign = -1
	}
	return d
}

func (d decimal) compare(other decimal) int {
	return cmp.Or(
		cmp.Compare(d.sign, other.sign),
		d.sign*cmp.Compare(d.exponent, other.exponent),
		d.sign*cmp.Compare(d.digits, other.digits),
	)
}
