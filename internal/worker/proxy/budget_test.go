package proxy_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"triagebox/e2e/testmodel"
	"triagebox/internal/audit"
	"triagebox/internal/worker/proxy"
)

func eachMode(t *testing.T, test func(t *testing.T, a api, mode string)) {
	eachAPI(t, func(t *testing.T, a api) {
		t.Run("whole", func(t *testing.T) { test(t, a, `"stream":false`) })
		t.Run("stream", func(t *testing.T) { test(t, a, streamed) })
	})
}

func limit(a api, tokens int) string { return fmt.Sprintf("%q:%d", a.limit, tokens) }

func TestUsageIsRead(t *testing.T) {
	eachMode(t, func(t *testing.T, a api, mode string) {
		g := start(t, a, "", testmodel.Turn{Text: "ok", Usage: testmodel.Usage{Input: 11, Output: 7, CacheRead: 5, CacheWrite: 3}})
		record, received := g.passed(g.post(a.body(mode)))
		want := audit.Usage{Input: 11, Output: 7, CacheRead: 5, CacheWrite: 3}
		if totals := g.lease.Revoke(); *record.Usage != want || totals != (proxy.Totals{Requests: 1, BytesSent: int64(len(received.Body)), Usage: want}) {
			t.Errorf("the record has %+v, and the totals are %+v", record.Usage, totals)
		}
	})
}

func TestChatUsageIsForcedButShownOnlyOnRequest(t *testing.T) {
	g := start(t, chat, "")
	for options, shown := range map[string]bool{`null`: false, `{}`: false, `{"include_usage":false}`: false, `{"include_usage":true}`: true} {
		reply := g.post(chat.body(streamed, `"stream_options":`+options))
		if record, _ := g.passed(reply); record.Usage.Total() != 120 || strings.Contains(reply.body, "prompt_tokens") != shown {
			t.Errorf("%s: the record has %+v, and the reply is %s", options, record.Usage, reply.body)
		}
	}
}

func TestUnreadableUsageCostsTheWholeReservation(t *testing.T) {
	eachMode(t, func(t *testing.T, a api, mode string) {
		g := start(t, a, "",
			testmodel.Turn{Text: "ok", NoUsage: true},
			testmodel.Turn{Text: "ok", Usage: testmodel.Usage{Input: -900, Output: -900}},
			testmodel.Turn{Text: "ok", Cut: true},
			testmodel.Turn{Text: "ok", Cut: true, NoUsage: true})
		body := a.body(mode, limit(a, 500))
		for turn := range 4 {
			g.post(body)
			want := audit.Usage{Input: int64(len(body)), Output: 500, Estimated: true}
			if turn == 2 && a == messages && mode == streamed {
				want.Input = 100 // message_start has told it
			}
			if got := g.record().Usage; *got != want {
				t.Errorf("turn %d cost %+v, want %+v", turn, got, want)
			}
		}
	})
}

func TestCompressedRepliesAreCounted(t *testing.T) {
	eachMode(t, func(t *testing.T, a api, mode string) {
		compressed := func(r testmodel.Request) testmodel.Turn {
			plain := httptest.NewRecorder()
			testmodel.New(testmodel.Say("ok")).ServeHTTP(plain, httptest.NewRequest(http.MethodPost, r.Path, strings.NewReader(string(r.Body))))
			return testmodel.Turn{Handler: func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", plain.Header().Get("Content-Type"))
				w.Header().Set("Content-Encoding", "gzip")
				zw := gzip.NewWriter(w)
				defer zw.Close()
				_, _ = io.Copy(zw, plain.Body)
			}}
		}
		g := start(t, a, "", testmodel.Turn{Func: compressed}, testmodel.Turn{Text: "ok", Header: http.Header{"Content-Encoding": {"br"}}})
		reply := g.post(a.body(mode), "Accept-Encoding", "gzip, br, zstd")
		if record, received := g.passed(reply); record.Usage.Total() != 120 || received.Header.Get("Accept-Encoding") != "identity" {
			t.Errorf("the record has %+v, and the model received %v", record.Usage, received.Header)
		}
		contains(t, reply.body, "assistant")

		if reply, record := g.post(a.body(mode)), g.record(); reply.status != http.StatusBadGateway || !record.Usage.Estimated {
			t.Errorf("an unreadable encoding gave %d and %+v", reply.status, record.Usage)
		}
	})
}

func TestTheOutputLimitIsClampedOrInserted(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		g := start(t, a, "max_output_tokens = 4000")
		for field, want := range map[string]int64{limit(a, 50): 50, limit(a, 1e9): 4000, `"` + a.limit + `":null`: 4000, `"top_p":1`: 4000} {
			if _, received := g.passed(g.post(a.body(field))); received.MaxTokens != want {
				t.Errorf("%s became %s", field, received.Body)
			}
		}
		g = start(t, a, "token_budget = 1000")
		if _, received := g.passed(g.post(a.body())); received.MaxTokens != int64(1000-len(a.body())) {
			t.Errorf("the limit is not what the budget has left: %s", received.Body)
		}
	})
}

