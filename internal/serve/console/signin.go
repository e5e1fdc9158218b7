package console

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/plait-run/plait/internal/serve/access"
)

// cookieName holds the token until the browser closes. No script can read it, and the API does not take it.
const cookieName = "plait_console"

// signedIn shows the sign-in form in place of a page, unless the visitor has a token.
func (c *console) signedIn(page func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var token []byte
		if cookie, err := r.Cookie(cookieName); err == nil {
			token, _ = base64.RawURLEncoding.DecodeString(cookie.Value) // a damaged one is unknown
		}
		v := c.visit(w, r)
		caller, known := c.tokens.Identify(string(token))
		if !known {
			problem := ""
			if r.Method == http.MethodPost {
				problem = "You were signed out, so nothing was sent."
			}
			v.askToken(r.URL.RequestURI(), problem)
			return
		}
		v.caller, v.runs = caller, c.runsOf(caller)
		err := caller.Need(access.Read, "using the console")
		if err == nil {
			err = page(v)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

func (v *visit) askToken(next, problem string) {
	if err := v.render(http.StatusUnauthorized, "signin", frame{Title: "Sign in", Page: struct{ Next, Problem string }{next, problem}}); err != nil {
		v.fail(err)
	}
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	token, next := strings.TrimSpace(r.PostFormValue("token")), home
	if path, query, _ := strings.Cut(r.PostFormValue("next"), "?"); path == home+"run" || path == home+"runs" {
		next = path + "?" + query
	}
	switch caller, known := c.tokens.Identify(token); {
	case !known:
		c.visit(w, r).askToken(next, "This server does not know that token.")
	case !caller.Has(access.Read):
		c.visit(w, r).askToken(next, "That token cannot read runs. The console needs one that can.")
	default:
		http.SetCookie(w, cookie(r, base64.RawURLEncoding.EncodeToString([]byte(token)), 0))
		http.Redirect(w, r, next, http.StatusSeeOther)
	}
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, cookie(r, "", -1))
	http.Redirect(w, r, home, http.StatusSeeOther)
}

// cookie is Lax so that a link in a message opens signed in. Origin tells of a proxy that ends TLS.
func cookie(r *http.Request, value string, maxAge int) *http.Cookie {
	return &http.Cookie{
		Name: cookieName, Value: value, Path: home, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
}
