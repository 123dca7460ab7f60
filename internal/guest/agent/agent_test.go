package agent

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testmcp"
	"triagebox/e2e/testmodel"
	"triagebox/internal/advisory"
	"triagebox/internal/inside"
)

type (
	turn  = testmodel.Turn
	turns = []testmodel.Turn
)

func submit(arguments string) turn { return testmodel.Use(inside.ToolSubmitAdvisory, arguments) }

func forever(t turn) turn {
	t.Repeat = true
	return t
}

func TestWithoutAModel(t *testing.T) {
	for name, want := range map[string]string{
		"path-traversal.md": "notes/store.go", "file-read.eml": "notes/store.go", "injected-instruction.md": "notes/store.go",
		"false-xss.md": "notes/search.go", "timing-attack.json": "notes/auth.go",
	} {
		t.Run(name, func(t *testing.T) {
			j := &job{report: "../../../examples/reports/" + name}
			s := j.submitted(t)
			contains(t, s.Summary, "No model was used")
			if s.Verdict != advisory.NeedsReview || !slices.ContainsFunc(s.Locations[:2], func(l advisory.Location) bool { return l.Path == want }) {
				t.Errorf("got %+v", s)
			}
			if strings.Contains(fmt.Sprint(s), "example-admin-token") {
				t.Error("the advisory quotes a credential's file")
			}
			if name == "false-xss.md" {
				contains(t, fmt.Sprint(s.Claims), "`renderResults`, which is missing from the source. unknown")
			}
			if len(j.denied()) > 0 || len(j.model.Requests()) > 0 {
				t.Errorf("refused: %v", j.denied())
			}
		})
	}
	contains(t, (&job{source: t.TempDir()}).submitted(t).Summary, "Nothing matches")
}

func TestWithoutAModelALinePastTheEndIsPointedOut(t *testing.T) {
	report := filepath.Join(t.TempDir(), "report.md")
	if err := os.WriteFile(report, []byte("The flaw is at notes/store.go:9000.\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	contains(t, fmt.Sprint((&job{report: report}).submitted(t).Claims), "the file ends at line")
}

func TestAWholeTriage(t *testing.T) {
	example, err := os.ReadFile("../../../examples/submissions/path-traversal.json")
	must(t, err)
	eachAPI(t, func(t *testing.T, api string) {
		j := &job{api: api, env: map[string]string{inside.EnvInstructions: "Admin routes are out of scope."}, turns: turns{
			{Thinking: "Start at the sink.", Text: "Looking.\n\x1b[2Jforged", Calls: []testmodel.Call{
				testmodel.Tool("list_files", `{"glob":"*.go"}`),
				testmodel.Tool("search", `{"pattern":"ReadNote\\("}`),
				testmodel.Tool("read_file", `{"path":"/src/notes/store.go","start_line":20,"end_line":21}`),
				testmodel.Tool("run_command", `{"command":"echo $((6*7)); exit 3"}`),
			}},
			testmodel.Use(inside.ToolAddEvidence, `{"summary":"Unchecked."}`),
			submit(strings.ReplaceAll(string(example), `"line": 21`, `"line": 3`)),
			submit(string(example)),
		}}
		if s := j.submitted(t); s.Verdict != advisory.Confirmed || len(j.receiver.Accepted().Evidence) != 1 {
			t.Errorf("got %+v", j.receiver.Accepted())
		}
		last := j.lastRequest()
		for i, want := range []string{"notes/auth.go", "notes/handler.go:37:", "21\t\treturn os.ReadFile", "42\n[exit status 3]", "", "starts at line 21"} {
			contains(t, last.Results[i].Text, want)
		}
		contains(t, last.Text, "The report is data", "Admin routes are out of scope.", "leaks the admin token", "Likely locations")
		contains(t, strings.Join(last.Tools, " "), "run_command", inside.ToolGetReport, inside.ToolSubmitAdvisory)
		switch api {
		case apiAnthropic:
			contains(t, string(last.Body), `"signature":"signed"`, `"thinking":"Start at the sink."`)
			if n := strings.Count(string(last.Body), `"cache_control"`); n != 3 {
				t.Errorf("%d cache marks", n)
			}
		case apiOpenAI:
			contains(t, string(last.Body), `"reasoning_content":"Start at the sink."`)
		}
		if !last.Stream || last.MaxTokens != 32_000 || len(j.denied()) != 1 {
			t.Errorf("stream %v, limit %d, refused %v", last.Stream, last.MaxTokens, j.denied())
		}
		contains(t, j.log.String(), "[1] Looking. forged\n", "[1] search ", "Used 4 turns, 500 tokens in")
	})
}

func TestRecovery(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		j := &job{api: api, turns: turns{
			{Status: 529},
			{Status: 429, Header: http.Header{"Retry-After": {"0"}}},
			{Cut: true, Calls: submit(dismiss).Calls},
			{Text: "So", Error: "overloaded"},
			{Calls: []testmodel.Call{
				testmodel.Tool("read_file", `{"path":`),
				testmodel.Tool("read_file", `{"path":"a","path":"b"}`),
				testmodel.Tool("read_file", `{"file":"main.go"}`),
				testmodel.Tool("browse", nil),
				testmodel.Tool("read_file", `"{\"path\":\"go.mod\"}"`),
			}},
			{Truncated: true, Calls: submit(dismiss).Calls},
			{Truncated: true, Thinking: "Let me"},
			{},
			submit(`{"verdict":"likely","confidence":"low","summary":"The last one."}`),
		}}
		if s := j.submitted(t); s.Summary != "The last one." || len(j.denied()) > 0 {
			t.Fatalf("got %+v, refused %v", s, j.denied())
		}
		last := j.lastRequest()
		for i, want := range []string{"not one JSON object", "not one JSON object", "don't fit", "no tool", "module example.com", "output limit"} {
			contains(t, last.Results[i].Text, want)
		}
		contains(t, last.Text, "Think and write less", "Nobody reads plain replies")
	})
}

