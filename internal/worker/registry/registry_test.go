package registry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/worker/workermsg"
)

const token = "mirror-token-0123456789"

type fixture struct {
	*Proxy
	url     string
	mu      sync.Mutex
	heard   []string
	records []audit.Record
}

// newFixture has two registries on one server, which holds other things too.
func newFixture(t testing.TB) *fixture {
	f := &fixture{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		f.heard = append(f.heard, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+r.Header.Get("Authorization")+r.Header.Get("Cookie")))
		f.mu.Unlock()
		w.Header().Set("Set-Cookie", "session=1")
		switch to := r.URL.Query().Get("to"); {
		case to != "":
			w.Header().Set("Location", to)
			w.WriteHeader(http.StatusFound)
		case r.URL.Path == "/npm/index":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `["`+f.url+`/npm/a.tgz","`+f.url+`/files/b"]`)
		case r.URL.Path == "/npm/echo":
			_, _ = io.WriteString(w, "you sent "+r.Header.Get("Authorization"))
		case r.URL.Path == "/npm/locked":
			http.Error(w, "bad "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		case r.URL.Path == "/npm/gone":
			http.NotFound(w, r)
		case r.URL.Path == "/files/big":
			_, _ = w.Write(make([]byte, 2000))
		default:
			_, _ = io.WriteString(w, "content")
		}
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	var err error
	f.Proxy, err = New([]workermsg.Registry{
		{Registry: policy.Registry{Name: "m", Kind: "npm", URL: f.url + "/npm", AuthHeader: "Authorization", ByteBudget: policy.MiB}, Token: token},
		{Registry: policy.Registry{Name: "files", Kind: "http", URL: f.url + "/files", Username: "ci", ByteBudget: 1000}, Token: "password"},
	}, func(r audit.Record) error { f.records = append(f.records, r); return nil })
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestEachRequestIsServedOrRefusedAndRecorded(t *testing.T) {
	const bearer, basic, gate = " Bearer " + token, " Basic Y2k6cGFzc3dvcmQ=", inside.GateURL + workermsg.RegistryPath
	for request, want := range map[string]struct {
		status      int
		body, heard string
	}{
		"GET /registry/m/a?b=c":            {200, "content", "GET /npm/a?b=c" + bearer},
		"HEAD /registry/m/@scope%2fname":   {200, "", "HEAD /npm/@scope%2fname" + bearer},
		"GET /registry/m/index":            {200, `["` + gate + `m/a.tgz","` + gate + `files/b"]`, "GET /npm/index" + bearer},
		"GET /registry/m/gone":             {404, "answered 404", "GET /npm/gone" + bearer},
		"GET /registry/m/a?to=/files/b":    {200, "content", "GET /npm/a?to=/files/b" + bearer + ",GET /files/b" + basic},
		"GET /registry/m/a?to=/private":    {403, "outside the policy", "GET /npm/a?to=/private" + bearer},
		"GET /registry/m/a?to=/npm-next/a": {403, "outside the policy", "GET /npm/a?to=/npm-next/a" + bearer},
		"GET /registry/m/echo":             {403, "quotes a credential", "GET /npm/echo" + bearer},
		"GET /registry/m/locked":           {403, "check its token_file", "GET /npm/locked" + bearer},
		"GET /registry/files/big":          {403, "byte_budget", "GET /files/big" + basic},
		"PUT /registry/m/a":                {403, "only be read", ""},
		"GET /registry/m/../private":       {403, "not plainly below", ""},
		"GET /registry/m/%2e%2e%2fprivate": {403, "not plainly below", ""},
		"GET /registry/m/%252e%252e/x":     {403, "not plainly below", ""},
		"GET /registry/m/..;/private":      {403, "not plainly below", ""},
		"GET /registry/m/..%5cprivate":     {403, "not plainly below", ""},
		"GET /registry/m-next/a":           {403, "only the policy's", ""},
		"GET /v1/messages":                 {403, "only the policy's", ""},
	} {
		f, w := newFixture(t), httptest.NewRecorder()
		method, target, _ := strings.Cut(request, " ")
		r := httptest.NewRequest(method, target, http.NoBody)
		r.Header.Set("Cookie", "the client's")
		f.ServeHTTP(w, r)
		if w.Code != want.status || !strings.Contains(w.Body.String(), want.body) || strings.Contains(w.Body.String(), token) || w.Header().Get("Set-Cookie") != "" {
			t.Errorf("%s: %d %v %q", request, w.Code, w.Header(), w.Body)
		}
		if heard := strings.Join(f.heard, ","); heard != want.heard {
			t.Errorf("%s: the server heard %q", request, heard)
		}
		if len(f.records) != 1 || f.records[0].Target != request || (f.records[0].Decision == audit.Deny) != (want.status == 403) {
			t.Errorf("%s: recorded %+v", request, f.records)
		}
	}
}

func TestNoPartOfACredentialPassesInPieces(t *testing.T) {
	f, padding := newFixture(t), strings.Repeat("-", 300)
	var out strings.Builder
	if err := f.copyWithoutLeak(&out, iotest.OneByteReader(strings.NewReader(padding+token+padding))); err == nil || strings.Trim(out.String(), "-") != "" {
		t.Errorf("%v: %s", err, &out)
	}
	out.Reset()
	if err := f.copyWithoutLeak(&out, iotest.OneByteReader(strings.NewReader(padding+"x"))); err != nil || out.String() != padding+"x" {
		t.Errorf("%v: %s", err, &out)
	}
}

func FuzzRoute(f *testing.F) {
	for _, seed := range []string{"/a/b", "/../x", "/%2e./x", "?/../", "/a#/../../x", "@other/"} {
		f.Add(seed)
	}
	p := newFixture(f)
	f.Fuzz(func(t *testing.T, rest string) {
		_, target, err := p.route(http.MethodGet, workermsg.RegistryPath+"m"+rest)
		if err == nil && ("http://"+target.Host != p.url || !strings.HasPrefix(path.Clean(target.Path)+"/", "/npm/")) {
			t.Errorf("%q leads to %s", rest, target)
		}
	})
}
