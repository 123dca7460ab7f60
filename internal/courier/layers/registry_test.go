package layers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

type reached struct{}

func (reached) RoundTrip(*http.Request) (*http.Response, error) { return nil, io.EOF }

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	for url, want := range map[string]string{
		"http://203.0.113.9/v2/": "--plain-http", "http://registry.test/v2/": "--plain-http",
		"https://registry.test/v2/": "EOF", "http://127.0.0.1:5000/v2/": "EOF", "http://localhost/v2/": "EOF",
	} {
		_, err := tlsOnly{reached{}}.RoundTrip(httptest.NewRequest(http.MethodGet, url, nil)) //nolint:bodyclose // there is never a response
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}
