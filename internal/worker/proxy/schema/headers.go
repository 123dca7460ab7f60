package schema

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"triagebox/internal/policy"
)

// The lists hold names in lower case. One that ends in * is a prefix.
var (
	// hopHeaders concern the hop to the gate. The proxy writes its own for the next.
	hopHeaders = []string{
		"authorization", "x-api-key", "accept", "accept-encoding", "content-type", "content-length",
		"connection", "keep-alive", "te", "expect",
	}

	// droppedHeaders identify the client or its session.
	droppedHeaders = []string{
		"user-agent", "accept-language", "cache-control", "pragma", "cookie", "origin", "referer", "sec-fetch-*",
		"forwarded", "via", "x-forwarded-*", "x-real-ip", "proxy-*",
		"traceparent", "tracestate", "baggage", "x-request-id", "x-client-request-id", "idempotency-key",
		"x-stainless-*",                                                         // the official SDKs
		"x-app", "x-claude-code-*", "anthropic-dangerous-direct-browser-access", // Claude Code
		"originator", "version", "session_id", "session-id", "thread-id", "conversation_id", // Codex
		"openai-beta", "x-codex-*", "x-openai-subagent", "x-openai-internal-codex-*",
		"http-referer", "x-title", // clients of OpenRouter
	}

	// anthropicVersions starts with the one for a client that names none.
	anthropicVersions = []string{"2023-06-01", "2026-10-21"}

	// reviewedBetas change how the model reads or writes, or unlock fields that the tables judge anyway.
	reviewedBetas = []string{
		"advanced-tool-use-2025-11-20",
		"claude-code-20250219",
		"context-1m-2025-08-07",
		"context-management-2025-06-27",
		"effort-2025-11-24",
		"extended-cache-ttl-2025-04-11",
		"fine-grained-tool-streaming-2025-05-14",
		"interleaved-thinking-2025-05-14",
		"mid-conversation-output-config-2026-07-01",
		"mid-conversation-system-clear-at-2026-08-21",
		"mid-conversation-tool-changes-2026-07-01",
		"model-context-window-exceeded-2025-08-26",
		"output-128k-2025-02-19",
		"output-300k-2026-03-24",
		"pdfs-2024-09-25",
		"per-turn-control-2026-07-01",
		"prompt-caching-2024-07-31",
		"structured-outputs-2025-11-13",
		"task-budgets-2026-03-13",
		"thinking-binding-controls-2026-08-01",
		"thinking-display-updates-2026-08-18",
		"thinking-token-count-2026-05-13",
		"token-counting-2024-11-01",
		"token-efficient-tools-2025-02-19",
	}

	// droppedBetas are sent by stock clients, which work without them.
	droppedBetas = []string{
		"cache-diagnosis-2026-04-07",
		"fallback-credit-2026-06-01",
		"fallback-credit-2026-07-01",
		"prompt-caching-scope-2026-01-05",
	}
)

// Header is the part of a request's header that may go upstream.
type Header struct {
	Fields  http.Header
	Dropped []string
}

// CheckHeader builds a new header from the one that the sandbox sent.
func (r *Route) CheckHeader(in http.Header, p *policy.Inference) (Header, *Refusal) {
	out := Header{Fields: http.Header{}}
	if r.API == policy.Anthropic {
		out.Fields.Set("Anthropic-Version", anthropicVersions[0])
	}
	for _, key := range slices.Sorted(maps.Keys(in)) {
		name, values := strings.ToLower(key), in[key]
		switch {
		case listed(hopHeaders, name):
		case name == "content-encoding":
			return Header{}, &Refusal{Where: "the body", Problem: "is compressed, so it can't be checked: send it without Content-Encoding"}
		case name == "anthropic-beta" && r.API == policy.Anthropic:
			if refusal := out.addBetas(values, p); refusal != nil {
				return Header{}, refusal
			}
		case slices.ContainsFunc(p.AllowHeaders, func(allowed string) bool { return strings.EqualFold(allowed, name) }):
			out.Fields[key] = values
		case name == "anthropic-version" && len(values) == 1 && slices.Contains(anthropicVersions, values[0]):
			out.Fields[key] = values
		case listed(droppedHeaders, name):
			out.drop("header " + match(droppedHeaders, name))
		case policy.ReservedHeader(name):
			return Header{}, &Refusal{Where: "the header " + quote(name), Problem: "is not allowed"}
		default:
			return Header{}, &Refusal{Where: "the header " + quote(name), Problem: "is not allowed", Key: "allow_headers", Entry: name}
		}
	}
	return out, nil
}

func (h *Header) addBetas(values []string, p *policy.Inference) *Refusal {
	var flags []string
	for flag := range strings.SplitSeq(strings.Join(values, ","), ",") {
		switch flag = strings.TrimSpace(flag); {
		case flag == "" || slices.Contains(flags, flag):
		case slices.Contains(reviewedBetas, flag) || slices.Contains(p.AllowBetas, flag):
			flags = append(flags, flag)
		case slices.Contains(droppedBetas, flag):
			h.drop("anthropic-beta " + flag)
		default:
			return &Refusal{Where: "the anthropic-beta flag " + quote(flag), Problem: "is not allowed", Key: "allow_betas", Entry: flag}
		}
	}
	if flags != nil {
		h.Fields.Set("Anthropic-Beta", strings.Join(flags, ","))
	}
	return nil
}

func (h *Header) drop(name string) {
	if !slices.Contains(h.Dropped, name) {
		h.Dropped = append(h.Dropped, name)
	}
}

func listed(patterns []string, name string) bool { return match(patterns, name) != "" }

func match(patterns []string, name string) string {
	for _, pattern := range patterns {
		if prefix, isPrefix := strings.CutSuffix(pattern, "*"); name == pattern || isPrefix && strings.HasPrefix(name, prefix) {
			return pattern
		}
	}
	return ""
}
