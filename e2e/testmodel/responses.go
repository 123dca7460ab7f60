package testmodel

import (
	"encoding/json"
	"fmt"
	"maps"
)

// ToolSearch is the name of a Call that the Responses API sends as a client-side tool search.
const ToolSearch = "tool_search"

// responseStream gathers the output items of a response and the events that announce them.
type responseStream struct {
	output []object
	events []event
}

func (s *responseStream) emit(name string, data object) {
	data["sequence_number"] = len(s.events)
	s.events = append(s.events, typed("response."+name, data))
}

// add announces an item with the fields of blank emptied, lets fill stream them, and completes it.
func (s *responseStream) add(item, blank object, fill func(emit func(string, object))) {
	index := len(s.output)
	start := maps.Clone(item)
	maps.Copy(start, blank)
	s.emit("output_item.added", object{"output_index": index, "item": start})
	if fill != nil {
		fill(func(name string, data object) {
			data["output_index"], data["item_id"] = index, item["id"]
			s.emit(name, data)
		})
	}
	s.emit("output_item.done", object{"output_index": index, "item": item})
	s.output = append(s.output, item)
}

func (s *responseStream) addText(id, text string) {
	part := func(text string) object {
		return object{"type": "output_text", "text": text, "annotations": []object{}}
	}
	item := object{"type": "message", "id": id, "role": "assistant", "status": "completed", "content": []object{part(text)}}
	s.add(item, object{"status": "in_progress", "content": []object{}}, func(emit func(string, object)) {
		emit("content_part.added", object{"content_index": 0, "part": part("")})
		for _, half := range halves(text) {
			emit("output_text.delta", object{"content_index": 0, "delta": half})
		}
		emit("output_text.done", object{"content_index": 0, "text": text})
		emit("content_part.done", object{"content_index": 0, "part": part(text)})
	})
}

func (s *responseStream) addCall(call Call) {
	item := object{"id": "fc_" + call.ID, "call_id": call.ID, "status": "completed"}
	if call.Name == ToolSearch {
		item["type"], item["execution"], item["arguments"] = "tool_search_call", "client", json.RawMessage(call.Arguments)
		s.add(item, nil, nil)
		return
	}
	item["name"] = call.Name
	if call.Namespace != "" {
		item["namespace"] = call.Namespace
	}
	if call.Custom {
		item["type"], item["input"] = "custom_tool_call", call.Arguments
		s.add(item, object{"status": "in_progress", "input": ""}, nil)
		return
	}
	item["type"], item["arguments"] = "function_call", call.Arguments
	s.add(item, object{"status": "in_progress", "arguments": ""}, func(emit func(string, object)) {
		for _, half := range halves(call.Arguments) {
			emit("function_call_arguments.delta", object{"delta": half})
		}
		emit("function_call_arguments.done", object{"name": call.Name, "arguments": call.Arguments})
	})
}

func responsesReply(r Request, t Turn) reply {
	response := object{
		"id": r.id("resp_%048x", "resp_%d"), "object": "response", "created_at": 1, "model": r.Model,
		"status": "in_progress", "output": []object{}, "error": nil, "usage": nil,
	}
	s := responseStream{output: []object{}}
	s.emit("created", object{"response": response})
	if t.Thinking != "" {
		s.add(object{
			"type": "reasoning", "id": fmt.Sprintf("rs_%d", r.Index), "encrypted_content": "sealed",
			"summary": []object{{"type": "summary_text", "text": t.Thinking}},
		}, nil, nil)
	}
	if t.Text != "" {
		s.addText(fmt.Sprintf("msg_%d", r.Index), t.Text)
	}
	for _, call := range t.Calls {
		s.addCall(call)
	}

	status := t.stopReason("incomplete", "incomplete", "completed", "completed")
	response["status"], response["output"] = status, s.output
	if reason := t.stopReason("content_filter", "max_output_tokens", "", ""); reason != "" {
		response["incomplete_details"] = object{"reason": reason}
	}
	if !t.NoUsage {
		response["usage"] = t.Usage.openAI("input_tokens", "output_tokens")
	}
	content := len(s.events)
	s.emit(status, object{"response": response})
	return reply{response, s.events[:content], s.events[content:]}
}
