// Package schema decides which requests may reach a model. It does no I/O.
//
// The tables in routes.go, headers.go, messages.go, chat.go and responses.go are closed: a path, header,
// field or type that they don't list is refused, unless the policy allows it by name. They list only what
// a provider answers from the request alone, without reaching out and without keeping anything.
package schema

import (
	"fmt"
	"slices"
	"strconv"

	"triagebox/internal/policy"
	"triagebox/internal/worker/proxy/jsontree"
)

// Refusal says why a request may not pass.
type Refusal struct {
	// Where is the place in the request, such as "messages[2].content[0].source".
	Where   string
	Problem string
	// Key and Entry are what the policy's [inference] table would need to allow it, if anything can.
	Key, Entry string
}

// maxName bounds text of the sandbox's choosing in a refusal.
const maxName = 200

func (r *Refusal) Error() string {
	text := fmt.Sprintf("%.*s %s", maxName, r.Where, r.Problem)
	if r.Key != "" && len(r.Entry) <= maxName {
		text += fmt.Sprintf(". To allow it, the runner's admin adds this to [inference] in the policy: %s = [%q]", r.Key, r.Entry)
	}
	return text
}

// Request is a body that has passed.
type Request struct {
	Route *Route
	// Body renders as what may go upstream, once LimitOutput has been called.
	Body jsontree.Value
	// Dropped names what was left out.
	Dropped []string
	// MaxInput is a token for each byte, which no text exceeds. Ordinary text uses about a quarter of that.
	MaxInput int64
	// MaxOutput is the most tokens that a reply may have, by the request and the policy. It is zero on a
	// route that generates none.
	MaxOutput int64
	// Replies is 1, unless the policy allows the field n.
	Replies int64
	// HideUsage says that the stream will report usage which the client did not ask for.
	HideUsage bool

	limitFields []string
}

// Check holds a body to the route's schema. The result points into tree and body.
func (r *Route) Check(tree *jsontree.Tree, body []byte, p *policy.Inference) (*Request, *Refusal) {
	root, err := tree.Parse(body)
	if err != nil {
		return nil, &Refusal{Where: "the body", Problem: "can't be checked: " + err.Error()}
	}
	c := &checker{policy: p}
	if refusal := r.body()(c, root); refusal != nil {
		return nil, refusal
	}
	request := &Request{Route: r, Body: root, Dropped: c.dropped, MaxInput: int64(len(body) - c.unbilled), Replies: 1}
	if r.account != nil {
		if refusal := r.account(c, request); refusal != nil {
			return nil, refusal
		}
	}
	return request, nil
}

// checker holds the policy and the findings while the rules walk one body.
type checker struct {
	policy  *policy.Inference
	dropped []string
	// unbilled counts the bytes that cost no tokens.
	unbilled int
}

func (c *checker) drop(v jsontree.Value, name string) {
	v.Remove()
	if !slices.Contains(c.dropped, name) {
		c.dropped = append(c.dropped, name)
	}
}

func (c *checker) allowsField(field string) bool { return slices.Contains(c.policy.AllowFields, field) }

// refuseField refuses a field, or its value, unless the policy lets the field pass unchecked.
func (c *checker) refuseField(v jsontree.Value, problem string) *Refusal {
	if c.allowsField(v.Field()) {
		return nil
	}
	return &Refusal{Where: v.Path(), Problem: problem, Key: "allow_fields", Entry: v.Field()}
}

// refuseType refuses an object of an unlisted type, unless the policy lets that type pass unchecked.
func (c *checker) refuseType(v, tag jsontree.Value) *Refusal {
	name := tag.Text()
	if c.allowsType(v, name) {
		return nil
	}
	return &Refusal{Where: tag.Path(), Problem: "is " + quote(name) + ", which is not allowed", Key: "allow_types", Entry: v.Field() + "=" + name}
}

func (c *checker) allowsType(v jsontree.Value, name string) bool {
	return slices.Contains(c.policy.AllowTypes, v.Field()+"="+name) || slices.Contains(c.policy.AllowTypes, name)
}

// malformed refuses what no policy can allow.
func malformed(v jsontree.Value, problem string) *Refusal {
	if v.Path() == "" {
		return &Refusal{Where: "the body", Problem: problem}
	}
	return &Refusal{Where: v.Path(), Problem: problem}
}

func missing(object jsontree.Value, field string) *Refusal {
	return malformed(object, "lacks the field "+strconv.Quote(field))
}

func quote(s string) string { return fmt.Sprintf("%.*q", maxName, s) }
