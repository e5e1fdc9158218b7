package rig

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/plait-run/plait"
)

// API is a client of Plait's HTTP server. It fails the test if a response
// does not fit /openapi.json, or has a field that is not described there.
type API struct {
	*Process
	URL string

	p      *Project
	header http.Header
	paths  map[string]map[string]struct{ Responses map[string]any }
	schema any
}

// HTTP starts `plait serve http` on a free port.
func (p *Project) HTTP(args ...string) *API {
	p.tb.Helper()
	return p.APIOf(p.Spawn(slices.Concat([]string{"serve", "http", "--listen", "127.0.0.1:0"}, args)...))
}

// APIOf is a client of a process that serves HTTP, such as a [Dev].
func (p *Project) APIOf(process *Process) *API {
	p.tb.Helper()
	process.UntilSaid("Console   ")
	a := &API{Process: process, p: p, URL: regexp.MustCompile(`Console   (\S+)`).FindStringSubmatch(process.Stderr())[1], header: http.Header{}}
	response := a.Open("GET", "/openapi.json", "")
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	p.must(err)
	var description struct {
		Paths      json.RawMessage
		Components struct{ Schemas map[string]map[string]any }
	}
	p.must(json.Unmarshal(data, &description))
	p.must(json.Unmarshal(description.Paths, &a.paths))
	var paths any
	p.must(json.Unmarshal(description.Paths, &paths))
	schemas := map[string]any{}
	for name, schema := range description.Components.Schemas {
		schema["additionalProperties"], schemas[name] = false, schema
	}
	a.schema = map[string]any{"paths": paths, "components": map[string]any{"schemas": schemas}}
	return a
}

// With is a client that sends one more header.
func (a *API) With(name, value string) *API {
	with := *a
	with.header = a.header.Clone()
	with.header.Set(name, value)
	return &with
}

// Open sends a request, and leaves its response unread and unchecked.
func (a *API) Open(method, path, body string) *http.Response {
	a.p.tb.Helper()
	request, err := http.NewRequest(method, a.URL+path, strings.NewReader(body))
	a.p.must(err)
	request.Header = a.header.Clone()
	response, err := (&http.Client{Timeout: 10 * Patience}).Do(request)
	a.p.must(err)
	return response
}

// Response is a JSON response.
type Response struct {
	Status int
	Header http.Header
	Body   string
	// Result is as much of the body as is a result's.
	Result plait.Result
}

// Get is [API.Do] with no body.
func (a *API) Get(path string) Response {
	a.p.tb.Helper()
	return a.Do("GET", path, "")
}

// Do sends a request, and checks the response.
func (a *API) Do(method, path, body string) Response {
	a.p.tb.Helper()
	response := a.Open(method, path, body)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	a.p.must(err)
	got := Response{Status: response.StatusCode, Header: response.Header, Body: string(data)}
	_ = json.Unmarshal(data, &got.Result)
	for template, operations := range a.paths {
		operation, has := operations[strings.ToLower(method)]
		if !has || !regexp.MustCompile("^"+strings.ReplaceAll(template, "{id}", "[^/?]+")+`(\?|$)`).MatchString(path) {
			continue
		}
		status := strconv.Itoa(got.Status)
		if operation.Responses[status] == nil {
			status = "default"
		}
		if got.Status != http.StatusNoContent {
			a.Check("paths/"+strings.ReplaceAll(template, "/", "~1")+"/"+strings.ToLower(method)+"/responses/"+status+"/content/application~1json/schema", data)
		}
		return got
	}
	a.Check("components/schemas/ErrorBody", data)
	return got
}

// Check validates JSON against the schema at a pointer into /openapi.json.
func (a *API) Check(pointer string, data []byte) {
	a.p.tb.Helper()
	compiler := jsonschema.NewCompiler()
	a.p.must(compiler.AddResource("mem:openapi.json", a.schema))
	schema, err := compiler.Compile("mem:openapi.json#/" + pointer)
	a.p.must(err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err = cmp.Or(err, schema.Validate(value)); err != nil {
		a.p.tb.Fatalf("%.2000s does not fit %s: %v", data, pointer, err)
	}
}

// Event is a server-sent event.
type Event struct{ ID, Type, Data string }

// Events reads a stream of events, and closes it.
func Events(body io.ReadCloser) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		defer body.Close()
		var event Event
		for lines := bufio.NewReader(body); ; {
			line, err := lines.ReadString('\n')
			switch name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
			case err != nil:
				return
			case name == "id":
				event.ID = value
			case name == "event":
				event.Type = value
			case name == "data":
				event.Data = value
			case line == "\n" && event.Data != "":
				if !yield(event) {
					return
				}
				event = Event{}
			}
		}
	}
}
