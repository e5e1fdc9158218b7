package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
)

var (
	methods     = strings.Fields("get head post put patch delete options trace")
	placeholder = regexp.MustCompile(`\{([^{}]+)\}`)
	notAWord    = regexp.MustCompile(`[^\pL\pN]+`)
)

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// operation is one method of one path.
type operation struct {
	object
	// item is the path's own block, which its operations share.
	item               object
	name, method, path string
	// glob is the path with * for each parameter.
	glob string
	// err is why its own $ref could not be followed.
	err error
}

func (op operation) id() string { return strings.TrimSpace(op.text("operationId")) }

// list makes the tools of a document. Its error is for one of which none can be made.
func list(api string, config plait.OpenAPIService, data []byte) (listing tool.Listing, err error) {
	d, err := parse(data)
	if err != nil {
		return listing, err
	}
	all, refused := d.operations()
	if len(all)+len(refused) == 0 {
		return listing, errors.New("it has no operations under paths")
	}
	warn := func(format string, items []string) {
		if len(items) > 0 {
			listing.Warnings = append(listing.Warnings, "API "+api+": "+fmt.Sprintf(format, some(items)))
		}
	}
	var renamed []string
	for _, op := range all {
		if !chosen(config, op.name, op.id()) {
			continue
		}
		r := route{ID: op.id(), Method: op.method, Path: op.path, Rivals: op.rivals(all)}
		if config.BaseURL == "" {
			if r.Server, err = d.server(op); err != nil {
				return listing, err
			}
		}
		described, err := d.describe(op, config, &r)
		if err != nil {
			refused = append(refused, fmt.Sprintf("%s (%v)", op.name, err))
			continue
		}
		if op.id() != "" && op.id() != op.name {
			renamed = append(renamed, op.name)
		}
		listing.Offers = append(listing.Offers, spec.Offer{
			ToolSpec: described, Alias: tool.Alias(op.name), Kind: kind, Source: "openapi:" + api, Server: api, Timeout: config.Timeout, Route: jsonx.Must(r),
		})
	}
	warn("not offered: %s. To end this warning, list the operations in excludeTools", refused)
	warn("operations that share an operationId have longer names: %s", renamed)
	warn("no operation matches %s, in includeTools or excludeTools", slices.DeleteFunc(slices.Concat(config.IncludeTools, config.ExcludeTools), func(pattern string) bool {
		return slices.ContainsFunc(all, func(op operation) bool { return matches(pattern, op.name, op.id()) })
	}))
	return listing, nil
}

// some lists the first few, since a warning goes into every result.
func some(items []string) string {
	const most = 5
	var shown []string
	for _, item := range items[:min(len(items), most)] {
		shown = append(shown, text.Line(item, 300))
	}
	if len(items) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(shown, "; ")
}

func matches(pattern, name, id string) bool {
	return spec.Matches(pattern, name, tool.Alias(name), cmp.Or(id, name))
}

func chosen(config plait.OpenAPIService, name, id string) bool {
	match := func(pattern string) bool { return matches(pattern, name, id) }
	return (len(config.IncludeTools) == 0 || slices.ContainsFunc(config.IncludeTools, match)) && !slices.ContainsFunc(config.ExcludeTools, match)
}

// operations lists and names the operations, and says which paths cannot be read.
func (d *document) operations() (all []operation, unread []string) {
	paths, uses := d.root.child("paths"), map[string]int{}
	for _, key := range paths.keys() {
		item, err := d.follow(paths[key])
		if strings.HasPrefix(key, "x-") {
			continue
		} else if err != nil {
			unread = append(unread, fmt.Sprintf("%s (%v)", key, err))
		}
		path, _, _ := strings.Cut("/"+strings.TrimPrefix(key, "/"), "#") // a fragment tells two uses of one path apart
		for _, method := range methods {
			if fields, err := d.follow(item[method]); fields != nil || err != nil {
				op := operation{object: fields, item: item, method: strings.ToUpper(method), path: path, glob: globOf(path), err: err}
				op.name = strings.Trim(notAWord.ReplaceAllString(method+" "+key, "_"), "_")
				all = append(all, op)
				uses[op.id()]++
			}
		}
	}
	// No operation keeps an id that it shares, so a call by that name cannot reach the wrong one.
	for i, op := range all {
		switch id := op.id(); {
		case id != "" && uses[id] == 1:
			all[i].name = id
			continue
		case id != "":
			op.name = id + "_" + op.name
		}
		all[i].name = op.name
		for n := 2; uses[all[i].name] > 0; n++ {
			all[i].name = fmt.Sprintf("%s_%d", op.name, n)
		}
		uses[all[i].name]++
	}
	return all, unread
}

func globOf(path string) string {
	path, _, _ = strings.Cut(path, "?")
	return placeholder.ReplaceAllString(strings.TrimSuffix(path, "/"), "*")
}

// rivals lists the more specific paths that a parameter's value could turn this one into.
func (op operation) rivals(all []operation) (globs []string) {
	prefix, _, takesValues := strings.Cut(op.glob, "*")
	if !takesValues {
		return nil
	}
	suffix, depth := op.glob[strings.LastIndex(op.glob, "*")+1:], strings.Count(op.glob, "/")
	for _, other := range all {
		if other.method != op.method || !strings.HasPrefix(other.glob, prefix) || !strings.HasSuffix(other.glob, suffix) && !strings.HasSuffix(other.glob, "*") {
			continue
		}
		if cmp.Or(strings.Count(other.glob, "/")-depth, len(other.glob)-len(op.glob)) > 0 {
			globs = append(globs, other.glob[len(prefix):])
		}
	}
	return globs
}

// server is the first address that the document gives for an operation.
func (d *document) server(op operation) (string, error) {
	servers := slices.Concat(op.list("servers"), op.item.list("servers"), d.root.list("servers"))
	if len(servers) == 0 {
		return "", errors.New("it names no server; set base_url")
	}
	server := asObject(servers[0])
	address := placeholder.ReplaceAllStringFunc(server.text("url"), func(variable string) string {
		return cmp.Or(server.child("variables").child(strings.Trim(variable, "{}")).text("default"), variable)
	})
	if u, err := url.Parse(address); err != nil || !isWebURL(u) || strings.Contains(address, "{") {
		return "", fmt.Errorf("its server %q is not a whole http or https address; set base_url", address)
	}
	return address, nil
}

func isWebURL(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
