// Package registry is the one service that a fetch can reach: GET and HEAD below the policy's registries,
// with their credentials added.
//
// Each fetch has a gate and a worker of its own, which no report ever reaches. So it needs no token, and a
// worker that an agent takes over can neither read a registry nor change what later jobs get from one.
package registry

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"triagebox/internal/audit"
	"triagebox/internal/httpclient"
	"triagebox/internal/secret"
	"triagebox/internal/worker/flood"
	"triagebox/internal/worker/workermsg"
)

const (
	// maxRequests keeps one fetch's records well within the audit log.
	maxRequests  = 30_000
	maxRedirects = 5
)

// Proxy serves the registries.
type Proxy struct {
	registries  []*registry
	record      audit.Sink
	denials     *flood.Counter
	requests    atomic.Int64
	credentials secret.Set
}

type registry struct {
	workermsg.Registry
	base      *url.URL
	transport http.RoundTripper
	spent     atomic.Int64
}

// New returns a proxy that records each request.
func New(registries []workermsg.Registry, record audit.Sink) (*Proxy, error) {
	p := &Proxy{record: record, denials: &flood.Counter{Sink: record, Repeats: 20, Group: func(audit.Record) string { return "http other requests" }}}
	var tokens []string
	for _, table := range registries {
		base, err := url.Parse(table.URL)
		if err != nil {
			return nil, err
		}
		transport, err := httpclient.Transport(table.Settings)
		if err != nil {
			return nil, err
		}
		r := &registry{Registry: table, base: base, transport: transport}
		p.registries, tokens = append(p.registries, r), append(tokens, r.Token)
	}
	p.credentials = secret.NewSet(secret.Wordlike, tokens...)
	return p, nil
}

// refusal is an answer of the gate's own.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

func forbidden(format string, args ...any) error {
	return refusal{http.StatusForbidden, fmt.Sprintf(format, args...)}
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	record := audit.Record{Boundary: audit.Network, Decision: audit.Allow, Target: r.Method + " " + r.RequestURI}
	out := &reply{ResponseWriter: w}
	err := p.serve(out, r, &record)
	record.Size = out.size
	if err == nil {
		_ = p.record(record) // the supervisor has gone, and the fetch goes with it
		return
	}
	refused, ok := errors.AsType[refusal](err)
	if !ok {
		refused = refusal{http.StatusBadGateway, "the registry failed: " + err.Error()}
	}
	if p.leaks(refused.reason) {
		refused.reason = errLeak.Error()
	}
	record.Reason = refused.reason
	_ = p.denials.Add(record)
	if out.begun {
		panic(http.ErrAbortHandler) // so that the client can't take a part for the whole
	}
	clear(w.Header())
	http.Error(w, "triagebox: "+refused.reason, refused.status)
}

// Flush writes the counts of repeated refusals.
func (p *Proxy) Flush() error { return p.denials.Flush() }

func (p *Proxy) serve(w *reply, r *http.Request, record *audit.Record) error {
	from, target, err := p.route(r.Method, r.RequestURI)
	if err != nil {
		return err
	}
	if p.requests.Add(1) > maxRequests {
		return forbidden("this fetch has made its %d requests", maxRequests)
	}
	for range maxRedirects + 1 {
		response, err := from.ask(r, target)
		if err != nil {
			return err
		}
		next, err := response.Location()
		if response.StatusCode/100 != 3 || err != nil {
			defer response.Body.Close() // the loop ends here
			record.Status, record.Reason = response.StatusCode, "the registry "+from.Name
			return p.relay(w, from, response)
		}
		_ = response.Body.Close()
		if from, target = p.owner(next), next; from == nil {
			return forbidden("it redirects to %s://%s, outside the policy's registries: add that place as one of the kind \"http\"", next.Scheme, next.Host)
		}
	}
	return forbidden("it redirects more than %d times", maxRedirects)
}

// route decides what a request may ask of which registry.
func (p *Proxy) route(method, requestURI string) (*registry, *url.URL, error) {
	if method != http.MethodGet && method != http.MethodHead {
		return nil, nil, forbidden("a registry can only be read, with GET and HEAD")
	}
	for _, r := range p.registries {
		rest, ok := strings.CutPrefix(requestURI, workermsg.RegistryPath+r.Name)
		if !ok || rest != "" && rest[0] != '/' && rest[0] != '?' {
			continue
		}
		target, err := url.Parse(r.URL + rest)
		if err != nil || !r.holds(target) {
			return nil, nil, forbidden("the path is not plainly below the registry %s", r.Name)
		}
		return r, target, nil
	}
	return nil, nil, forbidden("fetch reaches only the policy's [[registries]], at the addresses in its TRIAGE_REGISTRY_ variables")
}

// owner returns the registry that holds a URL most closely, or nil.
func (p *Proxy) owner(u *url.URL) (found *registry) {
	for _, r := range p.registries {
		if r.holds(u) && (found == nil || len(r.URL) > len(found.URL)) {
			found = r
		}
	}
	return found
}

// holds says whether a URL is below the registry's, however its server decodes and cleans paths.
func (r *registry) holds(u *url.URL) bool {
	rest, below := strings.CutPrefix(u.EscapedPath()+"/", r.base.EscapedPath()+"/")
	rest, err := url.PathUnescape(rest)
	if !below || err != nil || u.Scheme != r.base.Scheme || !strings.EqualFold(u.Host, r.base.Host) || u.User != nil {
		return false
	}
	if strings.ContainsFunc(rest, func(c rune) bool { return c < ' ' || c > '~' || c == '%' || c == '\\' || c == ';' }) {
		return false
	}
	for name := range strings.SplitSeq(rest, "/") {
		if name != "" && strings.Trim(name, ". ") == "" {
			return false
		}
	}
	return true
}

// ask sends on nothing of the client's but what it accepts.
func (r *registry) ask(client *http.Request, target *url.URL) (*http.Response, error) {
	if r.spent.Load() > int64(r.ByteBudget) {
		return nil, r.overBudget()
	}
	request, err := http.NewRequestWithContext(client.Context(), client.Method, target.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Accept": client.Header["Accept"], "Accept-Encoding": {"identity"}, "User-Agent": {"triagebox"}}
	if r.Username != "" {
		request.SetBasicAuth(r.Username, r.Token)
	} else {
		httpclient.Authorise(request.Header, r.AuthHeader, r.Token)
	}
	return r.transport.RoundTrip(request)
}

func (r *registry) overBudget() error {
	return forbidden("this fetch has read its %s from the registry %s: raise its byte_budget in the policy", r.ByteBudget, r.Name)
}
