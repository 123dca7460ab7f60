// Package courier is the unprivileged process that faces outward. It runs one errand, with that errand's
// credential and no other, and exits. Root starts it through package errand.
//
// To add an errand, declare it in couriermsg, write its function, and give it a row in errands.go.
package courier

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"triagebox/internal/confine"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/wire"
)

// A session is an errand's link with root.
type session struct {
	// in and out carry opaque bytes.
	in   io.Reader
	out  io.Writer
	conn *wire.Conn
}

// log shows a line to the user. If root has gone, the errand's context ends.
func (s *session) log(line string) { _ = s.conn.Send(couriermsg.KindLog, []byte(line)) }

// An errand is a row of the table.
type errand struct {
	name string
	run  func(ctx context.Context, s *session, request []byte) error
}

func row[Request, Reply any](name couriermsg.Errand[Request, Reply], run func(context.Context, *session, Request) (Reply, error)) errand {
	return errand{string(name), func(ctx context.Context, s *session, payload []byte) error {
		var request Request
		if err := json.Unmarshal(payload, &request); err != nil {
			return err
		}
		reply, err := run(ctx, s, request)
		return wire.SendJSON(s.conn, couriermsg.KindOutcome, couriermsg.Outcome[Reply]{Reply: reply, Failure: NewFailure(err)})
	}}
}

// Main is the courier process. The errand is cancelled when root closes its end of the socket.
func Main(ctx context.Context, name string) error {
	socket, err := confine.Enter()
	if err != nil {
		return err
	}
	table := errands()
	i := slices.IndexFunc(table, func(e errand) bool { return e.name == name })
	if i < 0 {
		return fmt.Errorf("no errand is called %q", name)
	}
	s := &session{in: os.Stdin, out: os.Stdout, conn: wire.New(socket, couriermsg.MaxFrame)}
	_, request, err := s.conn.Receive()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _, _ = s.conn.Receive()
		cancel()
	}()
	return table[i].run(ctx, s, request)
}
