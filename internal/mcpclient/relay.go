package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"triagebox/internal/wire"
)

const maxRelayed = 64 << 20

// Reader lists a server's tools and calls them. Errors are of type *Error.
type Reader interface {
	Tools(ctx context.Context) ([]Tool, error)
	Call(ctx context.Context, tool string, arguments []byte) (*Result, error)
	Close()
}

// A question without a tool asks for the list of tools.
type question struct {
	Tool      string
	Arguments []byte
	Deadline  time.Time
}

type answer struct {
	Tools  []Tool
	Result *Result
	Error  *Error
}

// Relay is a Reader for a process that may not hold the credential. The one that does runs Serve.
type Relay struct {
	conn *wire.Conn
	turn chan struct{} // holds a value until the answer has come, even if nobody waits for it
}

// NewRelay sends nothing.
func NewRelay(socket io.ReadWriter) *Relay {
	return &Relay{conn: wire.New(socket, maxRelayed), turn: make(chan struct{}, 1)}
}

// Tools lists the server's tools.
func (r *Relay) Tools(ctx context.Context) ([]Tool, error) {
	a, err := r.ask(ctx, question{})
	return a.Tools, err
}

// Call runs a tool.
func (r *Relay) Call(ctx context.Context, tool string, arguments []byte) (*Result, error) {
	a, err := r.ask(ctx, question{Tool: tool, Arguments: arguments})
	return a.Result, err
}

// Close does nothing: the session is the other process's.
func (r *Relay) Close() {}

func (r *Relay) ask(ctx context.Context, q question) (answer, error) {
	answers := make(chan answer, 1)
	q.Deadline, _ = ctx.Deadline()
	select {
	case r.turn <- struct{}{}:
		go func() {
			defer func() { <-r.turn }()
			answers <- r.exchange(q)
		}()
	case <-ctx.Done():
	}
	select {
	case a := <-answers:
		if a.Error != nil {
			return answer{}, a.Error
		}
		return a, nil
	case <-ctx.Done():
		return answer{}, &Error{Kind: Unreachable, Message: context.Cause(ctx).Error()}
	}
}

func (r *Relay) exchange(q question) (a answer) {
	var payload []byte
	err := wire.SendJSON(r.conn, 0, q)
	if err == nil {
		_, payload, err = r.conn.Receive()
	}
	if err != nil || json.Unmarshal(payload, &a) != nil || q.Tool != "" && a.Result == nil && a.Error == nil {
		a.Error = &Error{Kind: Unreachable, Message: "the courier has stopped"}
	}
	return a
}

// Admit returns the arguments with which a relayed call may be made, or refuses it.
type Admit func(tool string, arguments []byte, catalogue []Tool) ([]byte, error)

// Serve answers a Relay until that leaves, or ctx ends.
func (c *Client) Serve(ctx context.Context, socket io.ReadWriteCloser, admit Admit) error {
	defer c.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	for conn := wire.New(socket, maxRelayed); ; {
		var q question
		_, payload, err := conn.Receive()
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		}
		if err := errors.Join(err, json.Unmarshal(payload, &q)); err != nil {
			return err
		}
		a, err := c.answer(ctx, q, admit)
		if err != nil && !errors.As(err, &a.Error) {
			a.Error = &Error{Message: err.Error()}
		}
		if err := wire.SendJSON(conn, 0, a); err != nil {
			return err
		}
	}
}

func (c *Client) answer(ctx context.Context, q question, admit Admit) (a answer, err error) {
	if !q.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, q.Deadline, errors.New("the server did not answer in time"))
		defer cancel()
	}
	catalogue, err := c.Tools(ctx)
	if err != nil || q.Tool == "" {
		return answer{Tools: catalogue}, err
	}
	if q.Arguments, err = admit(q.Tool, q.Arguments, catalogue); err == nil {
		a.Result, err = c.Call(ctx, q.Tool, q.Arguments)
	}
	return a, err
}
