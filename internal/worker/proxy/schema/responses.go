package schema

import "triagebox/internal/worker/proxy/jsontree"

// responsesBody is OpenAI's Responses API.
func responsesBody() rule {
	choices := types{"function": {"name": text}, "custom": {"name": text}, "apply_patch": {}, "shell": {}}
	return object(openAIFields().with(fields{
		"input!":       textOr(list(responsesItem())),
		"instructions": text,
		"tools":        list(withoutCodexSearch(responsesTool())),
		"tool_choice": textOr(typed(choices.with(types{
			"allowed_tools": {"mode": text, "tools": list(typed(choices))},
		}))),
		"max_output_tokens": count,
		"max_tool_calls":    number,
		"background":        only("false"),
		"truncation":        text,
		"include":           list(oneOf("reasoning.encrypted_content", "message.output_text.logprobs")),
		"stream_options":    object(fields{"include_obfuscation": boolean}),
		"reasoning":         reasoning(),
		"text":              textConfig(),
	}))
}

func responsesItem() rule {
	item := fields{"id": text, "status": text}
	call := item.with(fields{"call_id": text, "name": text, "namespace": text, "async": boolean, "caller": typed(types{"direct": {}})})
	// A role is required because the API reads an item with nothing but an id as a reference.
	message := item.with(fields{"role!": text, "content!": responsesContent(), "phase": text})
	words := list(typed(types{"summary_text": {"text": text}, "reasoning_text": {"text": text}, "text": {"text": text}}))
	return typed(types{
		"":                        message,
		"message":                 message,
		"reasoning":               item.with(fields{"summary": words, "content": words, "encrypted_content": text}),
		"function_call":           call.with(fields{"arguments": text}),
		"function_call_output":    call.with(fields{"output": responsesContent()}),
		"custom_tool_call":        call.with(fields{"input": text}),
		"custom_tool_call_output": call.with(fields{"output": responsesContent()}),
		"local_shell_call":        call.with(fields{"action": data}),
		"local_shell_call_output": call.with(fields{"output": text}),
		"shell_call":              call.with(fields{"action": data, "environment": localEnvironment()}),
		"shell_call_output":       call.with(fields{"output": data, "max_output_length": number}),
		"apply_patch_call":        call.with(fields{"operation": data}),
		"apply_patch_call_output": call.with(fields{"output": text}),
		"tool_search_call":        call.with(fields{"execution!": oneOf("client"), "arguments": data}),
		"tool_search_output":      call.with(fields{"execution": oneOf("client"), "tools": list(responsesTool())}),
		"additional_tools":        item.with(fields{"role": text, "tools": list(withoutCodexSearch(responsesTool()))}),
		"agent_message":           item.with(fields{"author": text, "recipient": text, "content!": responsesContent()}),
		"configuration_update":    item.with(fields{"reasoning": reasoning(), "text": textConfig()}),
	})
}

func responsesContent() rule {
	return textOr(list(typed(types{
		"input_text":  cacheable(fields{"text": text}),
		"input_image": cacheable(fields{"image_url": image(dataURL), "detail": text}),
		"input_file":  cacheable(fields{"file_data": inline, "filename": text, "detail": text}),
		"output_text": {"text": text, "annotations": list(typed(types{})), "logprobs": data},
		"refusal":     {"refusal": text},
		// Codex's agents write to each other in this form.
		"encrypted_content": {"encrypted_content": text},
	})))
}

// responsesTool is a tool that the client runs. Search and shell are hosted unless they say otherwise.
func responsesTool() rule {
	direct := fields{"allowed_callers": list(oneOf("direct"))}
	named := direct.with(fields{"name!": text, "description": text, "defer_loading": boolean, "async": boolean})
	own := types{
		"function": named.with(fields{"parameters": jsonSchema, "output_schema": jsonSchema, "strict": boolean}),
		"custom":   named.with(fields{"format": typed(types{"text": {}, "grammar": grammar()})}),
	}
	return typed(own.with(types{
		"namespace":   {"name!": text, "description": text, "tools": list(typed(own))},
		"tool_search": {"execution!": oneOf("client"), "description": text, "parameters": jsonSchema},
		"shell":       direct.with(fields{"environment!": localEnvironment()}),
		"local_shell": {},
		"apply_patch": direct,
	}))
}

// withoutCodexSearch drops the hosted search that Codex offers in every request, which it always sends
// with external_web_access. A search that a client chose to add is refused like any hosted tool.
func withoutCodexSearch(tool rule) rule {
	return func(c *checker, v jsontree.Value) *Refusal {
		if v.Get("type").Is("web_search") && v.Get("external_web_access").Present() && !c.allowsType(v, "web_search") {
			c.drop(v, v.Field()+"=web_search")
			return nil
		}
		return tool(c, v)
	}
}

func localEnvironment() rule { return typed(types{"local": {}}) }

func reasoning() rule {
	return object(fields{"effort": text, "summary": text, "generate_summary": text, "context": text})
}

func textConfig() rule {
	return object(fields{
		"verbosity": text,
		"format":    typed(types{"text": {}, "json_object": {}, "json_schema": namedSchema()}),
	})
}
