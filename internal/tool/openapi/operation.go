package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// The places of a parameter.
const (
	inPath   = "path"
	inQuery  = "query"
	inHeader = "header"
	inCookie = "cookie"
)

const (
	bodyArgument = "body"
	formMedia    = "application/x-www-form-urlencoded"
	mergePatch   = "application/merge-patch+json"
)

// styles lists what each place takes, with its default first.
var styles = map[string][]string{
	inPath: {"simple", "label", "matrix"}, inQuery: {"form", "spaceDelimited", "pipeDelimited", "deepObject"}, inHeader: {"simple"}, inCookie: {"form"},
}

// reservedHeader matches the headers that say who calls, where a request goes, what it does or how it is framed.
var reservedHeader = regexp.MustCompile(`^(authorization|cookie|host|accept|accept-encoding|content-(type|length|encoding)|transfer-encoding|connection|keep-alive|` +
	`upgrade|te|trailer|expect|idempotency-key|forwarded|proxy-.*|x-forwarded-.*|x-real-ip|x-(original|rewrite)-ur[il]|x-(http-)?method(-override)?)$`)

// describe makes an operation's tool, and completes its route.
func (d *document) describe(op operation, config plait.OpenAPIService, r *route) (plait.ToolSpec, error) {
	declared, err := d.parameters(op)
	if err = cmp.Or(op.err, err); err != nil {
		return plait.ToolSpec{}, err
	}
	body, err := d.follow(op.object["requestBody"])
	if err != nil {
		return plait.ToolSpec{}, err
	}
	properties, required := map[string]any{}, []any{}
	add := func(name string, from object, schema any) {
		if description := from.text("description"); description != "" {
			described := map[string]any{"description": description}
			for keyword, value := range asObject(schema) {
				described[keyword] = cmp.Or(described[keyword], value)
			}
			schema = described
		}
		if properties[name] = schema; from.flag("required") || from["in"] == inPath {
			required = append(required, name)
		}
	}
	if len(body.child("content")) == 0 && (body.flag("required") || body["schema"] != nil) && !isRead(op.method) {
		return plait.ToolSpec{}, errors.New("its requestBody has no content")
	}
	hasBody := len(body.child("content")) > 0 && (!isRead(op.method) || body.flag("required"))
	for _, p := range declared {
		if isSet(p.text("in"), p.text("name"), op.path, config) {
			continue
		}
		made, schema, err := parameterOf(p)
		if err != nil {
			return plait.ToolSpec{}, err
		}
		for properties[made.Argument] != nil || hasBody && made.Argument == bodyArgument {
			made.Argument = made.In + "_" + made.Argument
		}
		add(made.Argument, p, schema)
		r.Parameters = append(r.Parameters, made)
	}
	if hasBody {
		schema, err := r.takeBody(body.child("content"))
		if err != nil {
			return plait.ToolSpec{}, err
		}
		add(bodyArgument, body, schema)
	}
	input, err := d.inputSchema(map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false})
	if err != nil {
		return plait.ToolSpec{}, err
	}
	if bareMedia(r.Media) == mergePatch {
		clearable(asObject(input).child("properties").child(bodyArgument))
	}
	described := plait.ToolSpec{Name: op.name, Description: op.description(), InputSchema: jsonx.Must(input), Effect: plait.EffectWrite}
	if isRead(op.method) {
		described.Effect = plait.EffectRead
	}
	var output any
	r.Accept, output = d.result(op)
	described.OutputSchema = d.outputSchema(output)
	return described, nil
}

func (op operation) description() string {
	summary, rest := strings.TrimSpace(op.text("summary")), strings.TrimSpace(op.text("description"))
	if summary != "" && rest != "" && !strings.HasPrefix(rest, summary) {
		rest = strings.TrimSuffix(summary, ".") + ". " + rest
	}
	description := cmp.Or(rest, summary, op.method+" "+op.path)
	if op.flag("deprecated") {
		return "Deprecated. " + description
	}
	return description
}

// parameters lists the path's in their order, then the query's, headers and cookies.
func (d *document) parameters(op operation) ([]object, error) {
	var all []object
	put := func(p object) {
		same := func(other object) bool {
			return other.text("in") == p.text("in") && (other.text("name") == p.text("name") || p["in"] == inHeader && strings.EqualFold(other.text("name"), p.text("name")))
		}
		if i := slices.IndexFunc(all, same); i >= 0 {
			all[i] = p
		} else {
			all = append(all, p)
		}
	}
	if len(op.child("parameters"))+len(op.item.child("parameters")) > 0 {
		return nil, errors.New("its parameters must be a list")
	}
	path, fixed, _ := strings.Cut(op.path, "?")
	if placeholder.MatchString(fixed) {
		return nil, errors.New("its path has a parameter after a ?, which must be declared in: query")
	}
	for _, match := range placeholder.FindAllStringSubmatch(path, -1) {
		put(object{"in": inPath, "name": match[1]}) // in case it is not declared
	}
	for _, value := range slices.Concat(op.item.list("parameters"), op.list("parameters")) {
		p, err := d.follow(value)
		switch in, name := p.text("in"), p.text("name"); {
		case err != nil:
			return nil, err
		case name == "" || styles[in] == nil:
			return nil, fmt.Errorf("its parameter %q needs a name, and an in of path, query, header or cookie", name)
		case in != inPath || strings.Contains(path, "{"+name+"}"):
			put(p)
		}
	}
	places := []string{inPath, inQuery, inHeader, inCookie}
	slices.SortStableFunc(all, func(a, b object) int { return slices.Index(places, a.text("in")) - slices.Index(places, b.text("in")) })
	return all, nil
}

