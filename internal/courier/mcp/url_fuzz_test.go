package mcp

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"triagebox/internal/policy"
)

// FuzzURL checks that an admitted URL passes again unchanged, and stays under the prefix once it is cleaned.
func FuzzURL(f *testing.F) {
	config := &policy.MCPTracker{URL: "https://kit.example.test/mcp/acme", QueryParameters: []string{"run"}}
	f.Add("HTTPS://KIT.Example.test:443/mcp/%61cme/a%3Db/?run=7")
	f.Add("https://kit.example.test/mcp/acme/%2e%2E/other")
	f.Fuzz(func(t *testing.T, raw string) {
		admitted, err := admitURL(config, raw)
		if err != nil {
			return
		}
		if again, err := admitURL(config, admitted); err != nil || again != admitted {
			t.Fatalf("%q became %q, and then %q: %v", raw, admitted, again, err)
		}
		u, err := url.Parse(admitted)
		if err != nil || !strings.HasPrefix(u.Scheme+"://"+u.Host+path.Clean(u.Path)+"/", config.URL+"/") {
			t.Fatalf("%q became %q: %v", raw, admitted, err)
		}
	})
}
