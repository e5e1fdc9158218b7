package secret

import (
	"regexp"
	"strings"
)

// Hiding a value that is no secret breaks every call that needs it. So what
// judge.go suspects is cleared here, if its name and shape say that it is ordinary.

var (
	// identifierWord ends the names of things that look generated and are public.
	identifierWord = regexp.MustCompile(`^(ids?|uuid|guid|sha|commit|hash|digest|checksum|fingerprint|revision|version|slug|arn|` +
		`page|doc|document|sheet|spreadsheet|database|folder|board|channel|project|workspace|tenant|org|organization|account|` +
		`team|bucket|repo|branch|stage|region|zone|model|deployment)$`)
	// aboutWord ends names such as AUTH_URL and TOKEN_ISSUER.
	aboutWord = regexp.MustCompile(`^(url|uri|endpoint|host|domain|port|user|username|email|issuer|audience|scopes?|realm|` +
		`provider|scheme|strategy|algorithm|format|prefix|field|column|expiry)$`)
	// labelWord comes before a KEY that only labels something.
	labelWord = regexp.MustCompile(`^(project|space|issue|ticket|epic|board|team|org|repo|workspace|tenant|partition|sort|range|` +
		`primary|foreign|row|cache|routing|object|idempotency|feature|flag|queue|group|stage|env|environment)$`)
	// lockWord comes before a KEY that opens something, whatever its value.
	lockWord = regexp.MustCompile(`^(api|access|private|master|admin|service|client|app|license|licence|signing|encryption|ssh)$`)

	// plain is words and numbers, as in production, eu-west-1, 2025-06-18 and v2.
	plain = regexp.MustCompile(`^(?:(?:[A-Z]?[a-z]{1,16}|[A-Z]{1,12})\d?|\d{1,8})(?:[-_./: ,#](?:(?:[A-Z]?[a-z]{1,16}|[A-Z]{1,12})\d?|\d{1,8}))*$`)
	// tag is what issue trackers call a key.
	tag = regexp.MustCompile(`^[A-Z]{2,10}\d?(-\d+)?$`)
	// credentialURL is one that carries its own credential.
	credentialURL = regexp.MustCompile(`(?i)webhook|secret|signed`)
)

// ordinary reports whether a value that goes by this name is no secret after all.
func ordinary(name, value string) bool {
	words := strings.Fields(strings.ToLower(strings.Join(nameWord.FindAllString(name, -1), " ")))
	if len(words) == 0 || vendorMark.MatchString(value) && !plain.MatchString(value) || scheme.MatchString(value) {
		return false
	}
	last, rest, before := words[len(words)-1], strings.Join(words[:len(words)-1], "_"), ""
	if len(words) > 1 {
		before = words[len(words)-2]
	}
	switch {
	case last == "key" && !secretName(rest) && !lockWord.MatchString(before):
		return tag.MatchString(value) || labelWord.MatchString(before) && plain.MatchString(value)
	case identifierWord.MatchString(last):
		// API_KEY_ID names a key, but API_KEY_STAGE may be the key for a stage.
		return before != "session" && (!secretName(rest) || strings.HasSuffix(last, "id") && before != "secret" && before != "token")
	case aboutWord.MatchString(last) && !credentialURL.MatchString(name):
		return plain.MatchString(value) || strings.Contains(value, "://") || last == "email" || identifierWord.MatchString(before) && !secretName(rest)
	}
	return false
}
