package schema

// messagesBody is Anthropic's Messages API, and its count_tokens.
func messagesBody() rule {
	return object(fields{
		"model!":             model,
		"messages!":          list(messagesMessage()),
		"system":             textOr(list(typed(textBlocks()))),
		"tools":              list(messagesTool()),
		"tool_choice":        messagesToolChoice(),
		"max_tokens":         count,
		"stream":             boolean,
		"stop_sequences":     list(text),
		"temperature":        number,
		"top_k":              number,
		"top_p":              number,
		"thinking":           thinking(),
		"output_config":      outputConfig(),
		"output_format":      outputFormat(),
		"context_management": contextManagement(),
		"cache_control":      cacheControl(),
		"service_tier":       oneOf("auto", "standard_only"),
		"metadata":           dropped,
		"diagnostics":        dropped,
	})
}

func messagesMessage() rule {
	content := textOr(list(typed(resultBlocks().with(types{
		"thinking":          {"thinking": text, "signature": text},
		"redacted_thinking": {"data": text},
		"tool_use": {
			"id": text, "name": text, "input": data, "toolset_name": text,
			"caller": typed(types{"direct": {}}), "cache_control": cacheControl(),
		},
		"tool_result": {
			"tool_use_id": text, "is_error": boolean, "toolset_name": text, "cache_control": cacheControl(),
			"content": textOr(list(typed(resultBlocks().with(types{
				"tool_reference": {"tool_name": text, "cache_control": cacheControl()},
			})))),
		},
	}))))
	return tagged("role", types{
		"user":      {"content!": content},
		"assistant": {"content!": content},
		"system": {
			"content": textOr(list(typed(textBlocks()))), "clear_at": text,
			"output_config": object(fields{"effort": text}),
		},
	})
}

func textBlocks() types {
	cited := fields{"cited_text": text, "document_index": number, "document_title": text}
	blockRange := fields{"start_block_index": number, "end_block_index": number}
	return types{"text": {
		"text":          text,
		"cache_control": cacheControl(),
		"citations": list(typed(types{
			"char_location":          cited.with(fields{"start_char_index": number, "end_char_index": number}),
			"page_location":          cited.with(fields{"start_page_number": number, "end_page_number": number}),
			"content_block_location": cited.with(blockRange),
			"search_result_location": blockRange.with(fields{"cited_text": text, "search_result_index": number, "source": text, "title": text}),
		})),
	}}
}

// resultBlocks may stand in a message or in a tool's result. Each carries its own content.
func resultBlocks() types {
	citations := object(fields{"enabled": boolean})
	textAndImage := textBlocks().with(types{"image": {
		"source!": typed(types{
			"base64": {"data": image(inline), "media_type": oneOf("image/png", "image/jpeg", "image/gif", "image/webp")},
		}),
		"transformations": object(fields{"oversized_image": text}),
		"cache_control":   cacheControl(),
	}})
	return textAndImage.with(types{
		"document": {
			"source!": typed(types{
				"base64":  {"data": inline, "media_type": oneOf("application/pdf")},
				"text":    {"data": text, "media_type": oneOf("text/plain")},
				"content": {"content": textOr(list(typed(textAndImage)))},
			}),
			"title": text, "context": text, "citations": citations, "cache_control": cacheControl(),
		},
		"search_result": {
			"content": list(typed(textBlocks())), "source": text, "title": text,
			"citations": citations, "cache_control": cacheControl(),
		},
	})
}

// messagesTool is a tool that the client runs. Every other type is one that the provider defines.
func messagesTool() rule {
	custom := fields{
		"name!": text, "description": text, "input_schema": jsonSchema, "input_examples": list(data),
		"strict": boolean, "defer_loading": boolean, "eager_input_streaming": boolean,
		"allowed_callers": list(oneOf("direct")), "cache_control": cacheControl(),
	}
	return typed(types{"": custom, "custom": custom})
}

func messagesToolChoice() rule {
	serial := fields{"disable_parallel_tool_use": boolean}
	return typed(types{"auto": serial, "any": serial, "tool": serial.with(fields{"name": text}), "none": {}})
}

func cacheControl() rule {
	return volatile(typed(types{"ephemeral": {"ttl": oneOf("5m", "1h"), "scope": dropped}}))
}

func thinking() rule {
	shown := fields{"display": text, "block_binding": object(fields{"prefix_mismatch_behavior": text})}
	return typed(types{
		"enabled":       shown.with(fields{"budget_tokens": count}),
		"adaptive":      shown,
		"between_tools": {},
		"disabled":      {},
	})
}

func outputConfig() rule {
	return object(fields{
		"effort":      text,
		"format":      outputFormat(),
		"task_budget": typed(types{"tokens": {"total": number, "remaining": number}}),
	})
}

func outputFormat() rule { return typed(types{"json_schema": {"schema": jsonSchema}}) }

// contextManagement may shorten the history. Compaction is left out: it runs the model again, beyond max_tokens.
func contextManagement() rule {
	value := fields{"value": number}
	amount := typed(types{"input_tokens": value, "tool_uses": value, "thinking_turns": value, "all": {}})
	return object(fields{"edits": list(typed(types{
		"clear_thinking_20251015": {"keep": textOr(amount)},
		"clear_tool_uses_20250919": {
			"keep": amount, "trigger": amount, "clear_at_least": amount,
			"exclude_tools": list(text), "clear_tool_inputs": data,
		},
	}))})
}
