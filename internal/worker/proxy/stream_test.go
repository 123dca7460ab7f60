package proxy_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"triagebox/e2e/testmodel"
	"triagebox/internal/audit"
	"triagebox/internal/worker/proxy"
)

// open starts a stream, and returns a function that reads its next event.
func (g *gate) open(ctx context.Context) (next func() (string, error)) {
	response, err := g.client.Do(g.request(ctx, g.api.path, g.api.body(streamed)))
	must(g.t, err)
	g.t.Cleanup(func() { response.Body.Close() })
	reader := bufio.NewReader(response.Body)
	return func() (event string, err error) {
		for !strings.HasSuffix(event, "\n\n") && err == nil {
			var line string
			line, err = reader.ReadString('\n')
			event += line
		}
		return event, err
	}
}

func TestEachEventArrivesBeforeTheNextIsSent(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		const inStep = 3
		received := make(chan bool)
		g := start(t, a, "", testmodel.Turn{Text: "one two", Pause: func(_ context.Context, event int) {
			if event > 0 && event <= inStep {
				<-received
			}
		}})
		next := g.open(t.Context())
		for range inStep {
			event, err := next()
			must(t, err)
			contains(t, event, "data: {")
			received <- true
		}
	})
}

// sse answers with the pieces, each in a write of its own.
func sse(pieces ...string) testmodel.Turn {
	return testmodel.Turn{Handler: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, piece := range pieces {
			_, _ = io.WriteString(w, piece)
			_ = http.NewResponseController(w).Flush()
		}
	}}
}

func TestServersFrameStreamsInManyWays(t *testing.T) {
	const last = `{"choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}],"usage":{"prompt_tokens":3,"completion_tokens":4}}`
	for name, stream := range map[string]string{
		"crlf":          "data: " + last + "\r\n\r\ndata: [DONE]\r\n\r\n",
		"no space":      "data:" + last + "\n\ndata:[DONE]\n\n",
		"comments":      ": wait\n: wait\n\ndata: " + last + "\n\ndata: [DONE]\n\n",
		"two lines":     "data: " + strings.Replace(last, `"usage"`, "\ndata: \"usage\"", 1) + "\n\ndata: [DONE]\n\n",
		"no done":       "data: " + last + "\n\n",
		"no blank line": "data: " + last + "\n\ndata: [DONE]\n",
		"large":         "data: " + strings.Replace(last, "ok", strings.Repeat("x", 1<<20), 1) + "\n\ndata: [DONE]\n\n",
	} {
		t.Run(name, func(t *testing.T) {
			pieces := []string{stream}
			if len(stream) < 1000 {
				pieces = strings.Split(stream, "")
			}
			g := start(t, chat, "", sse(pieces...))
			reply := g.post(chat.body(streamed))
			if record, _ := g.passed(reply); *record.Usage != (audit.Usage{Input: 3, Output: 4}) || strings.TrimSpace(reply.body) != strings.TrimSpace(stream) {
				t.Errorf("the usage is %+v, and the client got %.300q", record.Usage, reply.body)
			}
		})
	}
}

func TestACutUpstreamIsAnError(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for name, turn := range map[string]testmodel.Turn{
			"dropped connection": {Text: "ok", Cut: true},
			"clean end":          sse("data: {}\n\n"),
			"half an event":      sse("data: {}\n\ndata: {\"half"),
			"endless event":      sse("data: " + strings.Repeat("x", 17<<20)),
		} {
			g := start(t, a, "", turn)
			reply := g.post(a.body(streamed))
			_, last, _ := strings.Cut(reply.body[max(strings.LastIndex(reply.body, "data: "), 0):], " ")
			var event struct{ Error struct{ Message string } }
			if json.Unmarshal([]byte(last), &event) != nil || !strings.Contains(event.Error.Message, "broke off") || reply.err == nil {
				t.Errorf("%s: the client got %.500s and %v", name, reply.body, reply.err)
			}
			lacks(t, reply.body, "half")
			contains(t, g.record().Reason, "broke off")
		}
		g := start(t, a, "", testmodel.Turn{Text: "ok", Cut: true})
		if reply := g.post(a.body()); reply.status != http.StatusBadGateway {
			t.Errorf("half a reply gave %+v", reply)
		}
	})
}

func TestAClientThatLeavesCancelsTheCall(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		pause, reached := hold(1)
		g := start(t, a, "max_parallel = 1", testmodel.Turn{Text: "ok", Pause: pause}, testmodel.Say("ok"))
		ctx, leave := context.WithCancel(t.Context())
		g.open(ctx)
		upstream := <-reached
		leave()
		<-upstream.Done()

		if reply := g.post(a.body()); reply.status != http.StatusOK {
			t.Errorf("the call's place was not freed: %+v", reply)
		}
		if first := g.take()[0]; !first.Usage.Estimated || !strings.Contains(first.Reason, "client left") {
			t.Errorf("the record is %+v", first)
		}
	})
}

