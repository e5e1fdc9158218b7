//go:build interop

package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait/testsuite/internal/rig"
	"github.com/plait-run/plait/worker"
)

// service is what these tests read of a service in `docker-compose config`.
type service struct {
	Image               string
	Entrypoint, Command []string
	Environment         map[string]string
	DependsOn           map[string]struct{ Condition string } `json:"depends_on"`
	Healthcheck         struct{ Test []string }
	Deploy              struct{ Replicas int }
	StopGracePeriod     string `json:"stop_grace_period"`
	Ports               []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes []struct {
		Type, Source, Target string
		ReadOnly             bool `json:"read_only"`
	}
}

// composeServices has Compose validate docker-compose.yml, which needs no engine.
func composeServices(t *testing.T) map[string]service { return compose(t).Services }

func compose(t *testing.T) (config struct {
	Services map[string]service
	Configs  map[string]struct{ Content string }
},
) {
	t.Helper()
	// The copy keeps out any .env of the user's.
	dir := t.TempDir()
	copyFile(t, filepath.Join(checkout(t), "docker-compose.yml"), filepath.Join(dir, "docker-compose.yml"))
	command := in(t, dir, "docker-compose", "--profile", "http", "config", "--format", "json")
	command.Env = []string{"HOME=" + dir}
	require.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(output(t, command), "$$", "$")), &config))
	return config
}

func TestTheComposeFilesHTTPServer(t *testing.T) {
	config, p := compose(t), rig.NewProject(t)
	p.Write("tokens.yaml", config.Configs["tokens"].Content)
	for name := range config.Services["http"].Environment {
		if strings.HasSuffix(name, "_TOKEN") {
			p.Env[name] = strings.ToLower(name) + "-0123456789"
		}
	}
	command := strings.NewReplacer(":8080", "127.0.0.1:0", "/tokens.yaml", "tokens.yaml").Replace(strings.Join(config.Services["http"].Command, " "))
	api := p.APIOf(p.Spawn(strings.Fields(command)...))

	health := api.Open("GET", "/healthz", "")
	defer health.Body.Close()
	assert.Equal(t, 200, health.StatusCode)
	assert.Equal(t, 401, api.Get("/v1/runs").Status)
	assert.Equal(t, 200, api.With("Authorization", "Bearer "+p.Env["PLAIT_APPROVER_TOKEN"]).Get("/v1/runs").Status)
}

func TestTheComposeFile(t *testing.T) {
	services := composeServices(t)

	for name, s := range services {
		for _, port := range s.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
		for _, volume := range s.Volumes {
			assert.True(t, volume.Type == "volume" && volume.Source != "" || volume.ReadOnly, "%s: %s must be named or read-only", name, volume.Target)
		}
		for needed, dependency := range s.DependsOn {
			if dependency.Condition != "service_completed_successfully" {
				assert.Equal(t, "service_healthy", dependency.Condition, name)
				assert.NotEmpty(t, services[needed].Healthcheck.Test, needed)
			}
		}
	}
	version := func(name string) string { return services[name].Image[strings.Index(services[name].Image, ":"):] }
	assert.Equal(t, version("temporal"), version("schema"), "the schema must be the server's")
	assert.Equal(t, 2, services["worker"].Deploy.Replicas)
	for _, volume := range services["worker"].Volumes {
		assert.True(t, volume.ReadOnly, "the workers share %s", volume.Target)
	}
	grace, err := time.ParseDuration(services["worker"].StopGracePeriod)
	require.NoError(t, err)
	assert.Greater(t, grace, worker.Tune(temporalworker.Options{}).WorkerStopTimeout)
}

// No engine builds the image here, so this checks what its lines rely on.
func TestTheDockerfile(t *testing.T) {
	root := checkout(t)
	instruction := func(file, pattern string) string {
		data, err := os.ReadFile(filepath.Join(root, file))
		require.NoError(t, err)
		found := regexp.MustCompile("(?m)^" + pattern).FindSubmatch(data)
		require.NotNil(t, found, "%s has no %s", file, pattern)
		return string(found[1])
	}

	assert.Equal(t, instruction("go.mod", `go (\d+\.\d+)`), instruction("Dockerfile", `FROM golang:(\d+\.\d+)`))
	assert.NotEqual(t, "0", instruction("Dockerfile", `USER (\d+)`))
	assert.Equal(t, composeServices(t)["worker"].Volumes[0].Target, instruction("Dockerfile", `WORKDIR (\S+)\nVOLUME`)+"/agents")

	list := in(t, root, "go", "list", "-deps", "-f", `{{if and .Module .Module.Main}}{{.Dir}}{{end}}`, "./cmd/plait")
	list.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	ignore, err := os.ReadFile(filepath.Join(root, ".dockerignore"))
	require.NoError(t, err)
	for dir := range strings.Lines(output(t, list)) {
		top, _, _ := strings.Cut(filepath.ToSlash(strings.TrimPrefix(strings.TrimSpace(dir), root+string(filepath.Separator))), "/")
		assert.False(t, slices.Contains(strings.Fields(string(ignore)), "/"+top), "the build needs %s", top)
	}
}