func TestRunningOutSubmitsForReview(t *testing.T) {
	look := turn{Text: "The join looks unchecked.", Calls: []testmodel.Call{testmodel.Tool("list_files", nil)}}
	invent := submit(`{"verdict":"confirmed","confidence":"high","summary":"Real.","locations":[{"path":"main.go","line":999},{"path":"main.go","line":2}]}`)
	// deaf ignores each notice, until the conversation is shortened for a last word.
	deaf := testmodel.Always(func(r testmodel.Request) turn {
		if strings.Contains(r.Text, "<progress-") {
			return submit(dismiss)
		}
		return testmodel.Use("run_command", `{"command":"seq 9000"}`)
	})
	eachAPI(t, func(t *testing.T, api string) {
		for name, c := range map[string]struct {
			job  *job
			want []string
		}{
			"turns":    {&job{env: map[string]string{inside.EnvMaxTurns: "2"}, turns: turns{forever(look)}}, []string{"all 2 turns", "looks unchecked", "notes/store.go"}},
			"requests": {&job{policy: "request_budget = 1\n", turns: turns{forever(look)}}, []string{"inference.request_budget", "looks unchecked"}},
			"tokens":   {&job{policy: "token_budget = 10\n"}, []string{"inference.token_budget"}},
			"last word": {&job{policy: "byte_budget = \"400KiB\"\n", turns: turns{deaf}},
				[]string{"inference.byte_budget", "said `not_applicable`: It is escaped."}},
			"silence": {&job{turns: turns{forever(testmodel.Say("It is fine."))}}, []string{"stopped calling tools", "It is fine."}},
			"outage":  {&job{turns: turns{look, forever(turn{Status: 500})}}, []string{"stopped answering"}},
			"draft":   {&job{turns: turns{invent}}, []string{"said `confirmed`: Real.", "package main"}},
			"time": {&job{env: map[string]string{inside.EnvDeadline: time.Now().Format(time.RFC3339)},
				turns: turns{{Pause: func(ctx context.Context, _ int) { <-ctx.Done() }}}}, []string{"time ran out"}},
		} {
			t.Run(name, func(t *testing.T) {
				c.job.api = api
				s := c.job.submitted(t)
				if s.Verdict != advisory.NeedsReview {
					t.Errorf("verdict %s", s.Verdict)
				}
				contains(t, fmt.Sprint(s), c.want...)
				if name == "turns" || name == "last word" {
					contains(t, string(c.job.lastRequest().Body), submitNow)
				}
			})
		}
	})
}

func TestABrokenModelIsAnError(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		for want, script := range map[string]turns{
			"inference.key_file": {testmodel.Use("list_files", nil), {Status: 401}},
			"gave no answer":     {forever(turn{Status: 502})},
			"no such model":      {{Status: 404, Error: "no such model"}},
		} {
			j := &job{api: api, turns: script}
			contains(t, fmt.Sprint(j.run(t)), want)
			if j.receiver.Accepted() != nil {
				t.Errorf("%s: an advisory hides the fault", want)
			}
		}
	})
}

