package failure

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// longestWait keeps an absurd delay absurd without overflowing later sums.
const longestWait = 365 * 24 * time.Hour

// RetryAfter is how long a response asks its client to wait: Retry-After-Ms,
// else Retry-After as seconds or a date. It is 0 for junk and for the past, so
// the caller's own backoff is the floor.
func RetryAfter(h http.Header, now time.Time) time.Duration {
	if wait := amount(h.Get("Retry-After-Ms"), time.Millisecond); wait > 0 {
		return wait
	}
	value := strings.TrimSpace(h.Get("Retry-After"))
	if wait := amount(value, time.Second); wait > 0 {
		return wait
	}
	for _, layout := range []string{time.RFC1123, time.RFC1123Z, time.RFC850, time.ANSIC, time.RFC3339} {
		if date, err := time.Parse(layout, value); err == nil {
			return min(max(date.Sub(now), 0), longestWait)
		}
	}
	return 0
}

func amount(value string, unit time.Duration) time.Duration {
	n, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if err != nil || n <= 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0
	}
	return time.Duration(math.Round(min(n*float64(unit), float64(longestWait))))
}
