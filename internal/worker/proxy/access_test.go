package proxy_test

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testmodel"
	"triagebox/internal/audit"
	"triagebox/internal/policy"
	"triagebox/internal/secret"
	"triagebox/internal/worker/proxy"
)

func TestOnlyThisJobsLiveTokenPasses(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		g := start(t, a, "")
		revoked := g.grant.Token
		g.lease.Revoke()
		g.regrant(func(grant *proxy.Grant) { grant.Expires = time.Now().Add(-time.Second) })
		expired := g.grant.Token
		g.regrant(func(grant *proxy.Grant) { grant.Expires = time.Now().Add(time.Hour) })

		for header, words := range map[string]string{
			"":                                      "no gate token",
			"Basic " + g.grant.Token:                "no gate token",
			"Bearer wrong":                          "not this job's",
			"Bearer " + g.grant.Token + "x":         "not this job's",
			"Bearer " + realKey:                     "not this job's",
			"Bearer " + start(t, a, "").grant.Token: "not this job's",
			"Bearer " + revoked:                     "revoked",
			"Bearer " + expired:                     "expired",
		} {
			g.refused(g.post(a.body(), "Authorization", header), http.StatusUnauthorized, audit.Credentials, words)
		}
		g.stillWorks()
		g.passed(g.post(a.body(), "Authorization", "", "X-Api-Key", g.grant.Token))
	})
}

func TestTheRealKeyReplacesTheToken(t *testing.T) {
	for _, row := range []struct {
		api                          api
		settings, key, header, value string
	}{
		{messages, "", realKey, "X-Api-Key", realKey},
		{messages, `auth_header = "Authorization"`, realKey, "Authorization", "Bearer " + realKey},
		{chat, "", realKey, "Authorization", "Bearer " + realKey},
		{responses, `auth_header = "api-key"`, realKey, "Api-Key", realKey},
		{chat, "", "", "Authorization", ""},
	} {
		g := start(t, row.api, row.settings)
		g.regrant(func(grant *proxy.Grant) { grant.Key = row.key })
		record, received := g.passed(g.post(row.api.body(), "X-Api-Key", g.grant.Token))
		header := fmt.Sprint(received.Header)
		if received.Header.Get(row.header) != row.value || strings.Count(header, realKey) > 1 {
			t.Errorf("want %s: %s alone, got %s", row.header, row.value, header)
		}
		lacks(t, header, g.grant.Token)
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(received.Body))
		if record.Digest != digest || record.Size != int64(len(received.Body)) || record.Target != "POST "+row.api.path {
			t.Errorf("the record %+v doesn't describe %s", record, received.Body)
		}
	}
}

// raw sends a request line that Go's client would tidy or reroute.
func (g *gate) raw(line, host, body string) answer {
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.url, "http://"))
	must(g.t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nX-Api-Key: %s\r\nContent-Length: %d\r\n\r\n%s", line, host, g.grant.Token, len(body), body)
	must(g.t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(g.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(text), err}
}

func TestOnlyListedRoutesPass(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		g, other := start(t, a, ""), testmodel.Start(t)
		g.regrant(func(grant *proxy.Grant) { grant.MCP = other })
		host := strings.TrimPrefix(other.URL, "http://")
		lines := []string{
			"POST /v1/files", "POST /v1/messages/batches", "GET /v1/models", "GET /v1/responses/resp_1", "POST /v1/responses/compact",
			"POST /invocations", "POST /v1/load_lora_adapter", "POST /sleep", "POST /api/pull", // vLLM and Ollama
			"GET " + a.path, "PUT " + a.path, "post " + a.path, "POST " + a.path + "/", "POST /" + a.path, "POST /v1/.." + a.path,
			"POST " + a.path + "/../files", "POST " + strings.Replace(a.path, "v1", "v%31", 1), "POST " + a.path + "#",
			"POST /mcp/../v1/files", "POST /mcp/%2e%2e/x", "POST /mcpx", "OPTIONS *", "CONNECT " + host, "POST " + other.URL + a.path,
			"POST " + map[string]string{"anthropic": chat.path, "openai": messages.path}[a.policy],
		}
		for _, line := range lines {
			g.refused(g.raw(line, "gate", a.body()), http.StatusForbidden, audit.Credentials, "serves only")
		}
		g.refused(g.raw("POST "+a.path+"?beta=true&url=x", "gate", a.body()), http.StatusBadRequest, audit.Network, "the query")
		g.stillWorks()

		g.passed(g.raw("POST "+a.path, host, a.body()))
		if got := other.Requests(); len(got) > 0 {
			t.Errorf("the client chose where %s went", got[0].Path)
		}
	})
}

