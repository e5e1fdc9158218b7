package openapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/spec"
)

// route is how an operation is called. It is stored with the admitted agent, so it only gains fields.
type route struct {
	ID     string `json:"id,omitempty"`
	Method string `json:"method"`
	// Server stands in for a base_url.
	Server string `json:"server,omitempty"`
	Path   string `json:"path"`
	// Rivals are globs of other operations' paths, from where Path's first parameter begins.
	Rivals     []string    `json:"rivals,omitempty"`
	Parameters []parameter `json:"parameters,omitempty"`
	// Media is the body's type, and Fields the encodings that a form declares.
	Media  string              `json:"media,omitempty"`
	Fields map[string]encoding `json:"fields,omitempty"`
	// Accept is the type of the result, if that is JSON.
	Accept string `json:"accept,omitempty"`
}

type parameter struct {
	// Argument is what a plan calls it.
	Argument string `json:"argument"`
	Name     string `json:"name"`
	In       string `json:"in"`
	encoding
	// JSON means that the value is sent as JSON text.
	JSON     bool `json:"json,omitempty"`
	Required bool `json:"required,omitempty"`
}

// draft is a request as its parameters are put in place.
type draft struct {
	*route
	// segments holds the path's values, by placeholder.
	segments map[string]string
	query    []pair
	// taken is the query's names that have an owner.
	taken   url.Values
	request *http.Request
}

func refuse(format string, args ...any) error {
	return spec.Errorf(plait.CodeInvalidArguments, "not sent: "+format, args...)
}

// request builds a call's request. It refuses a value that could not be kept in its place.
func (r *route) request(ctx context.Context, config plait.OpenAPIService, arguments json.RawMessage) (*http.Request, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &values); err != nil {
		return nil, refuse("the arguments must be a JSON object")
	}
	body, err := r.body(values[bodyArgument])
	if err != nil {
		return nil, refuse("the argument %s %v", bodyArgument, err)
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, cmp.Or(config.BaseURL, r.Server), bytes.NewReader(body))
	if err != nil || !isWebURL(request.URL) {
		return nil, errors.New("not sent: the API's base_url is not valid; write it as https://host/path")
	}
	template, fixed, _ := strings.Cut(r.Path, "?")
	d := draft{route: r, segments: map[string]string{}, taken: queryOf("?" + request.URL.RawQuery + "&" + fixed), request: request}
	for _, p := range r.Parameters {
		if p.In == inQuery {
			d.taken.Add(p.Name, "")
		}
	}
	for _, p := range r.Parameters {
		if err := d.put(p, values[p.Argument]); err != nil {
			return nil, refuse("the argument %s %v", p.Argument, err)
		}
	}
	if err := d.setPath(template); err != nil {
		return nil, err
	}
	queries := []string{request.URL.RawQuery, fixed, encode(d.query)}
	request.URL.RawQuery = strings.Join(slices.DeleteFunc(queries, func(query string) bool { return query == "" }), "&")
	return request, d.setHeaders(config.Headers, body != nil)
}

func (d *draft) put(p parameter, raw json.RawMessage) error {
	switch {
	case isNull(raw) && p.Required && p.In != inPath && !p.JSON:
		return fmt.Errorf("is required, and a %s cannot say null", p.In)
	case isNull(raw) && !p.Required:
		return nil
	case p.JSON:
		raw = jsonx.Must(string(raw))
	}
	value := jsonx.Node{Raw: raw}
	switch p.In {
	case inQuery:
		pairs, err := p.pairs(p.Name, value)
		empty := len(pairs) == 0 || isCompound(value) && len(value.Children()) == 0 || d.Method == http.MethodDelete && encode(pairs) == escape(p.Name)+"="
		if err == nil && empty && !isRead(d.Method) {
			return errors.New("is empty, which the API would take for no filter at all; leave it out if that is meant")
		}
		d.query = append(d.query, pairs...)
		return cmp.Or(err, trespass(pairs, p.Name, d.taken))
	case inPath:
		text, err := p.inline(p.Name, value, escape)
		if d.segments["{"+p.Name+"}"] = text; err == nil && (text == "" || strings.Trim(scalar(value), `/\ `) == "") {
			return errors.New("is empty, and the path needs it")
		}
		return err
	}
	text, err := p.inline(p.Name, value, func(s string) string { return s })
	cookie := &http.Cookie{Name: p.Name, Value: text}
	switch {
	case err != nil:
		return err
	case p.In == inHeader && httpguts.ValidHeaderFieldValue(text):
		d.request.Header.Set(p.Name, text)
	case p.In == inCookie && cookie.Valid() == nil:
		d.request.AddCookie(cookie)
	default:
		return fmt.Errorf("holds a character that a %s cannot, such as a line break", p.In)
	}
	return nil
}