func TestRelatedLimitsFollow(t *testing.T) {
	const thinks = `"max_tokens":64000,"thinking":{"type":"enabled","budget_tokens":63999}`
	for _, row := range []struct {
		api                            api
		settings, fields, want, absent string
	}{
		{messages, "", thinks, `"budget_tokens":31999`, "63999"},
		{messages, "max_output_tokens = 1000", thinks, `"thinking":{"type":"disabled"}`, "budget_tokens"},
		{chat, "", `"max_completion_tokens":99999`, `"max_completion_tokens":32000`, `"max_tokens"`},
		{chat, "", `"max_tokens":9,"max_completion_tokens":99999`, `"max_tokens":9,"max_completion_tokens":9`, "99"},
		{chat, `output_limit_field = "max_tokens"`, `"max_completion_tokens":9`, `"max_tokens":9`, "completion"},
		{chat, `output_limit_field = "max_tokens"`, `"max_tokens":9`, `"max_tokens":9`, "completion"},
		{chat, "token_budget = 1073\nallow_fields = [\"n\"]", `"n":10`, `"max_tokens":100}`, "32000"},
	} {
		g := start(t, row.api, row.settings)
		_, received := g.passed(g.post(row.api.body(row.fields)))
		contains(t, received.Body, row.want)
		lacks(t, received.Body, row.absent)
	}
}

func TestBudgetsHoldUnderConcurrentAndCutCalls(t *testing.T) {
	// The model uses all that it may, and every third stream is cut.
	greedy := testmodel.Always(func(r testmodel.Request) testmodel.Turn {
		return testmodel.Turn{Text: "ok", Cut: r.Index%3 == 0, Usage: testmodel.Usage{Input: 60, Output: r.MaxTokens}}
	})
	for key, row := range map[string]struct {
		value string
		holds func(proxy.Totals) bool
	}{
		"token_budget":   {"3000", func(s proxy.Totals) bool { return s.Usage.Total() <= 3000 && s.Usage.Total() > 2800 }},
		"request_budget": {"7", func(s proxy.Totals) bool { return s.Requests == 7 }},
		"byte_budget":    {`"2KiB"`, func(s proxy.Totals) bool { return s.BytesSent <= 2048 && s.BytesSent > 500 }},
	} {
		t.Run(key, func(t *testing.T) {
			eachAPI(t, func(t *testing.T, a api) {
				g := start(t, a, "max_parallel = 16\n"+key+" = "+row.value, greedy)
				var clients sync.WaitGroup
				for range 40 {
					clients.Go(func() {
						if reply := g.post(a.body(streamed, limit(a, 400))); reply.status != http.StatusOK {
							contains(t, reply.body, "inference."+key)
						}
					})
				}
				clients.Wait()
				totals, sent := g.lease.Revoke(), 0
				for _, r := range g.model.Requests() {
					sent += len(r.Body)
				}
				if !row.holds(totals) || totals.Requests != int64(len(g.model.Requests())) || totals.BytesSent != int64(sent) {
					t.Errorf("the totals are %+v, and the model got %d bytes in %d requests", totals, sent, len(g.model.Requests()))
				}
			})
		})
	}
}

func TestASpentBudgetIsARefusal(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for key, value := range map[string]string{"token_budget": "180", "request_budget": "1", "byte_budget": `"220B"`} {
			g := start(t, a, key+" = "+value)
			g.stillWorks()
			g.refused(g.post(a.body(`"temperature":0.123456789012345678`)), http.StatusTooManyRequests, audit.Network, "inference."+key)
			if n := len(g.model.Requests()); n != 1 {
				t.Errorf("%s: the model got %d requests", key, n)
			}
		}
	})
}

func TestCountingTokensCostsARequestButNoTokens(t *testing.T) {
	g := start(t, messages, "token_budget = 1")
	g.api.path += "/count_tokens"
	g.refused(g.post(messages.body(`"mcp_servers":[]`)), http.StatusBadRequest, audit.Network, "mcp_servers")
	_, received := g.passed(g.post(messages.body()))
	if totals := g.lease.Revoke(); totals.Requests != 1 || totals.Usage != (audit.Usage{}) || string(received.Body) != messages.body() {
		t.Errorf("the totals are %+v, and the model received %s", totals, received.Body)
	}
}

func TestAScreenshotDoesNotReserveATokenForEachByte(t *testing.T) {
	data := strings.Repeat("AAAA", 1<<16)
	for a, prompt := range map[api]string{
		messages:  toolResult(`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + data + `"}}`),
		chat:      userContent(`{"type":"image_url","image_url":{"url":"data:image/png;base64,` + data + `"}}`),
		responses: inputContent(`{"type":"input_image","image_url":"data:image/png;base64,` + data + `"}`),
	} {
		g := start(t, a, "token_budget = 200_000", testmodel.Turn{Text: "ok", NoUsage: true})
		record, _ := g.passed(g.post(a.body(prompt)))
		if want := int64(len(a.body(prompt)) - len(data) + 1<<16); record.Usage.Input > want || record.Usage.Input < 1<<16 {
			t.Errorf("%s: the call reserved %d tokens of input, want about %d", a.name, record.Usage.Input, want)
		}
		asText := strings.Replace(a.body(), `"hi"`, `"data:image/png;base64,`+data+`"`, 1)
		g.refused(g.post(asText), http.StatusTooManyRequests, audit.Network, "inference.token_budget")
	}
}
