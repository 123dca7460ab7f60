package proxy

import (
	"cmp"

	"triagebox/internal/audit"
	"triagebox/internal/inference"
	"triagebox/internal/text"
	"triagebox/internal/worker/proxy/jsontree"
	"triagebox/internal/worker/proxy/schema"
)

// reply is what the gate reads of an answer: what it cost, whether it is complete, and what the model said.
type reply struct {
	format  schema.Format
	content replyContent

	usage                   audit.Usage
	inputKnown, outputKnown bool
	// free marks a call that the model turned away, or never got.
	free bool

	// ended marks the last event. stopped marks a choice's last chunk, after which some servers just close.
	ended, stopped bool
	failure        string
	// refusal is the category under which the provider would not do the work.
	refusal    string
	fromOllama bool
}

// charge is what the call costs. What the provider didn't report costs all that was reserved for it.
func (r *reply) charge(granted cost) audit.Usage {
	usage := r.usage
	if r.free || granted.tokens() == 0 {
		return usage
	}
	if !r.inputKnown {
		usage.Input, usage.Estimated = granted.input, true
	}
	if !r.outputKnown {
		usage.Output, usage.Estimated = max(usage.Output, granted.output*granted.replies), true
	}
	return usage
}

func (r *reply) problem() string {
	switch {
	case r.refusal != "":
		return "the provider refused the work, in the category " + r.refusal
	case r.failure != "":
		return "the model answered with an error: " + r.failure
	}
	return ""
}

// readReason takes an error's code, or the reason why a reply ended.
func (r *reply) readReason(reason jsontree.Value) {
	if code := reason.Text(); inference.IsRefusal(code) {
		r.refusal = inference.Category(code)
	}
}

// readStop reads the end of a reply of the Messages API.
func (r *reply) readStop(v jsontree.Value) {
	if v.Get("stop_reason").Is("refusal") {
		r.refusal = inference.Category(v.Get("stop_details").Get("category").Text())
	}
}

// readMessage reads the start of one.
func (r *reply) readMessage(v jsontree.Value, final bool) {
	r.fromOllama = ollamaID().Match(v.Get("id").Bytes())
	r.messagesUsage(v.Get("usage"), final)
}

// readResponse reads the end of a reply of the Responses API.
func (r *reply) readResponse(v jsontree.Value) {
	r.fromOllama = ollamaID().Match(v.Get("id").Bytes())
	r.readFailure(v)
	for item := range v.Get("output").Children() {
		for part := range item.Get("content").Children() {
			r.readRefusalText(part)
		}
	}
	r.readReason(v.Get("incomplete_details").Get("reason"))
	r.openAIUsage(v.Get("usage"), "input_tokens", "output_tokens")
}

func (r *reply) readRefusalText(v jsontree.Value) {
	if words := v.Get("refusal").Bytes(); len(words) > 0 {
		r.content.add(&r.content.Text, words)
		r.refusal = cmp.Or(r.refusal, inference.Unnamed)
	}
}

// whole reads a reply that is no stream.
func (r *reply) whole(v jsontree.Value) {
	r.readFailure(v)
	switch r.format {
	case schema.Messages:
		for block := range v.Get("content").Children() {
			r.content.block(block)
		}
		r.readMessage(v, true)
		r.readStop(v)
	case schema.Chat:
		r.chunk(v, "message")
	case schema.Responses:
		for item := range v.Get("output").Children() {
			r.content.item(item)
		}
		r.readResponse(v)
	case schema.CountTokens:
	}
}

