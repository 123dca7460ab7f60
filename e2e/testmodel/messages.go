package testmodel

import (
	"encoding/json"
)

func messagesReply(r Request, t Turn) reply {
	message := object{
		"id": r.id("msg_%d", "msg_%024x"), "type": "message", "role": "assistant", "model": r.Model,
		"content": []object{}, "stop_reason": nil, "stop_sequence": nil,
	}
	usage := object{
		"input_tokens": t.Usage.Input, "output_tokens": 1,
		"cache_read_input_tokens": t.Usage.CacheRead, "cache_creation_input_tokens": t.Usage.CacheWrite,
	}
	stop := t.stopReason("refusal", "max_tokens", "tool_use", "end_turn")
	var details object
	if t.Refusal != "" {
		details = object{"type": "refusal", "category": t.Refusal, "explanation": nil}
	}
	last := object{"delta": object{"stop_reason": stop, "stop_sequence": nil, "stop_details": details}}
	if !t.NoUsage {
		message["usage"], last["usage"] = usage, object{"output_tokens": t.Usage.Output}
	}
	events := []event{typed("message_start", object{"message": message}), typed("ping", object{})}

	blocks := []object{}
	add := func(start, whole object, deltas []object) {
		index := len(blocks)
		blocks = append(blocks, whole)
		events = append(events, typed("content_block_start", object{"index": index, "content_block": start}))
		for _, delta := range deltas {
			events = append(events, typed("content_block_delta", object{"index": index, "delta": delta}))
		}
		events = append(events, typed("content_block_stop", object{"index": index}))
	}
	if t.Thinking != "" {
		add(object{"type": "thinking", "thinking": "", "signature": ""},
			object{"type": "thinking", "thinking": t.Thinking, "signature": "signed"},
			append(deltas("thinking_delta", "thinking", t.Thinking), object{"type": "signature_delta", "signature": "signed"}))
	}
	if t.Text != "" {
		add(object{"type": "text", "text": ""}, object{"type": "text", "text": t.Text}, deltas("text_delta", "text", t.Text))
	}
	for _, call := range t.Calls {
		input := json.RawMessage(call.Arguments)
		if !json.Valid(input) {
			input = json.RawMessage("{}")
		}
		add(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}},
			object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": input},
			deltas("input_json_delta", "partial_json", call.Arguments))
	}

	message["content"], message["stop_reason"], usage["output_tokens"] = blocks, stop, t.Usage.Output
	message["stop_details"] = details
	return reply{message, events, []event{typed("message_delta", last), typed("message_stop", object{})}}
}

func deltas(kind, field, text string) []object {
	var list []object
	for _, half := range halves(text) {
		list = append(list, object{"type": kind, field: half})
	}
	return list
}
