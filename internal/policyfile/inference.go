package policyfile

import (
	"slices"
	"strings"

	"triagebox/internal/inside"
	"triagebox/internal/policy"
)

func completeInference(i *policy.Inference, c *checker) {
	c.oneOf("inference.api", string(i.API), string(policy.Anthropic), string(policy.OpenAI))
	if base, query, _ := strings.Cut(strings.TrimSpace(i.URL), "?"); matches(`^api-version=[\w.-]+$`, query) {
		i.URL, i.Query = base, query
	}
	c.url("inference.url", &i.URL)
	c.file("inference.key_file", &i.KeyFile)
	c.connection("inference", &i.Connection)
	if len(i.Models) == 0 {
		c.fail("inference.models", `is empty, which allows no model: list them, as in models = ["NAME"], or remove [inference]`)
	}
	if i.API == policy.Anthropic {
		orDefault(&i.AuthHeader, "x-api-key")
	}
	orDefault(&i.AuthHeader, "Authorization")
	c.header("inference.auth_header", i.AuthHeader)
	calls, tokens := mostUse(c.policy.Agent)
	positive(c, "inference.token_budget", &i.TokenBudget, max(tokens, 2_000_000))
	positive(c, "inference.request_budget", &i.RequestBudget, max(2*calls, 500))
	positive(c, "inference.byte_budget", &i.ByteBudget, max(policy.Size(4*tokens), 256*policy.MiB))
	if name := c.policy.Agent.FallbackModel; name != "" && !slices.Contains(i.Models, name) {
		c.fail("agent.fallback_model", "is %q: add it to inference.models too", name)
	}
	if c.policy.Agent.OpenAIAPI == inside.Responses && i.API != policy.OpenAI {
		c.fail("agent.openai_api", `needs inference.api = "openai": remove it`)
	}
	positive(c, "inference.max_parallel", &i.MaxParallel, 4)
	positive(c, "inference.max_request_size", &i.MaxRequestSize, 8*policy.MiB)
	positive(c, "inference.max_output_tokens", &i.MaxOutputTokens, 32_000)
	if i.MaxRequestSize > policy.GiB {
		c.fail("inference.max_request_size", "is more than 1GiB, and a request is held in memory: lower it")
	}
	if i.OutputLimitField != "" {
		c.oneOf("inference.output_limit_field", i.OutputLimitField, "max_tokens", "max_completion_tokens")
	}
	checkAllowlists(i, c)
}

func checkAllowlists(i *policy.Inference, c *checker) {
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
		case policy.ReservedHeader(name) || strings.EqualFold(name, i.AuthHeader):
			c.fail("inference.allow_headers", "holds %q, which only the gate may set: remove it", name)
		}
	}
}

// mostUse is what the built-in agent takes if it fills its window in every turn. A call reserves a token
// for each byte, so the last needs about four windows more.
func mostUse(a policy.Agent) (calls, tokens int64) {
	const reserved, noOverflow = 4, 1 << 28
	calls = int64(min(a.MaxTurns, noOverflow)) + inside.SecondLookTurns
	return calls, (calls + reserved) * int64(min(a.ContextWindow, noOverflow))
}
