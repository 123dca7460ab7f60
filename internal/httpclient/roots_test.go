package httpclient_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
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

func selfSigned() tls.Certificate {
	key := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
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

func TestTheSystemsRootsAreTrustedBesideAPrivateCA(t *testing.T) {
	private := selfSigned()
	client, err := httpclient.New(upstream.Settings{CA: encode("CERTIFICATE", private.Certificate[0])})
	if err != nil {
		t.Fatal(err)
	}
	defer client.CloseIdleConnections()
	for i, c := range []struct {
		cert tls.Certificate
		want string
	}{{private, "HTTP/2.0 sent"}, {public, "HTTP/2.0 sent"}, {private, "HTTP/2.0 sent"}, {selfSigned(), "set ca_file"}} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			sent, _ := io.ReadAll(r.Body)
			_, _ = io.WriteString(w, r.Proto+" "+string(sent))
		}))
		server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{c.cert}}, true
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()
		sent := &body{strings.NewReader("sent"), make(chan struct{})}
		var got []byte
		if response, err := client.Post(server.URL, "text/plain", sent); err != nil {
			got = []byte(err.Error())
		} else {
			got, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if <-sent.closed; !strings.Contains(string(got), c.want) {
			t.Errorf("server %d gave %q, want %q", i, got, c.want)
		}
	}
}
