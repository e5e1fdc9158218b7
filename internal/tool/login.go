package tool

import (
	"regexp"
	"strings"

	"github.com/plait-run/plait/internal/tool/oauth"
)

// Account is the OAuth account of an expanded Reach, or nil if it has none.
func (r Reach) Account(keyring *oauth.Keyring) *oauth.Account {
	if r.OAuth == nil {
		return nil
	}
	return keyring.Account(oauth.Settings{OAuth: *r.OAuth, ClientSecret: r.clientSecret, URL: r.URL, Headers: r.Headers})
}

var bareWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// LoginCommand is the command that logs in to an agent's server, fit to paste into a shell.
func LoginCommand(agent, server string) string {
	command := "plait login"
	if strings.HasPrefix(agent, "-") || strings.HasPrefix(server, "-") {
		command += " --"
	}
	for _, word := range []string{agent, server} {
		if !bareWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		command += " " + word
	}
	return command
}