func TestRevokeCutsCallsAndWaitsForTheirRecords(t *testing.T) {
	pause, reached := hold(1)
	g := start(t, messages, "", testmodel.Turn{Text: "ok", Pause: pause})
	next := g.open(t.Context())
	upstream := <-reached
	totals := g.lease.Revoke()
	if record := g.record(); !strings.Contains(record.Reason, "revoked") || totals.Usage != *record.Usage || totals != g.lease.Revoke() {
		t.Errorf("the record is %+v, and the totals are %+v", record, totals)
	}
	<-upstream.Done()
	var err error
	for err == nil {
		_, err = next()
	}
	if err == io.EOF { //nolint:errorlint // a clean end is exactly io.EOF
		t.Error("the stream ended as if it were whole")
	}
}

func TestUpstreamErrorsPassWithoutTheKey(t *testing.T) {
	echo := fmt.Sprintf("bad key %s, or %s***%s", realKey, realKey[:12], realKey[len(realKey)-9:])
	eachMode(t, func(t *testing.T, a api, mode string) {
		header := http.Header{
			"Retry-After": {"7"}, "Retry-After-Ms": {"7000"}, "X-Should-Retry": {"true"}, "Request-Id": {realKey},
			"Set-Cookie": {"session=1"}, "X-Echo": {realKey}, "Openai-Organization": {"org"},
		}
		g := start(t, a, "",
			testmodel.Turn{Status: http.StatusTooManyRequests, Error: echo, Header: header},
			testmodel.Turn{Text: "partly", Error: echo},
			sse("data: {\"x\":\""+realKey[:9], realKey[9:]+"\"}\n\n"),
			testmodel.Turn{Status: http.StatusUnauthorized, Error: echo})
		reply := g.post(a.body(mode))
		record := g.record()
		if reply.status != http.StatusTooManyRequests || record.Status != reply.status || record.Usage.Total() != 0 {
			t.Errorf("the reply is %+v, and the record %+v", reply, record)
		}
		seen := fmt.Sprint(reply)
		contains(t, seen, "Retry-After:[7]", "Retry-After-Ms:[7000]", "X-Should-Retry:[true]", "bad key [REDACTED]", "rate_limit_error")
		lacks(t, seen, "session", "org]")

		reply = g.post(a.body(mode))
		if contains(t, reply.body, "bad key [REDACTED]"); reply.err != nil {
			t.Errorf("an error inside a stream broke it: %v", reply.err)
		}
		contains(t, g.record().Reason, "bad key [REDACTED]")
		seen += fmt.Sprint(reply, g.post(a.body(mode)), g.post(a.body(mode)), record, g.take())
		lacks(t, fmt.Sprintf("%s %s", seen, g.lines), realKey[:12], realKey[len(realKey)-9:])
	})
}

func TestTheKeyIsRemovedHoweverItIsEncoded(t *testing.T) {
	const key = "k/1&2+3???>>>"
	for _, form := range []string{
		key, `k\/1&2+3???>>>`, `k/1\u00262+3???\u003e\u003e\u003e`, url.QueryEscape(key), url.PathEscape(key),
		base64.RawStdEncoding.EncodeToString([]byte(key)), base64.RawURLEncoding.EncodeToString([]byte(key)),
	} {
		g := start(t, messages, "", sse(`data: {"type":"message_stop","echo":"`+form+"\"}\n\n"))
		g.regrant(func(grant *proxy.Grant) { grant.Key = key })
		contains(t, g.post(messages.body(streamed)).body, `"echo":"[REDACTED]"`)
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	other := testmodel.Start(t)
	g := start(t, messages, "", testmodel.Turn{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {other.URL + "/v1/messages"}}})
	reply := g.post(messages.body())
	if reply.status != http.StatusBadGateway || reply.header.Get("Location") != "" || len(other.Requests()) > 0 {
		t.Errorf("the reply is %+v, and the other server got %d requests", reply, len(other.Requests()))
	}
	contains(t, g.record().Reason, "redirect", "inference.url")
}

func TestAnUnreachableModelCostsNoTokens(t *testing.T) {
	g := start(t, messages, "")
	g.regrant(func(grant *proxy.Grant) {
		grant.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.DNSError{Name: "model.internal.test", Err: "no such host"}
		}}
	})
	reply, record := g.post(messages.body()), g.record()
	if reply.status != http.StatusBadGateway || record.Usage.Total() != 0 {
		t.Errorf("the reply is %+v, and the record %+v", reply, record)
	}
	lacks(t, reply.body, "model.internal.test")
	contains(t, record.Reason, "model.internal.test")
}

func TestAWebPageIsNoAnswer(t *testing.T) {
	eachMode(t, func(t *testing.T, a api, mode string) {
		g := start(t, a, "", testmodel.Turn{Handler: func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<!DOCTYPE html><title>Sign in</title>")
		}})
		reply := g.post(a.body(mode))
		if reply.status != http.StatusBadGateway || reply.header.Get("X-Should-Retry") != "false" {
			t.Errorf("the reply is %+v", reply)
		}
		contains(t, reply.body, "web page", "inference.url")
		contains(t, g.record().Reason, "web page", "inference.url")
	})
}
