package httpclient

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// transport trusts the policy's CA and the system's roots. Parsing those roots costs more than a
// courier's errand, so they are read only once a server has shown a certificate that the CA alone can't verify.
type transport struct {
	// private trusts ca alone or, without one, the system's roots.
	private *http.Transport
	ca      []byte
	both    atomic.Pointer[http.Transport]
}

func (t *transport) send(r *http.Request) (*http.Response, error) {
	if both := t.both.Load(); both != nil {
		return both.RoundTrip(r)
	} else if len(t.ca) == 0 {
		return t.private.RoundTrip(r)
	}
	first, body := *r, &keptBody{ReadCloser: r.Body}
	if r.Body != nil && r.Body != http.NoBody {
		first.Body = body
	}
	response, err := t.private.RoundTrip(&first)
	// Not only an unknown authority: the CA's file may hold an expired copy of a root that the system has renewed.
	if _, refused := errors.AsType[*tls.CertificateVerificationError](err); refused && !body.read.Load() && t.addSystemRoots() {
		return t.send(r) // the handshake failed, so nothing was sent
	}
	body.release()
	return response, err
}

// addSystemRoots reports whether the host has any.
func (t *transport) addSystemRoots() bool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		return false
	}
	pool.AppendCertsFromPEM(t.ca)
	both := t.private.Clone()
	both.TLSClientConfig.RootCAs = pool
	t.both.CompareAndSwap(nil, both)
	return true
}

// CloseIdleConnections is what http.Client looks for.
func (t *transport) CloseIdleConnections() {
	t.private.CloseIdleConnections()
	if both := t.both.Load(); both != nil {
		both.CloseIdleConnections()
	}
}

// keptBody outlasts a request that failed before it was read.
type keptBody struct {
	io.ReadCloser
	read, closed, released atomic.Bool
	once                   sync.Once
}

func (b *keptBody) Read(p []byte) (int, error) {
	b.read.Store(true)
	return b.ReadCloser.Read(p)
}

func (b *keptBody) Close() (err error) {
	if b.closed.Store(true); b.read.Load() || b.released.Load() {
		b.once.Do(func() { err = b.ReadCloser.Close() })
	}
	return err
}

// release makes a Close count that was put off, or that is still to come.
func (b *keptBody) release() {
	if b.released.Store(true); b.closed.Load() {
		_ = b.Close()
	}
}
