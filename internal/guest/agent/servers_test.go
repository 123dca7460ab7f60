package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"triagebox/e2e/testmodel"
	"triagebox/internal/advisory"
	"triagebox/internal/inside"
)

// bulk is 8 kB of output that reads like text.
func bulk() turn {
	return testmodel.Use("run_command", `{"command":"yes 'some words of output here' | head -c 8000"}`)
}

func tokensOf(r testmodel.Request) int64 { return int64(len(r.Body) / 4) }

func isToldToSubmit(r testmodel.Request) bool { return bytes.Contains(r.Body, []byte(submitNow)) }

func TestAPromptThatWasCutIsNeverTriaged(t *testing.T) {
	const window, report = 12_000, 900
	// Each returns the tokens that a server reads of a prompt that is over its window.
	for name, cut := range map[string]func(tokens int64) int64{
		"at the window":       func(int64) int64 { return window },
		"to the last message": func(int64) int64 { return 3000 },
		"the report alone":    func(tokens int64) int64 { return min(tokens-report, window) },
	} {
		eachAPI(t, func(t *testing.T, api string) {
			whole, cuts := 0, 0
			j := &job{api: api, policy: "max_output_tokens = 1000\n", turns: turns{testmodel.Always(func(r testmodel.Request) turn {
				next, tokens := bulk(), tokensOf(r)
				if tokens > window {
					cuts++
					next, tokens = submit(strings.Replace(dismiss, "It is escaped.", "From a cut prompt.", 1)), cut(tokens)
				} else if whole++; whole > 8 {
					next = submit(dismiss)
				}
				next.Usage = testmodel.Usage{Input: 50, CacheRead: tokens - 50, Output: 10}
				return next
			})}}
			if s := j.submitted(t); s.Summary != "It is escaped." || cuts == 0 {
				t.Errorf("%s: %d cuts, and %q\n%s", name, cuts, s.Summary, &j.log)
			}
		})
	}
}

// Dense output has so many more tokens than it seems to that the count still looks whole without the report.
func TestOllamaCannotDropAShortReportUnseen(t *testing.T) {
	const report, plainTurns = 300, 3
	digits := testmodel.Use("run_command", `{"command":"yes 7 | tr -d '\\n' | head -c 5000"}`)
	for _, window := range []int64{11_000, 16_000} {
		eachAPI(t, func(t *testing.T, api string) {
			j := &job{api: api, ollamaWindow: int(window), policy: "max_output_tokens = 500\n"}
			j.turns = turns{testmodel.Always(func(r testmodel.Request) turn {
				next, tokens := digits, tokensOf(r)+int64(bytes.Count(r.Body, []byte("7777")))*3
				switch {
				case tokens > window && len(r.Results) == 0:
					tokens = window
				case tokens > window:
					next, tokens = submit(strings.Replace(dismiss, "It is escaped.", "From a cut prompt.", 1)), min(tokens-report, window-100)
				case r.Index > 12:
					next = submit(dismiss)
				case r.Index < plainTurns && window > 11_000:
					next = bulk()
				}
				next.Usage = testmodel.Usage{Input: tokens, Output: 10}
				return next
			})}
			if s := j.submitted(t); s.Summary != "It is escaped." {
				t.Errorf("a window of %d gives %q\n%s", window, s.Summary, &j.log)
			}
		})
	}
}

func TestAWindowThatHoldsNoTriageNamesTheSetting(t *testing.T) {
	for name, answer := range map[string]turn{
		"silently": {Calls: submit(dismiss).Calls, Usage: testmodel.Usage{Input: 4096, Output: 9}},
		"aloud":    {Status: 400, Error: "request (7000 tokens) exceeds the available context size (4096 tokens), try increasing it"},
	} {
		eachAPI(t, func(t *testing.T, api string) {
			j := &job{api: api, turns: turns{forever(answer)}}
			contains(t, fmt.Sprint(j.run(t)), "OLLAMA_CONTEXT_LENGTH", "agent.context_window", "4096")
			if j.receiver.Accepted() != nil || len(j.model.Requests()) > 4 {
				t.Errorf("%s: an advisory, or %d requests", name, len(j.model.Requests()))
			}
		})
	}
}

