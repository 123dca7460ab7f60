package wire

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
)

// The frames of a call. Each starts with the call's number.
const (
	kindCall Kind = iota + 1
	kindCancel
	kindOutput
	kindReply
	kindError
	// FirstNotice is the first of the kinds that a protocol may use for frames that need no answer.
	FirstNotice
)

// maxServed bounds the calls that the other side can keep us busy with.
const maxServed = 32

// Method names a call, and fixes the types of its request and its reply.
type Method[In, Out any] string

// Refusal is a handler's error, as its caller gets it.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Peer makes and answers calls over one connection, in both directions at once.
type Peer struct {
	*Conn
	handlers map[string]handler
	// stopped ends with Serve, and has its error as the cause.
	stopped context.Context
	stop    context.CancelCauseFunc

	mu      sync.Mutex
	last    uint32
	waiting map[uint32]*pending
	serving map[uint32]context.CancelFunc
}

type handler func(ctx context.Context, request []byte, output io.Writer) ([]byte, error)

type pending struct {
	output io.Writer
	done   chan struct{}
	reply  []byte
	err    error
}

// NewPeer answers nothing until Serve.
func NewPeer(conn *Conn) *Peer {
	p := &Peer{Conn: conn, handlers: map[string]handler{}, waiting: map[uint32]*pending{}, serving: map[uint32]context.CancelFunc{}}
	p.stopped, p.stop = context.WithCancelCause(context.Background())
	return p
}

// Handle answers the method with f, which may stream output to the caller first. It must come before Serve.
func (m Method[In, Out]) Handle(p *Peer, f func(ctx context.Context, request In, output io.Writer) (Out, error)) {
	p.handlers[string(m)] = func(ctx context.Context, data []byte, output io.Writer) ([]byte, error) {
		var request In
		if err := json.Unmarshal(data, &request); err != nil {
			return nil, err
		}
		reply, err := f(ctx, request, output)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}
}

// Call waits for the reply, and writes what is streamed before it to output, which may be nil. When ctx
// ends, so does the handler's, and Call still waits: only the end of Serve frees it from a silent peer.
func (m Method[In, Out]) Call(ctx context.Context, p *Peer, request In, output io.Writer) (reply Out, err error) {
	data, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	call := &pending{output: output, done: make(chan struct{})}
	p.mu.Lock()
	p.last++
	id := p.last
	p.waiting[id] = call
	p.mu.Unlock()
	p.send(kindCall, id, append([]byte(m+"\n"), data...))
	defer context.AfterFunc(ctx, func() { p.send(kindCancel, id, nil) })()
	select {
	case <-call.done:
	case <-p.stopped.Done():
		return reply, context.Cause(p.stopped)
	}
	if call.err != nil {
		return reply, call.err
	}
	return reply, json.Unmarshal(call.reply, &reply)
}

// send stops the peer if it fails, since half a frame spoils all that follow.
func (p *Peer) send(kind Kind, id uint32, body []byte) {
	if err := p.Send(kind, append(binary.BigEndian.AppendUint32(nil, id), body...)); err != nil {
		p.stop(err)
	}
}

// Serve reads until the connection or notice fails. Notices are handled in order with the replies.
func (p *Peer) Serve(notice func(Kind, []byte) error) error {
	for p.stopped.Err() == nil {
		kind, payload, err := p.Receive()
		switch {
		case err != nil:
		case kind >= FirstNotice:
			err = notice(kind, payload)
		case len(payload) < 4:
			err = errors.New("a message names no call")
		case kind == kindCall || kind == kindCancel:
			err = p.asked(kind, binary.BigEndian.Uint32(payload), payload[4:])
		default:
			err = p.answered(kind, binary.BigEndian.Uint32(payload), payload[4:])
		}
		if err != nil {
			p.stop(err)
		}
	}
	return context.Cause(p.stopped)
}

func (p *Peer) asked(kind Kind, id uint32, body []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	cancel, running := p.serving[id]
	if kind == kindCancel {
		if running {
			cancel()
		}
		return nil
	}
	name, _, _ := strings.Cut(string(body[:min(len(body), 64)]), "\n")
	handle := p.handlers[name]
	if handle == nil || len(name) == len(body) || running || len(p.serving) == maxServed {
		return fmt.Errorf("a call of %q is unknown, or one too many", name)
	}
	ctx, cancel := context.WithCancel(p.stopped)
	p.serving[id] = cancel
	go func() {
		defer cancel()
		reply, err := handle(ctx, body[len(name)+1:], streamed{p, id})
		p.mu.Lock()
		delete(p.serving, id)
		p.mu.Unlock()
		if err != nil {
			p.send(kindError, id, []byte(err.Error()))
		} else {
			p.send(kindReply, id, reply)
		}
	}()
	return nil
}

func (p *Peer) answered(kind Kind, id uint32, body []byte) error {
	p.mu.Lock()
	call := p.waiting[id]
	if kind != kindOutput {
		delete(p.waiting, id)
	}
	p.mu.Unlock()
	switch {
	case call == nil || kind == kindOutput && call.output == nil:
		return errors.New("an answer came to a call that was not made")
	case kind == kindOutput:
		_, err := call.output.Write(body)
		return err
	case kind == kindReply:
		call.reply = body
	default:
		call.err = Refusal(body[:min(len(body), 2000)])
	}
	close(call.done)
	return nil
}

type streamed struct {
	peer *Peer
	id   uint32
}

func (s streamed) Write(p []byte) (int, error) {
	s.peer.send(kindOutput, s.id, p)
	return len(p), context.Cause(s.peer.stopped)
}