// event reads one event of a stream, and reports whether it is the chunk that only carries usage.
func (r *reply) event(name, data []byte, v jsontree.Value) (usageOnly bool) {
	if kind := v.Get("type"); kind.Kind() == jsontree.String {
		name = kind.Bytes()
	}
	r.readFailure(v)
	switch string(name) {
	case "error":
		r.readReason(v.Get("code"))
		r.failure = cmp.Or(r.failure, excerpt(v.Get("message").Text()), "no message")

	case "message_start":
		r.readMessage(v.Get("message"), false)
	case "content_block_start":
		r.content.start(v.Get("content_block"))
	case "content_block_delta":
		r.content.block(v.Get("delta"))
	case "message_delta":
		r.readStop(v.Get("delta"))
		r.messagesUsage(v.Get("usage"), true)
	case "message_stop":
		r.ended = true

	case "response.output_item.done":
		r.content.item(v.Get("item"))
	case "response.completed", "response.incomplete", "response.failed":
		r.readResponse(v.Get("response"))
		r.ended = true

	default:
		if r.format == schema.Chat {
			usageOnly = r.chunk(v, "delta")
			r.ended = r.ended || isDone(data)
		}
	}
	r.ended = r.ended || r.failure != ""
	return usageOnly && r.failure == ""
}

func isDone(data []byte) bool { return string(data) == "[DONE]" }

func (r *reply) chunk(v jsontree.Value, field string) (usageOnly bool) {
	usageOnly = v.Get("usage").Present()
	for choice := range v.Get("choices").Children() {
		r.content.message(choice.Get(field))
		r.readRefusalText(choice.Get(field))
		if reason := choice.Get("finish_reason"); len(reason.Bytes()) > 0 {
			r.readReason(reason)
			r.stopped, r.fromOllama = true, v.Get("system_fingerprint").Is("fp_ollama")
		}
		usageOnly = false
	}
	r.openAIUsage(v.Get("usage"), "prompt_tokens", "completion_tokens")
	// Some servers report running totals, and only the last one counts.
	r.outputKnown = r.outputKnown && (r.stopped || field == "message")
	return usageOnly
}

func (r *reply) readFailure(v jsontree.Value) {
	if e := v.Get("error"); e.Present() {
		r.readReason(e.Get("code"))
		r.failure = excerpt(cmp.Or(e.Get("message").Text(), string(e.Raw())))
	}
}

func excerpt(s string) string { return text.Line(s, 300) }

// messagesUsage overwrites, since the values are cumulative. The output counts only once it is final.
func (r *reply) messagesUsage(v jsontree.Value, final bool) {
	for name, counter := range map[string]*int64{
		"input_tokens": &r.usage.Input, "cache_read_input_tokens": &r.usage.CacheRead, "cache_creation_input_tokens": &r.usage.CacheWrite,
	} {
		if n, _ := tokenCount(v.Get(name)); n > 0 {
			*counter, r.inputKnown = n, true
		}
	}
	if n, ok := tokenCount(v.Get("output_tokens")); ok {
		r.usage.Output, r.outputKnown = n, final && (n > 0 || r.inputKnown)
	}
}

// openAIUsage takes the cached tokens out of the input, where this API counts them.
func (r *reply) openAIUsage(v jsontree.Value, in, out string) {
	if !v.Present() {
		return
	}
	if input, _ := tokenCount(v.Get(in)); input > 0 {
		read, _ := tokenCount(v.Get(in + "_details").Get("cached_tokens"))
		written, _ := tokenCount(v.Get(in + "_details").Get("cache_write_tokens"))
		r.usage.CacheRead = min(read, input)
		r.usage.CacheWrite = min(written, input-r.usage.CacheRead)
		r.usage.Input, r.inputKnown = input-r.usage.CacheRead-r.usage.CacheWrite, true
	}
	if n, ok := tokenCount(v.Get(out)); ok {
		r.usage.Output, r.outputKnown = n, n > 0 || r.inputKnown
	}
}

// tokenCount refuses a figure that would refund the budget or overflow it.
func tokenCount(v jsontree.Value) (int64, bool) {
	if n, ok := v.Int(); ok && n >= 0 && n < 1<<40 {
		return n, true
	}
	return 0, false
}
