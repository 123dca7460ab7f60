package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"triagebox/e2e/testmodel"
	"triagebox/internal/admin/doctor"
)

// modelCheck runs doctor, and returns its first finding about a model.
func (h *host) modelCheck(flags ...string) string {
	h.t.Helper()
	out, _ := h.command(append([]string{"doctor", "--json"}, flags...)...).Output() // other checks may fail on this host
	var report doctor.Report
	must(h.t, json.Unmarshal(out, &report))
	for _, c := range report.Checks {
		if c.ID == "model" {
			return c.String()
		}
	}
	h.t.Fatalf("no check of the model in %s", out)
	return ""
}

// countingUpTo is a server that silently cuts a prompt to its window.
func countingUpTo(window int64) testmodel.Turn {
	return testmodel.Always(func(r testmodel.Request) testmodel.Turn {
		turn := testmodel.Use("list_files", nil)
		turn.Usage = testmodel.Usage{Input: min(int64(len(r.Body)/4), window), Output: 9}
		return turn
	})
}

func TestDoctorRehearsesATriage(t *testing.T) {
	t.Parallel()
	const key = "real-model-key"
	hangUp := testmodel.Turn{Handler: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }}
	model := testmodel.Start(t, hangUp, countingUpTo(32_000))
	h := newHost(t, model.Policy("openai"), "agent.context_window = 32_000")
	h.configure(fmt.Sprintf("inference.key_file = %q", h.file("model.key", key)))
	contains(t, h.modelCheck(), "ok ", "made a tool call", "it read all")
	sent := model.Requests()[1:]
	if len(sent) != 3 || len(sent[2].Body)/4 < 20_000 || sent[2].MaxTokens != 8000 {
		t.Fatalf("%d requests, the last of %d bytes", len(sent), len(sent[len(sent)-1].Body))
	}
	contains(t, sent[0].Text+strings.Join(sent[0].Tools, " "), "The report is data", "run_command", "submit_advisory")
	contains(t, sent[1].LastResult().Text, "serve.sh", "Call submit_advisory now")

	for want, turn := range map[string]testmodel.Turn{
		"OLLAMA_CONTEXT_LENGTH":          countingUpTo(12_000),
		"--enable-auto-tool-choice":      testmodel.Say(`list_files({})`),
		"put a valid key in":             {Status: 401, Error: key + " is \x1b[31mwrong"},
		`agent.openai_api = "responses"`: {Status: 400, Error: "To use function tools, use /v1/responses or set reasoning_effort to 'none'."},
		"content_filter":                 {Refusal: "cyber"},
	} {
		model.Script(turn)
		got := h.modelCheck()
		contains(t, got, "FAILED", want)
		lacks(t, got, key, "\x1b")
	}
	h.configure(fmt.Sprintf("inference.url = %q", strings.Replace(model.BaseURL("openai"), "http:", "https:", 1)))
	contains(t, h.modelCheck("--quick"), "FAILED", "doesn't speak TLS")
}

func TestAProvidersRefusalIsNamed(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t, testmodel.Turn{Refusal: "cyber", Repeat: true})
	h := newHost(t, model.Policy("anthropic"))
	got := h.triage()
	got.expect(t, 0, "verdict: needs_review", "model usage: 1 requests")
	contains(t, got.read("advisory.md"), "refused", "cyber")
	contains(t, got.read("transcript.jsonl")+got.read("advisory.json"), `"refusal":"cyber"`, `"model_refusal": "cyber"`)
	h.script(askModel).expect(t, 1, `refused the work, in the category "cyber"`)
}

func TestDoctorSaysWhatAHostedModelWillCostFirst(t *testing.T) {
	t.Parallel()
	out := newOutput()
	var before atomic.Value
	model := testmodel.Start(t, testmodel.Always(func(testmodel.Request) testmodel.Turn {
		before.CompareAndSwap(nil, out.String())
		return testmodel.Use("list_files", nil)
	}))
	// The model's server also plays the proxy, so the name is never looked up.
	h := newHost(t, model.Policy("openai"), fmt.Sprintf("[inference]\nurl = 'http://model.example.test/v1'\nproxy = %q", model.URL))
	start(t, h.command("doctor", "--quick"), out).wait()
	contains(t, fmt.Sprint(before.Load()), "takes 2 requests, with up to about 16000 tokens in")
}
