package testmodel

import "fmt"

func chatReply(r Request, t Turn) reply {
	completion := func(kind string, choices ...object) object {
		return object{
			"id": fmt.Sprintf("chatcmpl-%d", r.Index), "object": kind, "created": 1, "model": r.Model,
			"system_fingerprint": map[bool]string{false: "fp_1", true: "fp_ollama"}[r.ollama],
			"choices":            append([]object{}, choices...),
		}
	}
	chunk := func(delta object, finish any) event {
		return event{data: marshal(completion("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finish}))}
	}

	message := object{"role": "assistant", "content": nil, "refusal": nil}
	events := []event{chunk(object{"role": "assistant", "content": ""}, nil)}
	for _, part := range [][2]string{{"reasoning_content", t.Thinking}, {"content", t.Text}} {
		if part[1] == "" {
			continue
		}
		message[part[0]] = part[1]
		for _, half := range halves(part[1]) {
			events = append(events, chunk(object{part[0]: half}, nil))
		}
	}
	var calls []object
	for i, call := range t.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		message["tool_calls"] = calls
		start := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}
		if call.Signature != "" {
			start["extra_content"] = object{"google": object{"thought_signature": call.Signature}}
		}
		events = append(events, chunk(object{"tool_calls": []object{start}}, nil))
		for _, half := range halves(call.Arguments) {
			events = append(events, chunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": half}}}}, nil))
		}
	}

	finish := t.stopReason("content_filter", "length", "tool_calls", "stop")
	whole := completion("chat.completion", object{"index": 0, "message": message, "finish_reason": finish})
	ending := []event{chunk(object{}, finish)}
	if !t.NoUsage {
		whole["usage"] = t.Usage.openAI("prompt_tokens", "completion_tokens")
		if r.wantsUsage {
			last := completion("chat.completion.chunk")
			last["usage"] = whole["usage"]
			ending = append(ending, event{data: marshal(last)})
		}
	}
	return reply{whole, events, append(ending, event{data: []byte("[DONE]")})}
}

// openAI counts cached tokens as part of the input, under the names that the API uses.
func (u Usage) openAI(in, out string) object {
	input := u.Input + u.CacheRead + u.CacheWrite
	return object{
		in: input, in + "_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
		out: u.Output, out + "_details": object{"reasoning_tokens": 0},
		"total_tokens": input + u.Output,
	}
}
