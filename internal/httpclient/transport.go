// Package httpclient makes the clients that reach GitLab, models and MCP servers. The policy alone decides how:
// the *_PROXY variables of the environment are never read.
package httpclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

const (
	connectTimeout = 30 * time.Second
	idleTimeout    = 90 * time.Second
	maxIdlePerHost = 16
	maxHeaderBytes = 1 << 20
)

// Client returns a client for the connection that follows no redirects and has no deadline of its own.
func Client(c policy.Connection) (*http.Client, error) {
	s, err := upstream.Load(c)
	if err != nil {
		return nil, err
	}
	return New(s)
}

// New returns a client that follows no redirects and has no deadline of its own.
func New(s upstream.Settings) (*http.Client, error) {
	t, err := Transport(s)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Transport:     t,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// Transport returns a transport that bounds connecting but not waiting: a model may think for minutes.
func Transport(s upstream.Settings) (http.RoundTripper, error) {
	return TransportOver(s, func(c net.Conn) net.Conn { return c })
}

// TransportOver is Transport with each new connection passed through wrap.
func TransportOver(s upstream.Settings, wrap func(net.Conn) net.Conn) (http.RoundTripper, error) {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
		return wrap(c), err
	}
	config, err := s.TLSConfig()
	if err != nil {
		return nil, err
	}
	private := &http.Transport{
		Proxy:                  func(r *http.Request) (*url.URL, error) { return ProxyFor(s, r.URL) },
		OnProxyConnectResponse: checkTunnel,
		DialContext:            dial,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: idleTimeout},
		IdleConnTimeout:        idleTimeout,
		MaxIdleConnsPerHost:    maxIdlePerHost,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	return &transport{private: private, ca: s.CA}, nil
}

// ProxyFor returns the outbound proxy for a URL, or nil to connect directly. Loopback is always direct.
func ProxyFor(s upstream.Settings, u *url.URL) (*url.URL, error) {
	config := httpproxy.Config{HTTPProxy: s.Proxy, HTTPSProxy: s.Proxy, NoProxy: strings.Join(s.NoProxy, ",")}
	return config.ProxyFunc()(u)
}

// checkTunnel names the proxy, whose refusal would otherwise read like the server's own.
func checkTunnel(_ context.Context, _ *url.URL, connect *http.Request, reply *http.Response) error {
	if reply.StatusCode == http.StatusOK {
		return nil
	}
	return fmt.Errorf("the outbound proxy answered %d %s when asked for %s (check proxy and no_proxy in the policy)",
		reply.StatusCode, http.StatusText(reply.StatusCode), connect.Host)
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.send(r)
	if err == nil {
		return response, nil
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return nil, fmt.Errorf("%w (if the server uses a private CA, set ca_file in the policy)", err)
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate") {
		return nil, fmt.Errorf("%w (check client_cert_file and client_key_file in the policy)", err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return nil, fmt.Errorf("%w (the server doesn't speak TLS: check the scheme of its url in the policy)", err)
	}
	return nil, err
}
