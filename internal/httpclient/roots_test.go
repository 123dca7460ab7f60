package httpclient_test

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"triagebox/internal/httpclient"
	"triagebox/internal/upstream"
)

// public is the one certificate that the system trusts in these tests.
var public = selfSigned()

func selfSigned() tls.Certificate { return issue(rand.Text(), newKey(), nil, time.Hour) }

func newKey() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
}

// issue makes a certificate that may serve on loopback and sign others. Without an issuer it signs itself.
func issue(name string, key ed25519.PrivateKey, issuer *tls.Certificate, life time.Duration) tls.Certificate {
	c := tls.Certificate{PrivateKey: key, Leaf: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(life), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}}
	issuer = cmp.Or(issuer, &c)
	der, err := x509.CreateCertificate(rand.Reader, c.Leaf, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		panic(err)
	}
	c.Certificate = [][]byte{der}
	return c
}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "roots")
	if err == nil {
		defer os.RemoveAll(dir)
		err = os.WriteFile(filepath.Join(dir, "root.pem"), encode("CERTIFICATE", public.Certificate[0]), 0o600)
	}
	if err != nil || os.Setenv("SSL_CERT_DIR", dir) != nil {
		panic(err)
	}
	m.Run()
}

// body can be read once, and not after it is closed.
type body struct {
	io.Reader
	closed chan struct{}
}

func (b *body) Close() error {
	b.Reader = strings.NewReader("closed")
	close(b.closed)
	return nil
}

// post returns what a server with this certificate received, or the error.
func post(t *testing.T, client *http.Client, cert tls.Certificate) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, r.Proto+" "+string(sent))
	}))
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{cert}}, true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	t.Cleanup(client.CloseIdleConnections)
	sent := &body{strings.NewReader("sent"), make(chan struct{})}
	defer func() { <-sent.closed }()
	response, err := client.Post(server.URL, "text/plain", sent)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	got, _ := io.ReadAll(response.Body)
	return string(got)
}

func trusting(t *testing.T, ca tls.Certificate) *http.Client {
	client, err := httpclient.New(upstream.Settings{CA: encode("CERTIFICATE", ca.Certificate[0])})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestTheSystemsRootsAreTrustedBesideAPrivateCA(t *testing.T) {
	private := selfSigned()
	client := trusting(t, private)
	for i, c := range []struct {
		cert tls.Certificate
		want string
	}{{private, "HTTP/2.0 sent"}, {public, "HTTP/2.0 sent"}, {private, "HTTP/2.0 sent"}, {selfSigned(), "set ca_file"}} {
		if got := post(t, client, c.cert); !strings.Contains(got, c.want) {
			t.Errorf("server %d gave %q, want %q", i, got, c.want)
		}
	}
}

func TestAnExpiredCopyOfARootHidesNoValidOne(t *testing.T) {
	stale := issue(public.Leaf.Subject.CommonName, public.PrivateKey.(ed25519.PrivateKey), nil, -time.Hour)
	for life, want := range map[time.Duration]string{time.Hour: "HTTP/2.0 sent", -time.Hour: "has expired"} {
		if got := post(t, trusting(t, stale), issue("server", newKey(), &public, life)); !strings.Contains(got, want) {
			t.Errorf("a server with %v to live gave %q, want %q", life, got, want)
		}
	}
}
