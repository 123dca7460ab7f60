package microvm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
	"time"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/wire"
)

// guestPatience is how long a guest has to report a step that it was told to kill.
const guestPatience = 10 * time.Second

// exchange is the conversation with a guest about one step. The guest may have been taken over: all that
// it can do here is to choose the step's output and exit status, which a step can anyway.
type exchange struct {
	conn *wire.Conn
	step Step
	// taken says that the guest is ready for more input.
	taken     chan struct{}
	outputErr error

	// Once over is set, nothing more is sent, since it would reach the next step.
	mu    sync.Mutex
	over  bool
	ended chan struct{}
}

func newExchange(conn *wire.Conn, step Step) *exchange {
	return &exchange{conn: conn, step: step, taken: make(chan struct{}, 1), ended: make(chan struct{})}
}

// run returns an error only if the guest is no longer usable. hangUp must break the connection.
func (x *exchange) run(ctx context.Context, hangUp func()) (guestmsg.Exit, error) {
	defer x.finish(hangUp)
	started := make(chan struct{})
	go x.stopOnCancel(ctx, started, hangUp)
	err := guestmsg.SendJSON(x.conn, guestmsg.KindStep, guestmsg.Step{
		Args: asBytes(x.step.Args), Env: asBytes(x.step.Env), Dir: []byte(x.step.Dir),
		OneOutput: SameWriter(x.step.Stdout, x.step.Stderr), Offline: x.step.Offline,
	})
	close(started)
	if err != nil {
		return guestmsg.Exit{}, fmt.Errorf("%w: %w", ErrKilled, err)
	}
	go x.feed() // never waited for, since Stdin may block for ever
	for {
		kind, payload, err := x.conn.Receive()
		if err != nil {
			return guestmsg.Exit{}, fmt.Errorf("%w: its guest stopped answering (%w)", ErrKilled, err)
		}
		switch kind {
		case guestmsg.KindStdout:
			x.pass(&x.step.Stdout, payload, guestmsg.KindCloseStdout)
		case guestmsg.KindStderr:
			x.pass(&x.step.Stderr, payload, guestmsg.KindCloseStderr)
		case guestmsg.KindTaken:
			select {
			case x.taken <- struct{}{}:
			default:
			}
		case guestmsg.KindExit:
			return guestmsg.DecodeExit(payload)
		default:
			return guestmsg.Exit{}, fmt.Errorf("the guest sent a frame of unknown kind %d", kind)
		}
	}
}

// finish waits for a frame that is half sent, but not for a guest that has stopped reading.
func (x *exchange) finish(hangUp func()) {
	defer time.AfterFunc(guestPatience, hangUp).Stop()
	x.mu.Lock()
	defer x.mu.Unlock()
	x.over = true
	close(x.ended)
}

func (x *exchange) send(kind wire.Kind, payload []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.over {
		_ = x.conn.Send(kind, payload) // run sees a broken connection
	}
}

// pass writes output. A writer that fails closes the step's pipe, as the reader in a shell pipeline would.
func (x *exchange) pass(out *io.Writer, data []byte, closePipe wire.Kind) {
	if _, err := (*out).Write(data); err != nil {
		*out, x.outputErr = io.Discard, errors.Join(x.outputErr, fmt.Errorf("pass on the step's output: %w", err))
		go x.send(closePipe, nil)
	}
}

func (x *exchange) feed() {
	buffer := make([]byte, 256<<10)
	for in := x.step.Stdin; in != nil; {
		n, err := in.Read(buffer)
		if n > 0 {
			x.send(guestmsg.KindStdin, buffer[:n])
			select {
			case <-x.taken:
			case <-x.ended:
				return
			}
		}
		if err != nil {
			break
		}
	}
	x.send(guestmsg.KindStdin, nil)
}

func (x *exchange) stopOnCancel(ctx context.Context, started <-chan struct{}, hangUp func()) {
	select {
	case <-x.ended:
		return
	case <-ctx.Done():
	}
	defer time.AfterFunc(GracePeriod+guestPatience, hangUp).Stop()
	<-started
	x.send(guestmsg.KindTerminate, nil)
	defer time.AfterFunc(GracePeriod, func() { x.send(guestmsg.KindKill, nil) }).Stop()
	<-x.ended
}

func asBytes(list []string) [][]byte {
	converted := make([][]byte, len(list))
	for i, s := range list {
		converted[i] = []byte(s)
	}
	return converted
}

// SameWriter says whether two outputs should share a pipe, which keeps their order.
func SameWriter(a, b io.Writer) bool { return reflect.ValueOf(a).Comparable() && a == b }