// trespass finds a field of an object that would be read as another parameter, or a part of one.
func trespass(pairs []pair, own string, taken url.Values) error {
	for _, p := range pairs {
		if stem, _, _ := strings.Cut(p.name, "["); p.name != own && (taken.Has(p.name) || stem != own && taken.Has(stem)) {
			return fmt.Errorf("has a field that would set %q, which is not its own", p.name)
		}
	}
	return nil
}

var (
	dotSegment = regexp.MustCompile(`(^|[/\\])\.\.?([/\\;]|$)`)
	// pathToken is a placeholder, or a character of the template that a URL cannot hold.
	pathToken = regexp.MustCompile(placeholder.String() + `|[^\w/%~.!$&'()*+,;=:@-]`)
)

// setPath fills in the path. Escaping is not enough there: some servers, uvicorn and nginx
// among them, decode a path before they route it.
func (d *draft) setPath(template string) error {
	escaped := pathToken.ReplaceAllStringFunc(template, func(token string) string { return cmp.Or(d.segments[token], escape(token)) })
	decoded, err := url.PathUnescape(escaped)
	if err != nil {
		return fmt.Errorf("not sent: the API's document has a path that is not valid: %w", err)
	}
	if dotSegment.MatchString(escaped) || !isRead(d.Method) && dotSegment.MatchString(decoded) {
		return refuse("a value in the path is or holds . or .., which would lead out of %s", template)
	}
	prefix, _, _ := strings.Cut(template, "{")
	rest, inside := strings.CutPrefix(path.Clean(decoded), prefix)
	for _, rival := range d.Rivals {
		if matched, _ := path.Match(rival, rest); matched && inside {
			return refuse("these values would turn %s into another operation, %s", template, prefix+rival)
		}
	}
	u := d.request.URL
	u.RawPath = strings.TrimSuffix(u.EscapedPath(), "/") + escaped
	u.Path = strings.TrimSuffix(u.Path, "/") + decoded
	return nil
}

func (d *draft) setHeaders(fixed map[string]string, hasBody bool) error {
	header := d.request.Header
	if user := d.request.URL.User; user != nil {
		password, _ := user.Password()
		d.request.SetBasicAuth(user.Username(), password)
	}
	if d.Accept != "" {
		header.Set("Accept", d.Accept)
	}
	for name, value := range fixed {
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("not sent: the agent's %s header has a line break or control character; remove it", name)
		}
		header.Set(name, value)
	}
	if hasBody {
		header.Set("Content-Type", d.Media)
	}
	header.Del("Accept-Encoding") // the transport unpacks only what it asked for itself
	d.request.Host = cmp.Or(header.Get("Host"), d.request.Host)
	return nil
}

// body is nil if there is none to send.
func (r *route) body(raw json.RawMessage) ([]byte, error) {
	switch {
	case r.Media == "" || len(raw) == 0:
		return nil, nil
	case isJSON(r.Media):
		return raw, nil
	case r.Media != formMedia:
		return []byte(jsonx.Text(raw)), nil
	}
	fields, taken := jsonx.Node{Raw: raw}.Children(), url.Values{}
	for _, field := range fields {
		taken.Add(field.Key, "")
	}
	var all []pair
	for _, field := range fields {
		e, declared := r.Fields[field.Key]
		if !declared { // a list is repeated, and an object is JSON text
			if e = (encoding{Style: "form", Explode: true}); field.Is('{') {
				field.Raw = jsonx.Must(string(field.Raw))
			}
		}
		pairs, err := e.pairs(field.Key, field)
		if stem, _, nested := strings.Cut(field.Key, "["); nested && taken.Has(stem) {
			err = errors.New("would set a part of " + stem)
		}
		if err = cmp.Or(err, trespass(pairs, field.Key, taken)); err != nil {
			return nil, fmt.Errorf("has %q, which %w", field.Key, err)
		}
		all = append(all, pairs...)
	}
	return []byte(encode(all)), nil
}
