package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"triagebox/internal/upstream"
)

func openRegistry(ctx context.Context, source string, o Options) (*candidate, error) {
	source = strings.TrimPrefix(source, "docker://")
	var options []name.Option
	if o.PlainHTTP {
		options = append(options, name.Insecure)
	}
	ref, err := name.ParseReference(source, options...)
	if err != nil {
		return nil, errors.New("it is no file, and no reference such as registry.example.com/team/image:tag")
	}
	settings, err := upstream.Load(o.Connection)
	if err != nil {
		return nil, err
	}
	client, err := settings.Transport()
	if err != nil {
		return nil, err
	}
	if !o.PlainHTTP {
		client = tlsOnly{client}
	}
	image, err := remote.Image(ref, remote.WithContext(ctx), remote.WithTransport(client),
		remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithPlatform(platform()))
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, registryAdvice(err, ref.Context().RegistryStr()))
	}
	return fromManifest(image, source)
}

func registryAdvice(err error, registry string) string {
	reply, ok := errors.AsType[*transport.Error](err)
	switch {
	case !ok:
		return "check the policy's [network] table, or bring the image as a file from `docker save`"
	case reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden:
		return "check the name, and run `docker login " + registry + "` as this user or set DOCKER_CONFIG"
	case reply.StatusCode == http.StatusNotFound:
		return "check the name and the tag"
	default:
		return "try again later"
	}
}

// tlsOnly stops the registry client from falling back on plain HTTP, as it would for any private address.
type tlsOnly struct{ http.RoundTripper }

func (t tlsOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	address, _ := netip.ParseAddr(r.URL.Hostname())
	if r.URL.Scheme != "https" && r.URL.Hostname() != "localhost" && !address.IsLoopback() {
		return nil, errors.New("a registry without TLS needs --plain-http")
	}
	return t.RoundTripper.RoundTrip(r)
}
