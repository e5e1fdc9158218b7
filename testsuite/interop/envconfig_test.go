package interop

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

const apiKey, tenant = "temporal-key-0123456789", "tenant"

// gateway stands where a hosted Temporal's front door would: it takes only TLS
// and an API key, serves one namespace, and refuses gRPC's health check.
type gateway struct {
	address, caFile string
	// strays counts the calls that named another namespace.
	strays  atomic.Int32
	revoked atomic.Bool
}

func newGateway(t *testing.T, p *rig.Project) *gateway {
	backend := p.Dev().Address
	_, err := dial(t, client.Options{HostPort: backend}).WorkflowService().RegisterNamespace(patient(t),
		&workflowservice.RegisterNamespaceRequest{Namespace: tenant, WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour)})
	require.NoError(t, err)

	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: backend})
	proxy.Transport, proxy.ErrorLog = transport, log.New(io.Discard, "", 0)
	proxy.ModifyResponse = statusAsTrailers
	g := &gateway{caFile: p.Path("ca.pem")}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if namespace := r.Header.Get("Temporal-Namespace"); namespace != "" && namespace != tenant {
			g.strays.Add(1)
		}
		if r.Header.Get("Authorization") == "Bearer "+apiKey && !strings.HasPrefix(r.URL.Path, "/grpc.health.") && !g.revoked.Load() {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Grpc-Status", "16")
		w.Header().Set("Grpc-Message", "the API key is not valid")
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, proxy.ErrorLog
	server.StartTLS()
	t.Cleanup(server.Close)
	p.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	g.address = server.Listener.Addr().String()
	return g
}

// statusAsTrailers keeps gRPC's errors whole. They come as headers that end the
// stream, and the proxy sends headers on before it knows that.
func statusAsTrailers(response *http.Response) error {
	for _, name := range []string{"Grpc-Status", "Grpc-Message", "Grpc-Status-Details-Bin"} {
		if values, ok := response.Header[name]; ok {
			if response.Trailer == nil {
				response.Trailer = http.Header{}
			}
			response.Trailer[name] = values
			response.Header.Del(name)
		}
	}
	return nil
}

func (g *gateway) variables() map[string]string {
	return map[string]string{
		"TEMPORAL_ADDRESS": g.address, "TEMPORAL_NAMESPACE": tenant, "TEMPORAL_API_KEY": apiKey, "TEMPORAL_TLS_SERVER_CA_CERT_PATH": g.caFile,
	}
}

func TestANamespaceKeyAndTLSComeThroughEnvconfig(t *testing.T) {
	for name, configure := range map[string]func(*rig.Project, *gateway){
		"variables": func(p *rig.Project, g *gateway) {
			for name, value := range g.variables() {
				p.Env[name] = value
			}
		},
		"profile": func(p *rig.Project, g *gateway) {
			p.Write("temporal.toml", fmt.Sprintf("[profile.prod]\naddress = %q\nnamespace = %q\napi_key = %q\n\n[profile.prod.tls]\nserver_ca_cert_path = %q\n",
				g.address, tenant, apiKey, g.caFile))
			p.Env["TEMPORAL_CONFIG_FILE"], p.Env["TEMPORAL_PROFILE"] = p.Path("temporal.toml"), "prod"
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := rig.NewProject(t)
			g := newGateway(t, p)
			configure(p, g)
			large := strings.Repeat("x", 300_000)
			p.SetTool("large", rig.Tool{ReadOnly: true, Run: func(context.Context, rig.Call) (any, error) { return large, nil }})
			p.Script("planner", rig.Plan(`large()`, `echo("`+apiKey+`")`))
			p.Worker()

			result, _ := p.Result("run", "-a", "a", "--id", "r", "q")

			requireOK(t, result)
			assert.Len(t, result.Tasks[0].Output, len(large)+len(`""`))
			assert.Contains(t, string(result.Tasks[1].Arguments), "[redacted]")
			assert.Zero(t, g.strays.Load())
			for name := range p.Env {
				if strings.HasPrefix(name, "TEMPORAL_") {
					delete(p.Env, name)
				}
			}
			assert.Contains(t, p.Plait("status", "r").Stderr, "there is no such run", "the default namespace has none of it")
		})
	}
}

func TestHealthChecksWorkWithAnAPIKey(t *testing.T) {
	p := rig.NewProject(t)
	g := newGateway(t, p)
	maps.Copy(p.Env, g.variables())
	worker, server := fmt.Sprint("127.0.0.1:", rig.FreePort(t)), fmt.Sprint("127.0.0.1:", rig.FreePort(t))
	p.Worker("--listen", worker)
	p.Spawn("serve", "http", "--listen", server).UntilSaid(server)
	health := func() (codes []int) {
		for _, address := range []string{worker, server} {
			response, err := http.Get("http://" + address + "/healthz")
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			codes = append(codes, response.StatusCode)
		}
		return codes
	}

	assert.Equal(t, []int{200, 200}, health())
	g.revoked.Store(true)
	assert.Equal(t, []int{503, 503}, health())
}

func TestWrongConnectionSettingsAreNamed(t *testing.T) {
	p := rig.NewProject(t)
	g := newGateway(t, p)
	for _, tc := range []struct{ name, value, want string }{
		{"TEMPORAL_API_KEY", "another-key", "the API key is not valid"},
		{"TEMPORAL_TLS_SERVER_NAME", "elsewhere.invalid", "certificate"},
		{"TEMPORAL_TLS_SERVER_CA_CERT_PATH", p.Path("missing.pem"), "missing.pem"},
		{"TEMPORAL_NAMESPACE", "absent", "absent"},
		{"TEMPORAL_PROFILE", "staging", "staging"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			command := p.Command("list")
			for name, value := range g.variables() {
				command.Env = append(command.Env, name+"="+value)
			}
			command.Env = append(command.Env, tc.name+"="+tc.value)

			exit := p.Start(command).Wait()

			assert.NotZero(t, exit.Code)
			assert.Contains(t, exit.Stderr, tc.want)
			assert.NotContains(t, exit.Stderr, apiKey)
		})
	}
}
