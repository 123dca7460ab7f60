package layers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"triagebox/internal/courier/adminmsg"
	"triagebox/internal/httpclient"
)

func openRegistry(ctx context.Context, o adminmsg.ImageRequest) (*candidate, error) {
	var options []name.Option
	if o.PlainHTTP {
		options = append(options, name.Insecure)
	}
	ref, err := name.ParseReference(o.Source, options...)
	if err != nil {
		return nil, err
	}
	client, err := httpclient.Transport(o.Settings)
	if err != nil {
		return nil, err
	}
	if !o.PlainHTTP {
		client = tlsOnly{client}
	}
	login := authn.Anonymous
	if l := o.Login; l != (adminmsg.RegistryLogin{}) {
		login = authn.FromConfig(authn.AuthConfig{Username: l.Username, Password: l.Password, IdentityToken: l.IdentityToken, RegistryToken: l.RegistryToken})
	}
	image, err := remote.Image(ref, remote.WithContext(ctx), remote.WithTransport(client),
		remote.WithAuth(login), remote.WithPlatform(platform()))
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, registryAdvice(err, ref.Context().RegistryStr()))
	}
	return fromManifest(image, o.Source)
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
