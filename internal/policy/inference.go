package policy

import (
	"slices"
	"strings"
)

// API names a provider's wire format.
type API string

// The APIs. OpenAI covers Chat Completions and Responses.
const (
	Anthropic API = "anthropic"
	OpenAI    API = "openai"
)

// Inference is the [inference] table.
type Inference struct {
	API API `toml:"api"`
	// URL is what the provider's SDK takes as its base: without /v1 for anthropic, with it for openai.
	URL string `toml:"url"`
	// Query is the api-version that an older Azure address ends with, which URL then lacks.
	Query string `toml:"-" json:",omitzero"`
	// KeyFile is empty for a keyless model on the premises.
	KeyFile string `toml:"key_file"`
	// AuthHeader carries the key. Authorization gets "Bearer " in front; any other gets the bare key.
	AuthHeader string   `toml:"auth_header"`
	Models     []string `toml:"models"`
	// Images says that the models take pictures, so that the agent may show them a report's screenshots.
	Images bool `toml:"images"`

	// TokenBudget bounds a job's input, output and cached tokens together.
	TokenBudget int64 `toml:"token_budget"`
	// RequestBudget bounds the requests that a job sends to the model.
	RequestBudget int64 `toml:"request_budget"`
	// ByteBudget bounds the sum of their bodies.
	ByteBudget Size `toml:"byte_budget"`
	// MaxParallel bounds the calls in flight. Further ones wait their turn.
	MaxParallel int `toml:"max_parallel"`
	// MaxRequestSize bounds one body.
	MaxRequestSize Size `toml:"max_request_size"`
	// MaxOutputTokens bounds one reply. A request's own limit is lowered to it.
	MaxOutputTokens int64 `toml:"max_output_tokens"`
	// OutputLimitField is the name under which a Chat Completions server obeys that limit: max_tokens or
	// max_completion_tokens. When it is empty, the client's choice stands.
	OutputLimitField string `toml:"output_limit_field"`

	// These widen the closed schema, so that a provider's new feature needs no new release.

	// AllowFields holds dotted paths without positions, such as "messages.content.new_field".
	AllowFields []string `toml:"allow_fields"`
	// AllowTypes holds "PATH=TYPE", such as "tools=bash_20250124", or a bare type for any place.
	AllowTypes []string `toml:"allow_types"`
	// AllowHeaders holds the names of request headers to pass on.
	AllowHeaders []string `toml:"allow_headers"`
	// AllowBetas holds flags of the anthropic-beta header.
	AllowBetas []string `toml:"allow_betas"`

	Connection
}

// ReservedHeader reports whether a header carries a credential, or decides how a request is routed or
// framed. No policy lets the sandbox set one.
func ReservedHeader(name string) bool {
	return slices.Contains([]string{
		"authorization", "x-api-key", "proxy-authorization", "host", "connection", "upgrade", "te", "trailer", "expect",
		"transfer-encoding", "content-length", "content-type", "content-encoding", "accept-encoding",
	}, strings.ToLower(name))
}
