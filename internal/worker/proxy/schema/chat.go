package schema

// openAIFields are the same in Chat Completions and Responses.
func openAIFields() fields {
	return fields{
		"model!":                 model,
		"stream":                 boolean,
		"store":                  only("false"),
		"temperature":            number,
		"top_p":                  number,
		"top_logprobs":           number,
		"parallel_tool_calls":    boolean,
		"service_tier":           oneOf("auto", "default", "flex"),
		"metadata":               dropped,
		"client_metadata":        dropped,
		"user":                   dropped,
		"safety_identifier":      dropped,
		"prompt_cache_key":       dropped,
		"prompt_cache_retention": dropped,
		"prompt_cache_options":   dropped,
	}
}

// chatBody is OpenAI's Chat Completions API.
func chatBody() rule {
	named := object(fields{"name": text})
	choices := types{"function": {"function": named}, "custom": {"custom": named}}
	return object(openAIFields().with(fields{
		"messages!": list(chatMessage()),
		"tools":     list(chatTool()),
		"tool_choice": textOr(typed(choices.with(types{
			"allowed_tools": {"allowed_tools": object(fields{"mode": text, "tools": list(typed(choices))})},
		}))),
		"max_tokens":            count,
		"max_completion_tokens": count,
		"n":                     only("1"),
		"stream_options":        object(fields{"include_usage": boolean, "include_obfuscation": boolean}),
		"stop":                  textOr(list(text)),
		"seed":                  number,
		"frequency_penalty":     number,
		"presence_penalty":      number,
		"logprobs":              boolean,
		"logit_bias":            data,
		"modalities":            list(oneOf("text")),
		"reasoning_effort":      text,
		"verbosity":             text,
		"thinking":              typed(types{"enabled": {}, "disabled": {}}), // DeepSeek's
		"response_format": typed(types{
			"text": {}, "json_object": {}, "json_schema": {"json_schema": object(namedSchema())},
		}),
	}))
}

func chatMessage() rule {
	words := types{
		"text":    cacheable(fields{"text": text, "cache_control": cacheControl()}),
		"refusal": {"refusal": text},
	}
	signed := object(fields{"google": object(fields{"thought_signature": text})}) // Gemini wants it back
	plain := fields{"content": textOr(list(typed(words))), "name": text}
	return tagged("role", types{
		"system":    plain,
		"developer": plain,
		"tool":      plain.with(fields{"tool_call_id": text}),
		"user": {"name": text, "content": textOr(list(typed(words.with(types{
			"image_url":   cacheable(fields{"image_url": object(fields{"url": image(dataURL), "detail": text})}),
			"file":        cacheable(fields{"file": object(fields{"file_data": inline, "filename": text})}),
			"input_audio": cacheable(fields{"input_audio": object(fields{"data": inline, "format": oneOf("wav", "mp3")})}),
		}))))},
		// Clients send a reply back as they got it, with whatever the server added.
		"assistant": plain.with(fields{
			"tool_calls": list(typed(types{
				"function": {"id": text, "index": number, "function": object(fields{"name": text, "arguments": text}), "extra_content": signed},
				"custom":   {"id": text, "index": number, "custom": object(fields{"name": text, "input": text})},
			})),
			"refusal":           text,
			"extra_content":     signed,
			"reasoning":         text,
			"reasoning_content": text,
			"reasoning_details": list(object(fields{
				"type": text, "id": text, "index": number, "format": text,
				"text": text, "summary": text, "data": text, "signature": text,
			})),
			"annotations":   dropped,
			"audio":         only("null"),
			"function_call": only("null"),
		}),
	})
}

func chatTool() rule {
	return typed(types{
		"function": {"function!": object(fields{"name!": text, "description": text, "parameters": jsonSchema, "strict": boolean})},
		"custom": {"custom!": object(fields{"name!": text, "description": text, "format": typed(types{
			"text": {}, "grammar": {"grammar": object(grammar())},
		})})},
	})
}

func cacheable(f fields) fields { return f.with(fields{"prompt_cache_breakpoint": dropped}) }

func namedSchema() fields {
	return fields{"name": text, "description": text, "schema": jsonSchema, "strict": boolean}
}

func grammar() fields { return fields{"syntax": text, "definition": text} }
