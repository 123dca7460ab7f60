package setup

import (
	"slices"

	"triagebox/internal/policy"
)

const noProvider = "none"

// keyUse says whether a provider takes an API key.
type keyUse int

const (
	keyNone keyUse = iota
	keyOptional
	keyRequired
)

// provider is a preset.
type provider struct {
	name string
	api  policy.API
	// model is empty where only the admin knows what the server offers.
	url, model string
	key        keyUse
	// header is set where the key doesn't go in the API's usual one.
	header string
	// window is the agent's context window, where the default is too much to assume.
	window int
	// limitField is set for a server that ignores the other name for a reply's limit.
	limitField string
	// responses is set where current models take tools only on that API.
	responses bool
	// example stands for a url that each customer has their own of.
	example string
	advice  string
}

func providers() []provider {
	return []provider{
		{name: "anthropic", api: policy.Anthropic, url: "https://api.anthropic.com", model: "claude-sonnet-5-5", key: keyRequired},
		{name: "deepseek", api: policy.Anthropic, url: "https://api.deepseek.com/anthropic", model: "deepseek-v4-pro", key: keyRequired},
		{name: "openai", api: policy.OpenAI, url: "https://api.openai.com/v1", key: keyRequired, responses: true},
		{name: "azure", api: policy.OpenAI, example: "https://RESOURCE.openai.azure.com/openai/v1", key: keyRequired, responses: true, header: "api-key",
			advice: "On Azure, the model's name is that of your deployment."},
		{name: "azure-anthropic", api: policy.Anthropic, example: "https://RESOURCE.services.ai.azure.com/anthropic", key: keyRequired},
		{name: "bedrock", api: policy.Anthropic, example: "https://bedrock-mantle.REGION.api.aws/anthropic", key: keyRequired,
			advice: "Use a long-term Bedrock API key: requests are not signed with IAM credentials."},
		{name: "bedrock-openai", api: policy.OpenAI, example: "https://bedrock-mantle.REGION.api.aws/v1", key: keyRequired,
			advice: "Use a long-term Bedrock API key: requests are not signed with IAM credentials."},
		{name: "gemini", api: policy.OpenAI, url: "https://generativelanguage.googleapis.com/v1beta/openai", key: keyRequired},
		{name: "openrouter", api: policy.OpenAI, url: "https://openrouter.ai/api/v1", key: keyRequired},
		{name: "vllm", api: policy.OpenAI, url: "http://localhost:8000/v1", key: keyOptional, window: 32_000,
			advice: "Start vLLM with --enable-auto-tool-choice, your model's --tool-call-parser, and a --max-model-len of 32000 or more."},
		{name: "ollama", api: policy.OpenAI, url: "http://localhost:11434/v1", window: 32_000, limitField: "max_tokens",
			advice: "Start Ollama with OLLAMA_CONTEXT_LENGTH=32000 or more, and pull a local model that supports tools."},
		{name: "llama.cpp", api: policy.OpenAI, url: "http://localhost:8080/v1", key: keyOptional, window: 32_000, limitField: "max_tokens",
			advice: "Start llama-server with --jinja and a --ctx-size of 32000 or more for each of its --parallel slots."},
		{name: noProvider},
	}
}

// Providers lists the presets by name.
func Providers() (names []string) {
	for _, p := range providers() {
		names = append(names, p.name)
	}
	return names
}

// provider is the zero preset for a name that is unknown.
func (a *Answers) provider() provider {
	if i := slices.Index(Providers(), a.Provider); i >= 0 {
		return providers()[i]
	}
	return provider{}
}

func (p provider) hint() string {
	if p.example == "" {
		return ""
	}
	return ", such as " + p.example
}
