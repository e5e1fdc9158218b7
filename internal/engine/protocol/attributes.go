package protocol

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The search attributes of a run. Each is a Keyword.
const (
	AttributeAgent   = "PlaitAgent"
	AttributeSession = "PlaitSession"
	AttributeStatus  = "PlaitStatus"
	AttributeFailure = "PlaitFailure"
)

// Attributes lists them. A run sets them only if its namespace has all.
var Attributes = []string{AttributeAgent, AttributeSession, AttributeStatus, AttributeFailure}

// Waiting is the PlaitStatus of a running run that needs a person.
const Waiting = "waiting"

// maxKeywordBytes is the width of the column in Temporal's SQL stores.
const maxKeywordBytes = 255

// Keyword is a name as a search attribute holds it. One that a store could not
// hold, or a query would have to escape, is replaced by its digest.
func Keyword(name string) string {
	awkward := func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError || strings.ContainsRune(`'"\`, r) }
	if len(name) > maxKeywordBytes || strings.ContainsFunc(name, awkward) {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(name)))
	}
	return name
}
