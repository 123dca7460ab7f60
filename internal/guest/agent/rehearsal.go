package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"triagebox/internal/inference"
	"triagebox/internal/inside"
	"triagebox/internal/text"
)

// Rehearse sends the model what a triage would, and prints a finding for each step. It runs none of the
// model's calls. long adds a prompt that nearly fills the window.
func Rehearse(ctx context.Context, getenv func(string) string, model string, long bool, stdout io.Writer) error {
	c, err := configure(getenv)
	if err != nil {
		return err
	}
	c.model = model
	return c.start(ctx, io.Discard, func(t *triage) error { return t.rehearse(ctx, long, stdout) })
}

func (t *triage) rehearse(ctx context.Context, long bool, stdout io.Writer) error {
	v, err := t.newInvestigation(ctx)
	if err != nil {
		return err
	}
	steps := []func(context.Context) inference.Finding{v.rehearseFirstTurn, v.rehearseLastTurn}
	if long {
		steps = append(steps, v.rehearseFullWindow)
	}
	for _, step := range steps {
		f := step(ctx)
		f.Detail = text.Line(f.Detail, 800)
		line, _ := json.Marshal(f) // strings always marshal
		if _, err := fmt.Fprintf(stdout, "%s%s\n", inference.FindingMark, line); err != nil {
			return err
		}
		if f.Fix != "" && !f.Warning {
			break
		}
	}
	return t.submitOwn(ctx, t.fromAnalysis("This was a rehearsal by `triagebox doctor`."))
}

// askTwice gets past a lost connection, as a triage would: llama.cpp closes one just as it is used again.
func (v *investigation) askTwice(ctx context.Context) (*reply, error) {
	r, err := v.askOnce(ctx)
	if e, ok := errors.AsType[*serverError](err); ok && e.status == http.StatusBadGateway && classify(err) == transient {
		return v.askOnce(ctx)
	}
	return r, err
}

const needsTools = "choose a model that supports tools; llama.cpp also needs --jinja, and vLLM --enable-auto-tool-choice and --tool-call-parser"

// rehearseFirstTurn doesn't force a call: the agent never does, and a server can support the one without the other.
func (v *investigation) rehearseFirstTurn(ctx context.Context) inference.Finding {
	r, err := v.askTwice(ctx)
	if err != nil {
		return v.finding("the agent's first request", err)
	}
	v.take(r)
	if !slices.ContainsFunc(r.calls, func(c call) bool { return c.fault == "" && v.talk.tool(c.name) != nil }) {
		return inference.Finding{Detail: "it answered, but made no valid tool call", Fix: needsTools}
	}
	listing, _ := v.listFiles(ctx, listArguments{}) // any text will do
	v.talk.history = []exchange{{reply: r, results: slices.Repeat([]result{{text: listing}}, len(r.calls)), notice: submitNow}}
	return inference.Finding{Detail: "it made a tool call, given the agent's prompt and tools"}
}

func (v *investigation) rehearseLastTurn(ctx context.Context) inference.Finding {
	r, err := v.askTwice(ctx)
	if err != nil {
		return v.finding("a second turn, with a tool's result", err)
	}
	v.take(r)
	if slices.ContainsFunc(r.calls, func(c call) bool { return c.name == inside.ToolSubmitAdvisory && c.fault == "" }) {
		return inference.Finding{Detail: "it took a tool's result, and submitted when it was told to"}
	}
	return inference.Finding{Detail: "it took a tool's result and the notice to submit, though it did not submit at once"}
}

func (v *investigation) rehearseFullWindow(ctx context.Context) inference.Finding {
	c := v.talk
	missing := max(int(float64(c.window)/c.tokensPerByte*0.95)-c.size(), 0)
	filler := strings.ToValidUTF8(strings.Repeat(c.system, missing/len(c.system)+1)[:missing], "")
	// The model's own call stays, since a provider may have signed it. Only its result grows.
	c.history[0].results[0].text += "\n" + filler
	c.counted.exchanges = 0
	r, err := v.askTwice(ctx)
	switch {
	case classify(err) == overBudget:
		return inference.Finding{Detail: "a full window was not tried: " + err.Error(), Fix: "raise that budget, or lower agent.context_window", Warning: true}
	case err != nil:
		return v.finding(fmt.Sprintf("a prompt near agent.context_window, which is %d", v.window), err)
	case r.input < inference.LeastWindow:
		return inference.Finding{Detail: "it took a prompt near agent.context_window. It gave no count of it, so a silent cut could not be seen"}
	}
	if told := v.toldWindow(); told > 0 && told < v.window {
		return v.finding("a long prompt", &serverError{status: http.StatusBadRequest, message: fmt.Sprintf("its maximum context length is %d tokens", told)})
	}
	return inference.Finding{Detail: fmt.Sprintf("it read all %d tokens of a prompt near agent.context_window", r.input)}
}

// finding says what to do about the error of a step.
func (v *investigation) finding(step string, err error) inference.Finding {
	f := inference.Finding{Detail: step + ": " + err.Error()}
	e, _ := errors.AsType[*serverError](err)
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	switch kind := classify(err); {
	case kind == refused:
		f.Fix = "ask the provider to allow security work for this account, or choose another model; agent.fallback_model names one to try"
	case e == nil:
		f.Fix = "check inference.url, and that the server streams its replies"
	case kind == overWindow && v.turns > 0 && windowIn(err) >= 16_000:
		f.Fix = fmt.Sprintf("set agent.context_window = %d, or raise the server's window (%s)", windowIn(err), inference.WindowSettings)
	case kind == overWindow:
		f.Fix = raiseWindow
	case kind == overBudget:
		f.Fix = "raise that budget"
	case kind == badKey:
		f.Fix = "put a valid key in the file that inference.key_file names, and check that the provider takes it in inference.auth_header"
	case says("/v1/responses"):
		f.Fix = `set agent.openai_api = "responses"`
	case says("max_tokens") || says("max_completion_tokens") || says("max_output_tokens"):
		f.Fix = "lower inference.max_output_tokens to what the model allows, or name the field that it takes in inference.output_limit_field"
	case v.reasoning != "" && (says("reasoning") || says("thinking") || says("effort")):
		f.Fix = "remove agent.reasoning, or set it to a level that the model has"
	case says("api-version"):
		f.Fix = "use the address that ends in /openai/v1, or end inference.url with ?api-version=VERSION"
	case e.status == http.StatusBadGateway:
		f.Fix, f.Unreached = "check that the server is up, inference.url, and the proxy and ca_file in [network]", says("triagebox: ")
	default:
		f.Fix = cmp.Or(map[int]string{
			http.StatusNotFound:        "check inference.models and inference.url, which ends in /v1 for openai and not for anthropic",
			http.StatusPaymentRequired: "check the account's credit and rate limits",
			http.StatusTooManyRequests: "check the account's credit and rate limits",
		}[e.status], "read the server's log, check inference.models and inference.api, and "+needsTools)
	}
	return f
}