// isSet reports whether a parameter is the agent's or Plait's to set, and so no model's.
func isSet(in, name, path string, config plait.OpenAPIService) bool {
	// Many servers read an underscore in a header's name as a hyphen.
	plain := func(header string) string { return strings.ToLower(strings.ReplaceAll(header, "_", "-")) }
	for header := range config.Headers {
		if in == inHeader && plain(header) == plain(name) || in == inCookie && plain(header) == "cookie" {
			return true
		}
	}
	return in == inHeader && reservedHeader.MatchString(plain(name)) || in == inQuery && (queryOf(config.BaseURL).Has(name) || queryOf(path).Has(name))
}

func queryOf(address string) url.Values {
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query) // it keeps the pairs that are sound
	return values
}

func parameterOf(p object) (made parameter, schema any, err error) {
	name, in := p.text("name"), p.text("in")
	made, schema = parameter{Argument: name, Name: name, In: in, Required: in == inPath || p.flag("required")}, p["schema"]
	if (in == inHeader || in == inCookie) && !httpguts.ValidHeaderFieldName(name) {
		return made, nil, fmt.Errorf("%q cannot be the name of a %s", name, in)
	}
	made.encoding, err = encodingOf(p, in)
	for _, media := range p.child("content").keys() {
		schema, made.JSON = p.child("content").child(media)["schema"], isJSON(media)
	}
	return made, cmp.Or[any](schema, true), err
}

func encodingOf(from object, in string) (encoding, error) {
	e := encoding{Style: cmp.Or(from.text("style"), styles[in][0])}
	if e.Explode = from.flag("explode") || from["explode"] == nil && e.Style == "form"; !slices.Contains(styles[in], e.Style) {
		return e, fmt.Errorf("the style %q is not one for a %s", e.Style, in)
	}
	return e, nil
}

func bareMedia(media string) string {
	media, _, _ = strings.Cut(media, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

func isJSON(media string) bool {
	return strings.HasSuffix(bareMedia(media), "/json") || strings.HasSuffix(bareMedia(media), "+json")
}

// jsonMedia picks the JSON among some content, or else a wildcard that stands for it. It
// returns the key, and the type to name in a header.
func jsonMedia(content object) (key, media string) {
	for _, fits := range []func(string) bool{
		func(key string) bool { return bareMedia(key) == "application/json" },
		func(key string) bool { return bareMedia(key) == mergePatch }, // unlike a JSON Patch, it has the usual shape
		isJSON,
		func(key string) bool { return key == "*/*" && content.child(key).child("schema")["format"] != "binary" },
	} {
		for _, key := range content.keys() {
			if fits(key) && strings.Contains(key, "*") {
				return key, "application/json"
			} else if fits(key) && httpguts.ValidHeaderFieldValue(key) {
				return key, key
			}
		}
	}
	return "", ""
}

// takeBody picks how the body is sent, and returns its schema.
func (r *route) takeBody(content object) (schema any, err error) {
	if key, media := jsonMedia(content); key != "" {
		r.Media = media
		return cmp.Or[any](content.child(key)["schema"], true), nil
	}
	for _, key := range content.keys() {
		switch r.Media = bareMedia(key); r.Media {
		case formMedia:
			r.Fields = map[string]encoding{}
			for name, value := range content.child(key).child("encoding") {
				if field := asObject(value); field["style"] != nil || field["explode"] != nil {
					if r.Fields[name], err = encodingOf(field, inQuery); err != nil {
						return nil, err
					}
				}
			}
			return map[string]any{"type": "object", "allOf": []any{cmp.Or[any](content.child(key)["schema"], true)}}, nil
		case "text/plain":
			return map[string]any{"type": "string"}, nil
		}
	}
	return nil, fmt.Errorf("its body is %s, and not JSON, a URL-encoded form or plain text", strings.Join(content.keys(), " or "))
}

// result is the media type and schema of the first success that has JSON.
func (d *document) result(op operation) (accept string, schema any) {
	responses := op.child("responses")
	statuses := slices.DeleteFunc(responses.keys(), func(status string) bool { return !strings.HasPrefix(status, "2") })
	if len(statuses) == 0 {
		statuses = []string{"default"}
	}
	for _, status := range statuses {
		response, _ := d.follow(responses[status]) // a tool can do without a shape
		if key, media := jsonMedia(response.child("content")); key == "*/*" {
			return "", response.child("content").child(key)["schema"]
		} else if key != "" && op.method != "HEAD" {
			return media, response.child("content").child(key)["schema"]
		}
	}
	return "", nil
}
