package buckets

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/storetest"
)

// gcs is a mock of Cloud Storage with one bucket, b. Its pages are short.
type gcs struct {
	t       *testing.T
	objects map[string]gcsObject
	writes  int
}

type gcsObject struct {
	Name       string `json:"name"`
	Size       int    `json:"size,string"`
	Generation int    `json:"generation,string"`
	data       []byte
}

// serveGCS starts a server. With an emulator's address, the SDK looks for no credentials.
func serveGCS(t *testing.T, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("STORAGE_EMULATOR_HOST", server.Listener.Addr().String())
}

func mockGCS(t *testing.T) {
	var mu sync.Mutex
	g, routes := &gcs{t: t, objects: map[string]gcsObject{}}, http.NewServeMux()
	routes.HandleFunc("POST /upload/storage/v1/b/b/o", g.write)
	routes.HandleFunc("GET /storage/v1/b/b/o", g.list)
	routes.HandleFunc("DELETE /storage/v1/b/b/o/{name...}", g.one)
	routes.HandleFunc("GET /b/{name...}", g.one)
	serveGCS(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		routes.ServeHTTP(w, r)
	})
}

func (g *gcs) write(w http.ResponseWriter, r *http.Request) {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	parts, name := multipart.NewReader(r.Body, parameters["boundary"]), r.URL.Query().Get("name")
	var data []byte
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() { // the content is the last
		data, _ = io.ReadAll(part)
	}
	if at := r.URL.Query().Get("ifGenerationMatch"); at != "" && at != strconv.Itoa(g.objects[name].Generation) {
		w.WriteHeader(http.StatusPreconditionFailed)
		return
	}
	g.writes++
	g.objects[name] = gcsObject{name, len(data), g.writes, data}
	assert.NoError(g.t, json.NewEncoder(w).Encode(g.objects[name]))
}

func (g *gcs) list(w http.ResponseWriter, r *http.Request) {
	var page struct {
		Items []gcsObject `json:"items"`
		Next  string      `json:"nextPageToken"`
	}
	for _, name := range slices.Sorted(maps.Keys(g.objects)) {
		switch {
		case !strings.HasPrefix(name, r.FormValue("prefix")) || name < r.FormValue("pageToken"):
		case len(page.Items) < 3:
			page.Items = append(page.Items, g.objects[name])
		case page.Next == "":
			page.Next = name
		}
	}
	assert.NoError(g.t, json.NewEncoder(w).Encode(page))
}

func (g *gcs) one(w http.ResponseWriter, r *http.Request) {
	switch held, ok := g.objects[r.PathValue("name")]; {
	case !ok:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(g.objects, held.Name)
	default:
		w.Header().Set("X-Goog-Generation", strconv.Itoa(held.Generation))
		w.Header().Set("Content-Length", strconv.Itoa(held.Size))
		_, _ = w.Write(held.data)
	}
}

func TestGCSConforms(t *testing.T) {
	mockGCS(t)
	storetest.Run(t, func(t *testing.T) (_, _ object.Store) {
		url := "gs://b/" + rand.Text()
		a, err := open(t, url)
		require.NoError(t, err)
		b, err := open(t, url)
		require.NoError(t, err)
		return a, b
	})
}

func TestGCSNamesTheCauseAndTheFix(t *testing.T) {
	for status, want := range map[int]string{
		404: "the bucket does not exist; create it",
		401: "set GOOGLE_APPLICATION_CREDENTIALS",
		403: "roles/storage.objectUser",
		400: `it answered 400 ("Bad Request")`,
	} {
		serveGCS(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		refused(t, "gs://b", want)
	}
	refused(t, "gs://b?key="+secret, `the parameter "key", and takes none`)
}