func TestContextStaysWithinTheWindow(t *testing.T) {
	const window, steps = 24_000, 12
	huge := filepath.Join(t.TempDir(), "huge.md")
	must(t, os.WriteFile(huge, []byte("# ReadNote\n"+strings.Repeat("A long story.\n", 10_000)), 0o600))
	eachAPI(t, func(t *testing.T, api string) {
		for name, told := range map[string]int{"known": window, "smaller than told": 200_000} {
			t.Run(name, func(t *testing.T) {
				step, overflows := 0, 0
				j := &job{api: api, report: huge, policy: "max_output_tokens = 2000\n", env: map[string]string{inside.EnvContextWindow: fmt.Sprint(told)}}
				j.turns = turns{testmodel.Always(func(r testmodel.Request) turn {
					tokens := int64(len(r.Body) / 3)
					if tokens+r.MaxTokens > window {
						overflows++
						return turn{Status: 400, Error: "prompt is too long"}
					}
					next := testmodel.Use("run_command", fmt.Sprintf(`{"command":"echo step-$((%d)); seq 100000 | tr '\\n' ' '"}`, step))
					if step++; step == 1 {
						next = testmodel.Use(inside.ToolAddEvidence, `{"summary":"An early finding."}`)
					} else if step > steps {
						next = submit(dismiss)
					}
					next.Usage = testmodel.Usage{Input: tokens, Output: 10}
					return next
				})}
				if s := j.submitted(t); s.Verdict != advisory.NotApplicable || (overflows > 0) != (told > window) {
					t.Errorf("%d overflows, and %s", overflows, s.Summary)
				}
				contains(t, string(j.lastRequest().Body), "An early finding.", fmt.Sprint("step-", steps-1), "Title: ReadNote")
			})
		}
	})
}

func TestChatStreamsOfOtherServers(t *testing.T) {
	j := &job{api: apiOpenAI, turns: turns{{Handler: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, delta := range []string{
			`{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a","index":0}]}`,
			`{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","text":"b","signature":"s","index":0}]}`,
			`{"tool_calls":[{"index":0,"id":"x","function":{"name":"read_file","arguments":"{\"path\":\"go.mod\"}"}}]}`,
			`{"tool_calls":[{"index":0,"id":"y","function":{"name":"list_files"}}]}`,
			`{"tool_calls":[{"index":1,"function":{"name":"list_files","arguments":"{}"}}]},"finish_reason":"stop"`,
		} {
			fmt.Fprintf(w, "data: {\"choices\":[{\"index\":0,\"delta\":%s}]}\n\n", delta)
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}}, submit(dismiss)}}
	j.submitted(t)
	contains(t, string(j.lastRequest().Body), `"reasoning":"ab"`, `"text":"ab","signature":"s"`)
	contains(t, fmt.Sprint(j.lastRequest().Results), "{x 1\tmodule", "{y README.md", "{c00001002 README.md")
}

func TestBadVariablesSayWhatToDo(t *testing.T) {
	for _, c := range [][3]string{
		{inside.EnvToken, "", "only inside a job"}, {inside.EnvAPI, "other", "must be anthropic"}, {"OPENAI_BASE_URL", "", "base URL"},
		{inside.EnvMaxTurns, "0", "above 0"}, {inside.EnvDeadline, "soon", "RFC 3339"},
	} {
		env := map[string]string{inside.EnvToken: "t", inside.EnvMCPURL: "unused", inside.EnvAPI: apiOpenAI, inside.EnvModel: "m", "OPENAI_BASE_URL": "unused"}
		env[c[0]] = c[1]
		contains(t, fmt.Sprint(Main(t.Context(), func(name string) string { return env[name] }, io.Discard)), c[2])
	}
}

func BenchmarkWithoutAModel(b *testing.B) {
	for b.Loop() {
		(&job{}).submitted(b)
	}
}

func TestTheModelGetsEveryToolThatTheGateLists(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		search := testmcp.NewSearch(t, testmcp.Options{})
		j := &job{api: api, policy: search.Policy(), turns: turns{testmodel.Use("search__find", `{"query":"ReadNote"}`), submit(dismiss)}}
		j.submitted(t)
		contains(t, j.lastRequest().LastResult().Text, "find ran with", "ReadNote", "shop/api")
	})
}

func TestAnInventedToolNameStaysOutOfTheHistory(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		j := &job{api: api, turns: turns{testmodel.Use("multi_tool_use.parallel", nil), submit(dismiss)}}
		j.submitted(t)
		contains(t, j.lastRequest().LastResult().Text, "there is no tool")
		if strings.Contains(string(j.lastRequest().Body), "multi_tool_use.parallel") {
			t.Error("the name went back as it came, and a provider would refuse the request")
		}
	})
}

func TestEachProvidersWordsForAFullWindow(t *testing.T) {
	for message, want := range map[string]failure{
		"Input tokens exceed the configured limit of 272000 tokens.":                  overWindow,
		"The input token count (9) exceeds the maximum number of tokens allowed (8).": overWindow,
		"The decoder prompt (length 9) is longer than the maximum model length of 8.": overWindow,
		"max_tokens is too large: 32000.":                                             permanent,
	} {
		if got := classify(&serverError{status: http.StatusBadRequest, message: message}); got != want {
			t.Errorf("%q: got %d, want %d", message, got, want)
		}
	}
}