func TestOddUsageIsNoCut(t *testing.T) {
	for name, usage := range map[string]func(testmodel.Request) testmodel.Usage{
		"absent":      nil,
		"placeholder": func(testmodel.Request) testmodel.Usage { return testmodel.Usage{Input: 1, Output: 1} },
		"constant":    func(testmodel.Request) testmodel.Usage { return testmodel.Usage{Input: 30_000, Output: 1} },
		"cached": func(r testmodel.Request) testmodel.Usage {
			return testmodel.Usage{Input: 3, CacheRead: tokensOf(r), Output: 1}
		},
	} {
		eachAPI(t, func(t *testing.T, api string) {
			j := &job{api: api, turns: turns{testmodel.Always(func(r testmodel.Request) turn {
				next := turns{bulk(), bulk(), bulk(), submit(dismiss)}[min(r.Index, 3)]
				if next.NoUsage = usage == nil; usage != nil {
					next.Usage = usage(r)
				}
				return next
			})}}
			if j.submitted(t); len(j.lastRequest().Results) != 3 || j.lastRequest().Index != 3 {
				t.Errorf("%s:\n%s", name, &j.log)
			}
		})
	}
}

func TestTheWindowInEachServersError(t *testing.T) {
	for _, message := range []string{
		"request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
		"This model's maximum context length is 8192 tokens. However, you requested 9000 tokens",
		"The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
		"prompt is too long: 9000 tokens > 8192 maximum",
		"The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
	} {
		if err := (&serverError{status: 400, message: message}); windowIn(err) != 8192 || classify(err) != overWindow {
			t.Errorf("%q gives %d", message, windowIn(err))
		}
	}
}

func failWith(status int, body string) turn {
	return turn{Handler: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}}
}

func TestARefusalIsNamedAndAskedOnce(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		category := map[bool]string{true: "cyber", false: "content_filter"}[api == apiAnthropic]
		for want, answer := range map[string]turn{
			category:       {Refusal: "cyber", Calls: submit(dismiss).Calls, Usage: testmodel.Usage{Input: 2048}}, // which would be a cut
			"cyber_policy": failWith(400, `{"error":{"code":"cyber_policy","message":"Flagged."}}`),
		} {
			j := &job{api: api, turns: turns{forever(answer)}}
			s := j.submitted(t)
			contains(t, s.Summary, "refused", "`"+want+"`", "triaged again")
			contains(t, j.transcript.String(), `"refusal":"`+want+`"`)
			if !s.Unfinished || len(j.model.Requests()) != 1 {
				t.Errorf("%d requests for %+v", len(j.model.Requests()), s)
			}
		}
	})
}

func TestAnotherModelTakesOverAfterARefusal(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		j := &job{api: api, fallback: "other", turns: turns{
			{Thinking: "Hm.", Calls: []testmodel.Call{testmodel.Tool("read_file", `{"path":"go.mod"}`)}}, {Refusal: "cyber"}, submit(dismiss),
		}}
		s, last := j.submitted(t), j.lastRequest()
		if s.Verdict != advisory.NotApplicable || last.Model != "other" || j.secondLooks()[0].Model != "other" || bytes.Contains(last.Body, []byte("Hm.")) {
			t.Errorf("%s, after %s", s.Verdict, last.Body)
		}
		contains(t, last.Text, "module example.com")
	})
}

// workUntilTold reads 8 kB a turn, nearly all of it from the cache, and submits only when it is told to.
func workUntilTold(noUsage bool) turns {
	return turns{testmodel.Always(func(r testmodel.Request) turn {
		next := bulk()
		if isToldToSubmit(r) {
			next = submit(dismiss)
		}
		next.Usage, next.NoUsage = testmodel.Usage{Input: 100, CacheRead: tokensOf(r), Output: 50}, noUsage
		return next
	})}
}

func TestTheDefaultBudgetsPayForEveryTurn(t *testing.T) {
	j := &job{api: apiOpenAI, turns: workUntilTold(false)}
	if s := j.submitted(t); s.Verdict != advisory.NotApplicable || j.lastRequest().Index != 60-lastTurns {
		t.Errorf("%s at turn %d", s.Verdict, j.lastRequest().Index)
	}
}

