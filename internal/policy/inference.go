package policy

import (
	"slices"
	"strings"

	"triagebox/internal/inside"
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

func (i *Inference) complete(c *checker) {
	c.oneOf("inference.api", string(i.API), string(Anthropic), string(OpenAI))
	if base, query, _ := strings.Cut(strings.TrimSpace(i.URL), "?"); matches(`^api-version=[\w.-]+$`, query) {
		i.URL, i.Query = base, query
	}
	c.url("inference.url", &i.URL)
	c.file("inference.key_file", &i.KeyFile)
	c.connection("inference", &i.Connection)
	if len(i.Models) == 0 {
		c.fail("inference.models", `is empty, which allows no model: list them, as in models = ["NAME"], or remove [inference]`)
	}
	if i.API == Anthropic {
		orDefault(&i.AuthHeader, "x-api-key")
	}
	orDefault(&i.AuthHeader, "Authorization")
	c.header("inference.auth_header", i.AuthHeader)
	calls, tokens := c.policy.Agent.mostUse()
	positive(c, "inference.token_budget", &i.TokenBudget, max(tokens, 2_000_000))
	positive(c, "inference.request_budget", &i.RequestBudget, max(2*calls, 500))
	positive(c, "inference.byte_budget", &i.ByteBudget, max(Size(4*tokens), 256*MiB))
	if name := c.policy.Agent.FallbackModel; name != "" && !slices.Contains(i.Models, name) {
		c.fail("agent.fallback_model", "is %q: add it to inference.models too", name)
	}
	if c.policy.Agent.OpenAIAPI == inside.Responses && i.API != OpenAI {
		c.fail("agent.openai_api", `needs inference.api = "openai": remove it`)
	}
	positive(c, "inference.max_parallel", &i.MaxParallel, 4)
	positive(c, "inference.max_request_size", &i.MaxRequestSize, 8*MiB)
	positive(c, "inference.max_output_tokens", &i.MaxOutputTokens, 32_000)
	if i.MaxRequestSize > GiB {
		c.fail("inference.max_request_size", "is more than 1GiB, and a request is held in memory: lower it")
	}
	if i.OutputLimitField != "" {
		c.oneOf("inference.output_limit_field", i.OutputLimitField, "max_tokens", "max_completion_tokens")
	}
	i.checkAllowlists(c)
}

func (i *Inference) checkAllowlists(c *checker) {
	names := func(key string, list []string) {
		for n := range list {
			if list[n] = strings.TrimSpace(list[n]); list[n] == "" || strings.ContainsAny(list[n], "*,") {
				c.fail("inference."+key, "holds %q: list each name by itself and in full, since patterns are not read here", list[n])
			}
		}
	}
	names("models", i.Models)
	names("allow_fields", i.AllowFields)
	names("allow_types", i.AllowTypes)
	names("allow_betas", i.AllowBetas)
	for _, name := range i.Models {
		if strings.Contains(strings.ToLower(name)+":", ":online:") && !slices.Contains(i.AllowFields, "plugins") {
			c.fail("inference.models", `holds %q, which searches the web for the agent: remove ":online", or accept that with allow_fields = ["plugins"]`, name)
		}
	}
	for _, field := range i.AllowFields {
		if strings.ContainsAny(field, "[]") {
			c.fail("inference.allow_fields", `holds %q: leave out the positions, as in "messages.content.new_field"`, field)
		}
	}
	for _, name := range i.AllowHeaders {
		c.header("inference.allow_headers", name)
		switch {
		case strings.EqualFold(name, "anthropic-beta"):
			c.fail("inference.allow_headers", "holds %q: list its flags in allow_betas instead", name)
		case ReservedHeader(name) || strings.EqualFold(name, i.AuthHeader):
			c.fail("inference.allow_headers", "holds %q, which only the gate may set: remove it", name)
		}
	}
}

// ReservedHeader reports whether a header carries a credential, or decides how a request is routed or
// framed. No policy lets the sandbox set one.
func ReservedHeader(name string) bool {
	return slices.Contains([]string{
		"authorization", "x-api-key", "proxy-authorization", "host", "connection", "upgrade", "te", "trailer", "expect",
		"transfer-encoding", "content-length", "content-type", "content-encoding", "accept-encoding",
	}, strings.ToLower(name))
}
