// Package proxy is the one service that a sandbox can reach. It checks the gate token, holds each model
// request to a closed schema and a budget, swaps in the real key, and records what passed and what didn't.
//
// It is a reverse proxy with a fixed upstream: it takes no CONNECT and no host from the client, and follows
// no redirect. Everything that belongs to one job is in a Grant, so that probes can use the same server
// with a grant of their own.
package proxy

import (
	"crypto/sha256"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"triagebox/internal/audit"
	"triagebox/internal/policy"
	"triagebox/internal/worker/flood"
)

// Bounds on what a sandbox can make the server hold. docs/proxy.md lists them.
const (
	maxConnections = 256
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
	bodyTimeout    = 20 * time.Second
	idleTimeout    = 2 * time.Minute
	queueTimeout   = 30 * time.Second
)

// Server answers on the gate's proxy port.
type Server struct {
	http      http.Server
	unmatched *flood.Counter

	mu sync.Mutex
	// leases is keyed by the hash of the token, so the time of a look-up says nothing about a token.
	leases map[[sha256.Size]byte]*Lease
}

// New returns a server that refuses everything until a grant is opened. Requests that match no grant are
// recorded in unmatched.
func New(unmatched audit.Sink) *Server {
	s := &Server{unmatched: newDenials(unmatched), leases: map[[sha256.Size]byte]*Lease{}}
	s.http = http.Server{
		Handler:                      http.HandlerFunc(s.handle),
		DisableGeneralOptionsHandler: true,
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            headerTimeout,
		ReadTimeout:                  bodyTimeout, // ends with the body, so a reply may take any time
		IdleTimeout:                  idleTimeout,
		ErrorLog:                     log.New(io.Discard, "", 0), // a sandbox could flood it
	}
	return s
}

// Serve answers connections until Close, and then returns nil.
func (s *Server) Serve(l net.Listener) error {
	if err := s.http.Serve(netutil.LimitListener(l, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close drops every connection and revokes every lease.
func (s *Server) Close() error {
	err := s.http.Close()
	s.mu.Lock()
	leases := slices.Collect(maps.Values(s.leases))
	s.mu.Unlock()
	for _, l := range leases {
		l.Revoke()
	}
	_ = s.unmatched.Flush()
	return err
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	tokens := presentedTokens(r.Header)
	lease := s.enter(tokens)
	if lease == nil {
		d := unauthorized("the gate token is not this job's, or has been revoked")
		if len(tokens) == 0 {
			d = unauthorized("the request has no gate token")
		}
		_ = s.unmatched.Add(d.record(r))
		d.answer(w, guessAPI(r))
		return
	}
	defer lease.handlers.Done()
	lease.handle(w, r)
}

// enter finds a token's lease, and counts the request among those that Revoke waits for.
func (s *Server) enter(tokens []string) *Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, token := range tokens {
		if l := s.leases[sha256.Sum256([]byte(token))]; l != nil {
			l.handlers.Add(1)
			return l
		}
	}
	return nil
}

// presentedTokens reads both headers, since some clients fill the second with a placeholder.
func presentedTokens(h http.Header) []string {
	var tokens []string
	if scheme, token, _ := strings.Cut(h.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		tokens = append(tokens, strings.TrimSpace(token))
	}
	if token := h.Get("X-Api-Key"); token != "" {
		tokens = append(tokens, token)
	}
	return tokens
}

// guessAPI picks the shape of an error for a request that has no route.
func guessAPI(r *http.Request) policy.API {
	if strings.HasPrefix(r.URL.Path, "/v1/messages") || r.Header.Get("Anthropic-Version") != "" {
		return policy.Anthropic
	}
	return policy.OpenAI
}
