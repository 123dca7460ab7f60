package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/guest/agent"
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
	"triagebox/internal/worker/proxy"
)

// modelPatience leaves time for a server that loads the model first.
const modelPatience = 3 * time.Minute

func (e *exam) models(ctx context.Context) {
	const id = "model"
	inference := e.policy.Inference
	if inference == nil {
		if e.policy.Path != "" {
			e.ok(id, "none is set, so jobs only check and rank what a report names")
		}
		return
	}
	for _, name := range inference.Models {
		if err := tryModel(ctx, inference, name, e.policy.Agent.ContextWindow); err != nil {
			e.note(id, Failed, name+": "+err.Error(), modelFix(inference, err))
		} else {
			e.ok(id, "%s at %s made a tool call, through the proxy", name, inference.URL)
		}
	}
	e.encrypted(id, inference.URL)
}

func modelFix(inference *policy.Inference, err error) string {
	const tools = "choose a model that supports tools; vLLM also needs --enable-auto-tool-choice and --tool-call-parser"
	if errors.Is(err, agent.ErrNoCall) {
		return tools
	}
	r, ok := errors.AsType[*agent.Refusal](err)
	switch {
	case !ok:
		return "check inference.url, inference.key_file and the files that [network] names, and that the server streams its replies"
	case r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden:
		return fmt.Sprintf("put a valid key in %s, and check that the provider takes it in %s (inference.auth_header)",
			cmp.Or(inference.KeyFile, "a file that inference.key_file names"), inference.AuthHeader)
	case r.Status == http.StatusBadRequest && (strings.Contains(r.Message, "max_tokens") || strings.Contains(r.Message, "max_completion_tokens")):
		return "lower inference.max_output_tokens to what the model allows, or name the field that it takes in inference.output_limit_field"
	case r.Status == http.StatusNotFound:
		return "check inference.models and inference.url, which ends in /v1 for openai and not for anthropic"
	case r.Status == http.StatusPaymentRequired || r.Status == http.StatusTooManyRequests:
		return "check the account's credit and rate limits"
	case r.Status >= http.StatusInternalServerError:
		return "check that the server is up, inference.url, and the proxy and ca_file in [network]"
	}
	return "check inference.models and inference.api, and " + tools
}

// tryModel uses the job's own agent and proxy, so that the call has the headers and fields that a job's has.
func tryModel(ctx context.Context, inference *policy.Inference, name string, window int) error {
	ctx, cancel := context.WithTimeout(ctx, modelPatience)
	defer cancel()
	// The proxy tells the audit log, and not its client, why it could not reach the model.
	var recorded atomic.Pointer[string]
	record := func(r audit.Record) error { recorded.Store(&r.Reason); return nil }
	grant := proxy.Grant{Token: proxy.NewToken(), Expires: time.Now().Add(modelPatience), Audit: record, Inference: inference}
	client, err := upstream.Client(inference.Connection)
	if err != nil {
		return err
	}
	grant.Transport = client.Transport
	if grant.Key, err = policy.ReadSecret(inference.KeyFile); err != nil {
		return err
	}
	server := proxy.New(record)
	defer server.Close()
	lease, err := server.Open(grant)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = server.Serve(listener) }() // its failure is the call's

	err = agent.Rehearsal{
		API: string(inference.API), Model: name, GateURL: "http://" + listener.Addr().String(), Token: grant.Token,
		Window: window, MaxOutput: int(inference.MaxOutputTokens),
	}.Run(ctx)
	lease.Revoke()
	if r, ok := errors.AsType[*agent.Refusal](err); ok && r.Status == http.StatusBadGateway && recorded.Load() != nil {
		r.Message = *recorded.Load()
	}
	return err
}
