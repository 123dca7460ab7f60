package schema

import (
	"net/url"
	"strconv"
	"strings"

	"triagebox/internal/policy"
)

// The functions in this file make a checked request one that can be paid for: its reply has a limit,
// reports its usage, and is not kept by the provider.

func accountMessages(c *checker, r *Request) *Refusal {
	r.readLimit(c.policy, "max_tokens")
	return nil
}

func accountResponses(c *checker, r *Request) *Refusal {
	r.readLimit(c.policy, "max_output_tokens")
	forbidStorage(c, r)
	return nil
}

// maxReplies is OpenAI's own limit on n.
const maxReplies = 128

func accountChat(c *checker, r *Request) *Refusal {
	r.readLimit(c.policy, "max_tokens", "max_completion_tokens")
	if chosen := c.policy.OutputLimitField; chosen != "" || !r.Body.Get(r.limitFields[0]).Present() {
		for _, field := range r.limitFields {
			r.Body.Get(field).Remove()
		}
		r.limitFields = []string{chatLimitField(c.policy)}
	}
	if isOpenAI(c.policy) { // this API keeps nothing unless it is asked to, and Gemini and Mistral refuse the field
		forbidStorage(c, r)
	}

	if n := r.Body.Get("n"); n.Present() {
		if r.Replies, _ = n.Int(); r.Replies < 1 || r.Replies > maxReplies {
			return malformed(n, "must be a whole number from 1 to "+strconv.Itoa(maxReplies))
		}
	}
	if options := r.Body.Get("stream_options"); r.Body.Get("stream").True() && !options.Get("include_usage").True() {
		r.HideUsage = true
		if options.Present() {
			options.Set("include_usage", "true")
		} else {
			r.Body.Set("stream_options", `{"include_usage":true}`)
		}
	}
	return nil
}

// chatLimitField prefers the older name, which a server obeys or refuses aloud, to the newer one, which
// many ignore. OpenAI's reasoning models take only the newer.
func chatLimitField(p *policy.Inference) string {
	if p.OutputLimitField != "" {
		return p.OutputLimitField
	}
	if isOpenAI(p) {
		return "max_completion_tokens"
	}
	return "max_tokens"
}

// isOpenAI reports whether OpenAI's own server answers, at home or on Azure.
func isOpenAI(p *policy.Inference) bool {
	u, err := url.Parse(p.URL)
	return err == nil && (strings.HasSuffix(u.Hostname(), ".openai.com") || strings.HasSuffix(u.Hostname(), ".azure.com"))
}

func forbidStorage(c *checker, r *Request) {
	if !r.Body.Get("store").Present() && !c.allowsField("store") {
		r.Body.Set("store", "false")
	}
}

// readLimit takes the lowest of the limits that the request and the policy set. The first field stands
// in when the request has none of them.
func (r *Request) readLimit(p *policy.Inference, names ...string) {
	r.MaxOutput = p.MaxOutputTokens
	for _, name := range names {
		if n, ok := r.Body.Get(name).Int(); ok {
			r.MaxOutput = min(r.MaxOutput, n)
			r.limitFields = append(r.limitFields, name)
		}
	}
	if r.limitFields == nil {
		r.limitFields = names[:1]
	}
}

// minThinking is the smallest thinking budget that the Messages API takes.
const minThinking = 1024

// LimitOutput writes the number of tokens that the budget granted for each reply into the body.
func (r *Request) LimitOutput(tokens int64) {
	lowered := false
	for _, name := range r.limitFields {
		if asked, _ := r.Body.Get(name).Int(); asked != tokens || r.Body.Get(name).Removed() {
			r.Body.Set(name, strconv.FormatInt(tokens, 10))
			lowered = true
		}
	}
	// The API wants the thinking budget below the limit, so it comes down too.
	thinking := r.Body.Get("thinking")
	if budget, _ := thinking.Get("budget_tokens").Int(); !lowered || budget < tokens {
		return
	}
	if tokens > minThinking {
		thinking.Set("budget_tokens", strconv.FormatInt(tokens-1, 10))
	} else {
		thinking.Replace(`{"type":"disabled"}`)
	}
}
