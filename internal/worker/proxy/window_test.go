package proxy_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"triagebox/e2e/testmodel"
	"triagebox/internal/inference"
	"triagebox/internal/testenv"
	"triagebox/internal/worker/proxy"
)

// prompt is a request with that text in the place of the usual one.
func prompt(a api, text string, stream bool) string {
	field := map[bool]string{true: "input", false: "messages"}[strings.HasSuffix(a.path, "responses")]
	return fmt.Sprintf(`{"model":%q,"stream":%v,%q:[{"role":"user","content":%q}]}`, testmodel.Name, stream, field, text)
}

func TestAnyAgentHearsOfACutPrompt(t *testing.T) {
	words := strings.Repeat("seven words make up this short line\n", 2000)
	for _, a := range []api{messages, chat, responses} {
		for _, stream := range []bool{false, true} {
			for name, c := range map[string]struct {
				text string
				turn testmodel.Turn
				cut  bool
			}{
				"cut":     {words, testmodel.Turn{Usage: testmodel.Usage{Input: 5000}}, true},
				"whole":   {words, testmodel.Turn{Usage: testmodel.Usage{Input: 5000, CacheRead: 11_000}}, false},
				"absent":  {words, testmodel.Turn{NoUsage: true}, false},
				"refused": {words, testmodel.Turn{Usage: testmodel.Usage{Input: 5000}, Refusal: "cyber"}, false},
				"packed":  {strings.Repeat("=", len(words)), testmodel.Turn{Usage: testmodel.Usage{Input: 1500}}, false},
			} {
				g := start(t, a, "", c.turn)
				body := g.post(prompt(a, c.text, stream)).body
				if strings.Contains(body, inference.PromptCut) != c.cut || strings.Contains(g.record().Reason, "read only 5000") != c.cut {
					t.Errorf("%s, %s, stream %v: %s\n%s", a.path, name, stream, g.record().Reason, body)
				}
			}
		}
	}
}

func TestAFirstPromptCutToARoundWindow(t *testing.T) {
	code := strings.Repeat("   (a[]   ==  b[]) { n += n; }\n    ", 2000) // it has few words, so only the count's shape tells
	for count, cut := range map[int64]bool{12_000: true, 11_999: true, 12_288: true, 12_100: false, 20_000: false} {
		g := start(t, chat, "", testmodel.Turn{Usage: testmodel.Usage{Input: count}})
		if body := g.post(prompt(chat, code, true)).body; strings.Contains(body, inference.PromptCut) != cut {
			t.Errorf("%d tokens: %s", count, body)
		}
	}
}

func TestOllamaIsAskedForItsWindowOnce(t *testing.T) {
	asked, counts := 0, []int{3000, 3100, 6000}
	ollama := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/api/ps" {
			asked++
			fmt.Fprint(w, `{"models":[{"name":"other:latest","context_length":9},{"name":"scripted:latest","context_length":6000}]}`)
			return
		}
		fmt.Fprintf(w, `{"system_fingerprint":"fp_ollama","choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":%d,"completion_tokens":1}}`, counts[0])
		counts = counts[1:]
	}))
	defer ollama.Close()
	g := start(t, chat, "")
	g.regrant(func(grant *proxy.Grant) { grant.Inference.URL = ollama.URL + "/v1" })
	g.post(chat.body())
	if got := g.post(chat.body()); got.header.Get(inference.HeaderWindow) != "6000" {
		t.Errorf("the header is %v", got.header)
	}
	if contains(t, g.post(chat.body()).body, "maximum context length is 6000"); asked != 1 {
		t.Errorf("asked %d times", asked)
	}
}

func TestOllamaIsKnownOnEachAPIAndAnyPort(t *testing.T) {
	const window = 18_432
	code := strings.Repeat("   (a[]   ==  b[]) { n += n; }\n    ", 2000)
	eachAPI(t, func(t *testing.T, a api) {
		for _, stream := range []bool{false, true} {
			for count, cut := range map[int64]bool{window: true, window/2 + 3: true, window/2 + 9: false, window - 9: false} {
				g := start(t, a, "", testmodel.Turn{Usage: testmodel.Usage{Input: 3000}}, testmodel.Turn{Usage: testmodel.Usage{Input: count}})
				g.model.PoseAsOllama(window)
				g.post(prompt(a, "hi", stream))
				got := g.post(prompt(a, code, stream))
				if got.header.Get(inference.HeaderWindow) != "18432" || strings.Contains(got.body, "maximum context length is 18432") != cut {
					t.Errorf("%d tokens, stream %v: %v\n%s", count, stream, got.header, got.body)
				}
			}
		}
	})
}

func TestTheAddressesOfAzureAndBedrock(t *testing.T) {
	for _, c := range []struct {
		api                   api
		address, header, want string
	}{
		{responses, "/openai/v1", "api-key", "/openai/v1/responses?"},
		{chat, "/openai/deployments/d?api-version=2024-10-21", "api-key", "/openai/deployments/d/chat/completions?api-version=2024-10-21"},
		{messages, "/anthropic", "x-api-key", "/anthropic/v1/messages?"},
	} {
		g := start(t, c.api, "")
		g.regrant(func(grant *proxy.Grant) {
			grant.Inference = testenv.Policy(t, fmt.Sprintf("version = 1\n[inference]\napi = %q\nurl = %q\nauth_header = %q\nmodels = [%q]",
				grant.Inference.API, g.model.URL+c.address, c.header, testmodel.Name)).Inference
		})
		if _, sent := g.passed(g.post(c.api.body())); sent.Path+"?"+sent.Query != c.want || sent.Header.Get(c.header) != g.grant.Key {
			t.Errorf("%s went to %s?%s with %v", c.address, sent.Path, sent.Query, sent.Header)
		}
	}
}

func TestOnlyOpenAIsOwnChatServerIsToldNotToStore(t *testing.T) {
	for host, told := range map[string]bool{"api.openai.com": true, "r.openai.azure.com": true, "generativelanguage.googleapis.com": false} {
		g := start(t, chat, "")
		g.regrant(func(grant *proxy.Grant) {
			grant.Inference.URL = "http://" + host + "/v1"
			grant.Transport = inProcess{g.model}
		})
		if _, sent := g.passed(g.post(chat.body())); strings.Contains(string(sent.Body), `"store":false`) != told {
			t.Errorf("%s got %s", host, sent.Body)
		}
	}
}

// inProcess answers for any address, and opens no connection.
type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	p.ServeHTTP(w, r)
	return w.Result(), nil
}
