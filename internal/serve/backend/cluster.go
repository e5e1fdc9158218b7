package backend

import (
	"cmp"
	"net/http"
	"os"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait/internal/runtime/codec"
	"github.com/plait-run/plait/worker"
)

// codecTimeout is below the time for which a workflow may block.
const codecTimeout = 5 * time.Second

// UsesCluster reports whether the environment names a Temporal server.
func UsesCluster() bool {
	return cmp.Or(os.Getenv("TEMPORAL_ADDRESS"), os.Getenv("TEMPORAL_PROFILE"), os.Getenv("TEMPORAL_CONFIG_FILE")) != ""
}

// cluster reads Temporal's own settings, from a profile and the environment.
func (b *Backend) cluster() (client.Options, error) {
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{})
	if err != nil {
		return client.Options{}, err
	}
	// Under these names, the worker redacts a profile's secrets too.
	b.options.Env = append(b.options.Env, "TEMPORAL_API_KEY="+profile.APIKey)
	options, err := profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	if err != nil || profile.Codec == nil || profile.Codec.Endpoint == "" {
		return options, err
	}
	b.options.Env = append(b.options.Env, "TEMPORAL_CODEC_AUTH="+profile.Codec.Auth)
	b.options.Codec = codec.Retrying(converter.NewRemotePayloadCodec(converter.RemotePayloadCodecOptions{
		Endpoint: strings.TrimSuffix(profile.Codec.Endpoint, "/"),
		Client:   http.Client{Timeout: codecTimeout},
		ModifyRequest: func(request *http.Request) error {
			request.Header.Set("X-Namespace", cmp.Or(profile.Namespace, client.DefaultNamespace))
			if auth := profile.Codec.Auth; auth != "" {
				request.Header.Set("Authorization", auth)
			}
			return nil
		},
	}))
	return worker.WithCodec(options, b.options.Codec), nil
}
