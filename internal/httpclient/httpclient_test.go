package httpclient_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"triagebox/internal/httpclient"
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

func write(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// privateServer has a certificate of its own for loopback and example.com, and redirects every request.
func privateServer(t *testing.T, auth tls.ClientAuthType) (server *httptest.Server, caFile string) {
	server = httptest.NewUnstartedServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	server.TLS = &tls.Config{ClientAuth: auth}
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, write(t, encode("CERTIFICATE", server.Certificate().Raw))
}

// get reaches the address as the worker would: with settings that have been through JSON.
func get(c policy.Connection, address string) error {
	loaded, err := upstream.Load(c)
	if err != nil {
		return err
	}
	var settings upstream.Settings
	data, _ := json.Marshal(loaded)
	if err := json.Unmarshal(data, &settings); err != nil {
		return err
	}
	client, err := httpclient.New(settings)
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	response, err := client.Get(address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusFound {
		return errors.New("the redirect became " + response.Status)
	}
	return nil
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("want an error with %q, got %v", words, err)
	}
}

func TestAPrivateCAIsTrustedHoweverItWasSaved(t *testing.T) {
	server, _ := privateServer(t, tls.NoClientCert)
	wantError(t, get(policy.Connection{}, server.URL), "ca_file")

	der := server.Certificate().Raw
	text := string(encode("CERTIFICATE", der))
	utf16 := []byte{0xff, 0xfe}
	for _, c := range []byte(text) {
		utf16 = append(utf16, c, 0)
	}
	for name, saved := range map[string]string{
		"pem": text, "der": string(der), "windows": "\xef\xbb\xbf" + strings.ReplaceAll(text, "\n", "\r\n"), "utf-16": string(utf16),
	} {
		if err := get(policy.Connection{CAFile: write(t, []byte(saved))}, server.URL); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAClientCertificateIsPresented(t *testing.T) {
	server, ca := privateServer(t, tls.RequireAnyClientCert)
	if get(policy.Connection{CAFile: ca}, server.URL) == nil {
		t.Error("the server took a client without a certificate")
	}
	key, _ := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err := get(policy.Connection{CAFile: ca, ClientCertFile: ca, ClientKeyFile: write(t, encode("PRIVATE KEY", key))}, server.URL); err != nil {
		t.Error(err)
	}
}

func TestBadFilesNameTheirKey(t *testing.T) {
	junk := write(t, []byte("junk"))
	for words, c := range map[string]policy.Connection{
		"read the policy's ca_file":    {CAFile: junk + ".missing"},
		"is empty":                     {CAFile: write(t, nil)},
		"ca_file holds no certificate": {CAFile: junk},
		"client_key_file":              {ClientCertFile: junk, ClientKeyFile: junk},
	} {
		_, err := httpclient.Client(c)
		wantError(t, err, words)
	}
}

func TestRequestsGoThroughThePolicysProxy(t *testing.T) {
	server, ca := privateServer(t, tls.NoClientCert)
	seen := make(chan string, 10)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Method + " " + r.Host + " " + r.Header.Get("Proxy-Authorization")
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	defer proxy.Close()

	c := policy.Connection{CAFile: ca, Proxy: strings.Replace(proxy.URL, "//", "//u:p@", 1)}
	// Only the proxy on loopback is dialled, and it leads to the test's server whatever the name.
	if err := get(c, "https://example.com/"); err != nil {
		t.Fatal(err)
	}
	if got := <-seen; got != "CONNECT example.com:443 Basic dTpw" {
		t.Errorf("the proxy saw %q", got)
	}
}

func TestAProxysRefusalIsNamedAsSuch(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer proxy.Close()
	// Only the proxy on loopback is dialled.
	err := get(policy.Connection{Proxy: strings.Replace(proxy.URL, "//", "//u:secret@", 1)}, "https://model.test/")
	if err == nil || !strings.Contains(err.Error(), "the outbound proxy answered 403 Forbidden when asked for model.test:443") ||
		!strings.Contains(err.Error(), "no_proxy") || strings.Contains(err.Error(), "secret") {
		t.Errorf("error = %v", err)
	}
}

func TestOnlyThePolicyPicksAProxy(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://127.0.0.1:1")
	with := upstream.Settings{Proxy: "http://proxy.test:3128", NoProxy: []string{".corp.test", "203.0.113.0/24"}}
	for host, proxied := range map[string]bool{"model.test": true, "git.corp.test": false, "203.0.113.7": false, "localhost": false} {
		u := &url.URL{Scheme: "https", Host: host}
		if got, err := httpclient.ProxyFor(with, u); (got != nil) != proxied || err != nil {
			t.Errorf("%s goes through %v: %v", host, got, err)
		}
		if got, _ := httpclient.ProxyFor((upstream.Settings{}), u); got != nil {
			t.Errorf("the environment sent %s through %v", host, got)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			header http.Header
			want   time.Duration
		}{
			{http.Header{"Retry-After-Ms": {"250"}, "Retry-After": {"9"}}, 250 * time.Millisecond},
			{http.Header{"Retry-After": {"9"}}, 9 * time.Second},
			{http.Header{"Retry-After": {"1e30"}}, 365 * 24 * time.Hour},
			{http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}, time.Hour},
			{http.Header{"Retry-After": {"-1"}}, 0},
			{http.Header{"Retry-After": {"NaN"}}, 0},
			{nil, 0},
		} {
			if got := httpclient.RetryAfter(c.header); got != c.want {
				t.Errorf("%v: got %s", c.header, got)
			}
		}
	})
}
