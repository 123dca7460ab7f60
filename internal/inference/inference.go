// Package inference holds what the gate and the built-in agent must agree on about a model's calls.
package inference

import (
	"cmp"
	"strings"
	"time"
)

// Headers that the gate adds to a model's reply.
const (
	// HeaderWindow is the window in tokens, once the server has told it.
	HeaderWindow = "X-Triagebox-Window"
	// HeaderLeft is the tokens, requests and bytes that the job had left before the call, in LeftFormat.
	HeaderLeft = "X-Triagebox-Left"
	LeftFormat = "tokens=%d, requests=%d, bytes=%d"
)

// LeastWindow is the smallest count of a prompt's tokens that can show a cut. No server has a smaller
// window, and a gateway that can't count reports a small placeholder.
const LeastWindow = 1024

// PromptCut starts the gate's error for a prompt that the server cut. Stock agents know its first words.
const PromptCut = "prompt is too long: the server silently dropped part of it"

// WindowSettings says how to give a server a larger window.
const WindowSettings = "OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, --max-model-len for vLLM"

// Waiting is how long a call must last for those who wait on it to give their free memory back.
const Waiting = 20 * time.Millisecond

// BytesPerToken is more than ordinary text and code reach.
const BytesPerToken = 5

// LeastTokens is a count that tokenisers don't go below. They join no two words, though they do pack
// long runs of spaces or signs.
func LeastTokens[T string | []byte](text T) int64 {
	const longestToken = 16
	words, run := 0, 0
	for i := range len(text) {
		c := text[i]
		if c < 0x80 && (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') {
			run = 0
			continue
		}
		if run%longestToken == 0 {
			words++
		}
		run++
	}
	return int64(min(words, len(text)/BytesPerToken))
}

// Unnamed is the category of a refusal for which the provider gave none.
const Unnamed = "unspecified"

// Category makes a provider's word for why it refused fit for a log line and a note.
func Category(word string) string {
	const longest = 40
	word = strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(word))
	return cmp.Or(word[:min(len(word), longest)], Unnamed)
}

// IsRefusal reports whether an error's code, or the reason why a reply ended, says that the provider
// won't do this kind of work.
func IsRefusal(code string) bool {
	return strings.HasPrefix(code, "content_filter") || code == "refusal" || code == "invalid_prompt" ||
		strings.HasSuffix(code, "_policy") || strings.HasSuffix(code, "_policy_violation")
}
