package proxy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"

	"triagebox/internal/policy"
	"triagebox/internal/worker/proxy/jsontree"
)

// workspace is the memory that one request needs. It is reused, because clearing a new megabyte for each
// turn of a conversation costs as much as checking it.
type workspace struct {
	body bytes.Buffer
	tree jsontree.Tree
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// read takes in the only copy of a request's body.
func (s *workspace) read(w http.ResponseWriter, r *http.Request, limit policy.Size) ([]byte, *denial) {
	s.body.Reset()
	s.body.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	_, err := s.body.ReadFrom(http.MaxBytesReader(w, r.Body, int64(limit)))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge(limit)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, unreadable(http.StatusRequestTimeout, fmt.Sprintf("the body did not arrive within %v", bodyTimeout))
	case err != nil:
		return nil, unreadable(http.StatusBadRequest, "the body ended early")
	}
	return s.body.Bytes(), nil
}

func tooLarge(limit policy.Size) *denial {
	return unreadable(http.StatusRequestEntityTooLarge,
		fmt.Sprintf("the body is larger than %s. The runner's admin can raise inference.max_request_size in the policy", limit))
}

// payload is a checked body on its way upstream, as pieces of the workspace.
type payload struct {
	pieces [][]byte
	size   int64
	digest func() string

	// A transport may still be reading after its call has ended, so release shuts it out.
	mu       sync.Mutex
	released bool
}

func newPayload(body jsontree.Value) *payload {
	p := &payload{}
	body.Render(func(piece []byte) {
		p.pieces = append(p.pieces, piece)
		p.size += int64(len(piece))
	})
	p.digest = sync.OnceValue(func() string {
		hash := sha256.New()
		for _, piece := range p.pieces {
			hash.Write(piece)
		}
		return "sha256:" + hex.EncodeToString(hash.Sum(nil))
	})
	go p.digest() // it isn't needed until the model has answered
	return p
}

// release returns once nothing will read the workspace again.
func (p *payload) release() {
	p.digest()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.released = true
}

func (p *payload) open() (io.ReadCloser, error) {
	return io.NopCloser(&payloadReader{p, slices.Clone(p.pieces)}), nil
}

type payloadReader struct {
	payload *payload
	rest    net.Buffers
}

func (r *payloadReader) Read(into []byte) (int, error) {
	r.payload.mu.Lock()
	defer r.payload.mu.Unlock()
	if r.payload.released && len(r.rest) > 0 {
		return 0, http.ErrBodyReadAfterClose
	}
	return r.rest.Read(into)
}