func TestTheModelHearsOfAStatedBudgetInTime(t *testing.T) {
	for _, budget := range []string{"token_budget = 300_000", "request_budget = 9", `byte_budget = "1MiB"`} {
		for _, noUsage := range []bool{false, true} {
			j := &job{api: apiAnthropic, policy: budget + "\nmax_output_tokens = 4000\n", turns: workUntilTold(noUsage)}
			if s := j.submitted(t); s.Verdict != advisory.NotApplicable || len(j.denied()) > 0 || len(j.secondLooks()) == 0 || !noUsage && j.lastRequest().Index < 4 {
				t.Errorf("%s: %s at turn %d, refused %v", budget, s.Verdict, j.lastRequest().Index, j.denied())
			}
		}
	}
}

func TestAModelThatDoesNotReasonIsNotAskedForItsReasoningAgain(t *testing.T) {
	refused, script := 0, turns{bulk(), submit(dismiss)}
	j := &job{api: inside.Responses, turns: turns{testmodel.Always(func(r testmodel.Request) turn {
		if bytes.Contains(r.Body, []byte("reasoning.encrypted_content")) {
			refused++
			return failWith(400, `{"error":{"message":"Encrypted content is not supported with this model.","param":"include","code":null}}`)
		}
		return script[min(len(r.Results), 1)]
	})}}
	if s := j.submitted(t); s.Verdict != advisory.NotApplicable || refused != 1 {
		t.Errorf("%s, after %d refusals\n%s", s.Verdict, refused, &j.log)
	}
}

// sent is what the picky servers below read of a request.
type sent struct {
	Store     *bool
	Effort    string `json:"reasoning_effort"`
	Reasoning struct{ Effort string }
	Messages  []struct {
		Role      string
		ToolCalls []struct {
			Extra extraContent `json:"extra_content"`
		} `json:"tool_calls"`
	}
}

func TestServersThatRefuseWhatOthersTake(t *testing.T) {
	for name, c := range map[string]struct {
		api, reasoning string
		refuses        func(testmodel.Request, sent) bool
	}{
		"llama.cpp: a long repetition": {apiOpenAI, "", func(r testmodel.Request, _ sent) bool {
			return regexp.MustCompile(`"max(Length|Items)":\d{3}`).Match(r.Body)
		}},
		"Mistral: a user after a tool": {apiOpenAI, "", func(_ testmodel.Request, s sent) bool {
			roles := ""
			for _, m := range s.Messages {
				roles += m.Role + " "
			}
			return strings.Contains(roles, "tool user") || strings.Contains(roles, "user user")
		}},
		"Mistral and Gemini: store": {apiOpenAI, "", func(_ testmodel.Request, s sent) bool { return s.Store != nil }},
		"Gemini: a call without its signature": {apiOpenAI, "", func(r testmodel.Request, s sent) bool {
			return r.Index > 0 && s.Messages[2].ToolCalls[0].Extra.Google.Signature != "c2ln"
		}},
		"OpenAI: tools on Chat Completions with reasoning": {apiOpenAI, "none", func(_ testmodel.Request, s sent) bool { return s.Effort != "none" }},
		"OpenAI: Responses, kept or without its reasoning": {inside.Responses, "high", func(r testmodel.Request, s sent) bool {
			return r.API != testmodel.Responses || s.Reasoning.Effort != "high" || s.Store == nil || *s.Store ||
				r.Index > 0 && !bytes.Contains(r.Body, []byte(`"encrypted_content":"sealed"`))
		}},
		"Anthropic: effort without thinking": {apiAnthropic, "high", func(r testmodel.Request, _ sent) bool {
			return !bytes.Contains(r.Body, []byte(`"type":"adaptive"`)) || !bytes.Contains(r.Body, []byte(`"effort":"high"`))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			script := turns{
				{Thinking: "Look.", Calls: []testmodel.Call{{Name: "list_files", Arguments: "{}", Signature: "c2ln"}}}, testmodel.Say("Hm."), submit(dismiss),
			}
			j := &job{api: c.api, env: map[string]string{inside.EnvReasoning: c.reasoning, inside.EnvMaxTurns: "4"}}
			j.turns = turns{testmodel.Always(func(r testmodel.Request) turn {
				var s sent
				if json.Unmarshal(r.Body, &s) != nil || c.refuses(r, s) {
					return failWith(400, `[{"error":{"code":400,"message":"refused"}}]`)
				}
				return script[r.Index]
			})}
			if s := j.submitted(t); s.Verdict != advisory.NotApplicable || !slices.ContainsFunc(j.model.Requests()[:2], isToldToSubmit) {
				t.Errorf("%s\n%s", s.Summary, &j.log)
			}
		})
	}
}