func TestThePolicysPathPrefixAndTheBetaQueryAreKept(t *testing.T) {
	g := start(t, messages, "")
	g.grant.Inference.URL += "/anthropic"
	_, received := g.passed(g.raw("POST /v1/messages?beta=true", "gate", messages.body()))
	if received.Path != "/anthropic/v1/messages" || received.Query != "beta=true" || received.Header.Get("Anthropic-Version") == "" {
		t.Errorf("the model received %s?%s with %v", received.Path, received.Query, received.Header)
	}
}

func TestMCPGetsRequestsWithoutCredentials(t *testing.T) {
	g, mcp := start(t, chat, ""), testmodel.Start(t)
	g.regrant(func(grant *proxy.Grant) { grant.MCP, grant.Inference = mcp, nil })
	g.refused(g.post(chat.body()), http.StatusForbidden, audit.Credentials, "no model")
	g.refused(g.do(g.request(t.Context(), "/mcp", "{}", "Authorization", "Bearer x")), http.StatusUnauthorized, audit.Credentials, "token")
	for _, path := range []string{"/mcp", "/mcp/tracker"} {
		g.do(g.request(t.Context(), path, "{}", "X-Api-Key", g.grant.Token))
	}
	got := mcp.Requests()
	if len(got) != 2 || got[1].Path != "/mcp/tracker" || string(got[1].Body) != "{}" {
		t.Fatalf("the handler received %+v", got)
	}
	lacks(t, fmt.Sprint(got[0].Header), g.grant.Token)
}

func TestAFloodOfRefusalsIsCountedInFewRecords(t *testing.T) {
	const each = 400
	g := start(t, messages, "")
	for i := range each {
		g.post(messages.body(), "Authorization", "Bearer wrong")
		g.post(messages.body(fmt.Sprintf(`"field_%d":1`, i)))
	}
	g.lease.Revoke()
	records, attempts := g.take(), map[audit.Boundary]int64{}
	for _, r := range records {
		attempts[r.Boundary] += r.Attempts()
	}
	if len(records) > 125 || attempts[audit.Credentials] != each || attempts[audit.Network] != each {
		t.Errorf("%d records stand for %v", len(records), attempts)
	}
}

func TestNothingPassesOnceItCannotBeRecorded(t *testing.T) {
	full := errors.New("disk full")
	g := start(t, messages, "")
	g.regrant(func(grant *proxy.Grant) { grant.Transcript = func([]byte) error { return full } })
	g.refused(g.post(messages.body()), http.StatusUnauthorized, audit.Credentials, "can't record")
	if totals := g.lease.Revoke(); totals != (proxy.Totals{}) || len(g.model.Requests()) > 0 {
		t.Errorf("a request without a transcript was sent: %+v", totals)
	}

	g.regrant(func(grant *proxy.Grant) {
		grant.Transcript, grant.Audit = nil, func(audit.Record) error { return full }
	})
	g.post(messages.body())
	if a := g.post(messages.body()); a.status != http.StatusUnauthorized || len(g.model.Requests()) != 1 {
		t.Errorf("after the audit log failed: %+v, and %d requests were sent", a, len(g.model.Requests()))
	}
}

func TestOpenRefusesAnUnsafeGrant(t *testing.T) {
	g := start(t, messages, "")
	for name, change := range map[string]func(*proxy.Grant){
		"no token":     func(grant *proxy.Grant) { grant.Token = "" },
		"no expiry":    func(grant *proxy.Grant) { grant.Expires = time.Time{} },
		"no audit":     func(grant *proxy.Grant) { grant.Audit = nil },
		"no transport": func(grant *proxy.Grant) { grant.Transport = nil },
		"token in use": func(grant *proxy.Grant) { grant.Token = g.grant.Token },
	} {
		grant := g.grant
		grant.Token = secret.NewToken()
		change(&grant)
		if _, err := g.server.Open(grant); err == nil {
			t.Errorf("%s: the grant was opened", name)
		}
	}
}

func TestTheStubAnswersWithoutAModel(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		g := start(t, a, "")
		g.regrant(func(grant *proxy.Grant) { grant.Transport = proxy.Stub(policy.API(a.policy)) })
		contains(t, g.post(a.body()).body, `"ok"`)
		if r := g.record(); r.Usage.Total() != 2 || len(g.model.Requests()) > 0 {
			t.Errorf("the record is %+v, and the model got %d requests", r, len(g.model.Requests()))
		}
	})
}
