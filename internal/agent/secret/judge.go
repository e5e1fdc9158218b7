package secret

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	nameWord = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// secretWord matches endings too, for names such as PGPASSWORD.
	secretWord = regexp.MustCompile(`(key|token|secret|password|passwd|passphrase|credential)$|` +
		`^(keys|secrets|credentials|creds|auth|authorization|bearer|cookie|dsn|jwt|pass|pat|pw|pwd|sig|signature|webhook)$`)
	// settingWord ends names such as AUTH_MODE, which describe a secret and hold none.
	settingWord = regexp.MustCompile(`^(dir|enabled|env|file|header|limit|method|mode|name|path|timeout|ttl|type)$`)
	// publicName matches what every process has, and tool output is full of.
	publicName = regexp.MustCompile(`^(HOME|PATH|PWD|OLDPWD|USER|USERNAME|USERPROFILE|LOGNAME|HOSTNAME|SHELL|LANG|PORT|` +
		`TMP|TEMP|TMPDIR|APPDATA|LOCALAPPDATA|XDG_\w+)$`)

	scheme    = regexp.MustCompile(`(?i)^(bearer|basic|token|apikey)\s+`)
	userinfo  = regexp.MustCompile(`://([^\s:/@]*):([^\s/]+)@`)
	urlParts  = regexp.MustCompile(`://([^\s/]*@|)[^\s/?#]*(\S*)`)
	urlPiece  = regexp.MustCompile(`[^/?&=#:@"',]+`)
	pairName  = regexp.MustCompile(`(/|\$\{(?:env:)?|)([A-Za-z][\w-]*)["']?\s*[=:]\s*["']?`)
	pairValue = regexp.MustCompile(`^(?i:(bearer|basic|token|apikey) +)?[^\s&;,"'{[][^\s&;,"']*`)

	tokenText  = regexp.MustCompile(`^[\w+][\w+/=.~-]{19,}$`)
	vendorMark = regexp.MustCompile(`^(sk|pk|rk|gsk|hf|gh[opsur]|github_pat|glpat|xox[a-z])[-_]|^(AKIA|AIza|eyJ)`)
	uuid       = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	longRun    = regexp.MustCompile(`[A-Za-z0-9]{16,}`)
)

// secretName judges a variable, header, flag or parameter by its name.
func secretName(name string) bool {
	words := nameWord.FindAllString(name, -1)
	if len(words) == 0 || words[0] == "no" || publicName.MatchString(name) || settingWord.MatchString(strings.ToLower(words[len(words)-1])) {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool { return secretWord.MatchString(strings.ToLower(word)) })
}

// opaque reports whether s looks generated, as keys do.
func opaque(s string) bool {
	if !tokenText.MatchString(s) {
		return false
	}
	return vendorMark.MatchString(s) || uuid.MatchString(s) || slices.ContainsFunc(longRun.FindAllString(s, -1), func(run string) bool {
		mixedCase := len(nameWord.FindAllString(run, -1))*4 > len(run)
		return mixedCase || strings.ContainsAny(run, "0123456789") && nameWord.MatchString(run)
	})
}

// span is a range of bytes in a text.
type span struct{ start, end int }

// suspect is a span that may be a secret, and the name that it goes by.
type suspect struct {
	span
	name string
}

type credential struct{ name, value string }

// credentials finds the secret parts of a value that goes by the given name.
func credentials(name, value string) []credential {
	var found []credential
	for _, at := range secretSpans(name, value) {
		if part := strings.TrimSpace(value[at.start:at.end]); !unresolved(part) {
			found = append(found, credential{at.name, part})
		}
	}
	return found
}

func secretSpans(name, value string) []suspect {
	spans := urlSpans(name, value)
	if secretName(name) || opaque(strings.TrimSpace(value)) || strings.HasPrefix(value, "Bearer ") {
		spans = append(spans, suspect{span{0, len(value)}, name})
	}
	return append(spans, pairSpans(value)...)
}

// pairSpans looks in queries, connection strings, --flag=value, "Name: value" and JSON.
func pairSpans(value string) []suspect {
	var spans []suspect
	judged, hidden := 0, 0 // pairs nest, as in a=b=c, and reading each anew would be quadratic
	for _, at := range pairName.FindAllStringSubmatchIndex(value, -1) {
		start, isHostOrReference := at[1], at[3] > at[2]
		named := secretName(value[at[4]:at[5]])
		if isHostOrReference || start < hidden || start < judged && !named {
			continue
		}
		inner := pairValue.FindString(value[start:])
		if judged = start + len(inner); named || opaque(inner) {
			spans, hidden = append(spans, suspect{span{start, judged}, value[at[4]:at[5]]}), judged
		}
	}
	return spans
}

// urlSpans finds passwords in URLs, and keys in their users and paths.
func urlSpans(name, value string) []suspect {
	var spans []suspect
	for _, at := range userinfo.FindAllStringSubmatchIndex(value, -1) {
		start := at[4]
		if value[at[2]:at[3]] == value[at[4]:at[5]] {
			start = at[2] // as in postgres:postgres, where the word alone is everywhere
		}
		spans = append(spans, suspect{span{start, at[5]}, "password"})
	}
	for _, at := range urlParts.FindAllStringSubmatchIndex(value, -1) {
		for _, part := range []suspect{{span{at[2], at[3]}, "password"}, {span{at[4], at[5]}, name}} {
			for _, piece := range urlPiece.FindAllStringIndex(value[part.start:part.end], -1) {
				if start, end := part.start+piece[0], part.start+piece[1]; opaque(value[start:end]) {
					spans = append(spans, suspect{span{start, end}, cmp.Or(parameterBefore(value[:start]), part.name)})
				}
			}
		}
	}
	return spans
}

// parameterBefore is the name in a text that ends with "?name=" or "&name=", or "".
func parameterBefore(text string) string {
	if name, ok := strings.CutSuffix(text, "="); ok {
		return name[strings.LastIndexAny(name, "?&/=")+1:]
	}
	return ""
}

// unresolved reports whether s is no value, or still a reference to one.
func unresolved(s string) bool {
	s = scheme.ReplaceAllString(s+" ", "")
	name, isReference := strings.CutPrefix(strings.TrimSpace(s), "$")
	return name == "" || isReference && IsName(name) || strings.Contains(s, "${")
}

// spellings are the forms in which a server may repeat a credential.
func spellings(credential string) []string {
	bare := scheme.ReplaceAllString(credential, "")
	forms := []string{credential, bare}
	if decoded, err := url.PathUnescape(bare); err == nil {
		forms = append(forms, decoded)
	}
	return forms
}
