package snapshot_test

import (
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/policy"
)

func TestProxyAndClientCertificate(t *testing.T) {
	gl := testgitlab.New(t)
	p := gl.Project("team/app")
	p.Commit(files{"a": "x"})
	direct, err := url.Parse(gl.URL)
	if err != nil {
		t.Fatal(err)
	}
	var tunnels atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("user:proxy-password")) {
			w.Header().Set("Proxy-Authenticate", `Basic realm="proxy"`)
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		tunnels.Add(1)
		tunnel(t, w, direct.Host)
	}))
	defer proxy.Close()

	o := origin(gl, p)
	o.BaseURL = "https://" + testgitlab.Hostname + "/gitlab"
	o.Connection.Proxy = strings.Replace(proxy.URL, "//", "//user:proxy-password@", 1)
	cert, key := gl.RequireClientCert()
	_, _, err = try(t, o, policy.Source{})
	if wantError(t, err, "gitlab.client_cert_file"); err != nil && strings.Contains(err.Error(), "proxy-password") {
		t.Errorf("the error holds the proxy's password: %v", err)
	}
	o.Connection.ClientCertFile, o.Connection.ClientKeyFile = cert, key
	dest, _ := take(t, o, policy.Source{})
	wantFiles(t, dest, files{"a": "x"})
	if tunnels.Load() == 0 {
		t.Error("the proxy was not used")
	}
}

func tunnel(t *testing.T, w http.ResponseWriter, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		t.Error(err)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		t.Error(err)
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}
