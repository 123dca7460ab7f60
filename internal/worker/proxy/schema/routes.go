package schema

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"triagebox/internal/policy"
)

// Format is the wire format of a route.
type Format int

// The formats.
const (
	Messages Format = iota
	CountTokens
	Chat
	Responses
)

// Route is one path that leads to the model. The method is always POST.
type Route struct {
	Format Format
	API    policy.API
	// Path is what the sandbox asks for. Upstream is what is added to the policy's url.
	Path, Upstream string
	// History names the fields that each request sends again.
	History []string

	queries []string
	body    func() rule
	account func(*checker, *Request) *Refusal
}

var routes = []*Route{
	{
		Format: Messages, API: policy.Anthropic, Path: "/v1/messages", Upstream: "/v1/messages",
		queries: []string{"", "beta=true"}, History: []string{"tools", "system", "messages"},
		body: sync.OnceValue(messagesBody), account: accountMessages,
	},
	{
		Format: CountTokens, API: policy.Anthropic, Path: "/v1/messages/count_tokens", Upstream: "/v1/messages/count_tokens",
		queries: []string{"", "beta=true"}, History: []string{"tools", "system", "messages"},
		body: sync.OnceValue(messagesBody),
	},
	{
		Format: Chat, API: policy.OpenAI, Path: "/v1/chat/completions", Upstream: "/chat/completions",
		queries: []string{""}, History: []string{"tools", "messages"},
		body: sync.OnceValue(chatBody), account: accountChat,
	},
	{
		Format: Responses, API: policy.OpenAI, Path: "/v1/responses", Upstream: "/responses",
		queries: []string{""}, History: []string{"tools", "instructions", "input"},
		body: sync.OnceValue(responsesBody), account: accountResponses,
	},
}

// Find returns the route for a method and a path, exactly as the client wrote them, or nil.
func Find(api policy.API, method, path string) *Route {
	for _, r := range routes {
		if r.API == api && r.Path == path && method == http.MethodPost {
			return r
		}
	}
	return nil
}

// Describe lists an API's routes.
func Describe(api policy.API) string {
	var list []string
	for _, r := range routes {
		if r.API == api {
			list = append(list, http.MethodPost+" "+r.Path)
		}
	}
	return strings.Join(list, " and ")
}

// CheckQuery holds the text after the question mark to the route's list.
func (r *Route) CheckQuery(query string) *Refusal {
	if slices.Contains(r.queries, query) {
		return nil
	}
	return &Refusal{Where: "the query " + quote(query), Problem: "is not allowed"}
}
