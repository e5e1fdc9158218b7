package score

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

const month = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`

var (
	dateLike = regexp.MustCompile(`(?i)\b(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|` +
		`\d\d?(?:st|nd|rd|th)?[ -](?:of )?` + month + `,?[ -]\d{4}|` + month + ` \d\d?(?:st|nd|rd|th)?,? \d{4})\b`)
	dateFiller  = regexp.MustCompile(`(?i)(\d)(?:st|nd|rd|th)\b|\bof\b|[-/.,]`)
	dateLayouts = []string{"2006 1 2", "2 1 2006", "1 2 2006", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
)

// day reads a date that can mean only one day. 01/02/2024 stays text.
func day(s string) (time.Time, bool) {
	s = strings.Join(strings.Fields(dateFiller.ReplaceAllString(s, "$1 ")), " ")
	var days []time.Time
	for _, layout := range dateLayouts {
		if parsed, err := time.Parse(layout, s); err == nil && !slices.ContainsFunc(days, parsed.Equal) {
			days = append(days, parsed)
		}
	}
	if len(days) != 1 {
		return time.Time{}, false
	}
	return days[0], true
}

// sameDay reports whether want is a date, and answer has it in any spelling.
func (r Rule) sameDay(answer, want string) bool {
	wanted, ok := day(want)
	if !ok || !dateLike.MatchString(want) {
		return false
	}
	return slices.ContainsFunc(dateLike.FindAllString(answer, -1), func(date string) bool {
		got, ok := day(date)
		return ok && got.Equal(wanted) && (r.Match == Contains || sameWords(answer, date))
	})
}
