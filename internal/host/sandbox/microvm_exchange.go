package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/vminit"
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
func (x *exchange) run(ctx context.Context, hangUp func()) (vminit.Exit, error) {
	defer x.finish(hangUp)
	started := make(chan struct{})
	go x.stopOnCancel(ctx, started, hangUp)
	err := vminit.SendJSON(x.conn, vminit.KindStep, vminit.Step{
		Args: asBytes(x.step.Args), Env: asBytes(x.step.Env), Dir: []byte(x.step.Dir),
		OneOutput: sameWriter(x.step.Stdout, x.step.Stderr), Offline: x.step.Offline,
	})
	close(started)
	if err != nil {
		return vminit.Exit{}, fmt.Errorf("%w: %w", errKilled, err)
	}
	go x.feed() // never waited for, since Stdin may block for ever
	for {
		kind, payload, err := x.conn.Receive()
		if err != nil {
			return vminit.Exit{}, fmt.Errorf("%w: its guest stopped answering (%w)", errKilled, err)
		}
		switch kind {
		case vminit.KindStdout:
			x.pass(&x.step.Stdout, payload, vminit.KindCloseStdout)
		case vminit.KindStderr:
			x.pass(&x.step.Stderr, payload, vminit.KindCloseStderr)
		case vminit.KindTaken:
			select {
			case x.taken <- struct{}{}:
			default:
			}
		case vminit.KindExit:
			return vminit.DecodeExit(payload)
		default:
			return vminit.Exit{}, fmt.Errorf("the guest sent a frame of unknown kind %d", kind)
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
			x.send(vminit.KindStdin, buffer[:n])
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
	x.send(vminit.KindStdin, nil)
}

func (x *exchange) stopOnCancel(ctx context.Context, started <-chan struct{}, hangUp func()) {
	select {
	case <-x.ended:
		return
	case <-ctx.Done():
	}
	defer time.AfterFunc(gracePeriod+guestPatience, hangUp).Stop()
	<-started
	x.send(vminit.KindTerminate, nil)
	defer time.AfterFunc(gracePeriod, func() { x.send(vminit.KindKill, nil) }).Stop()
	<-x.ended
}

func asBytes(list []string) [][]byte {
	converted := make([][]byte, len(list))
	for i, s := range list {
		converted[i] = []byte(s)
	}
	return converted
}

// guestLimits names the limits that the guest's kernel enforced. Storage that an earlier step filled is
// named again only if this one failed.
func guestLimits(exit vminit.Exit) []string {
	full := func(r vminit.Room) []string {
		return exhausted(unix.Statfs_t{Blocks: r.Blocks, Bavail: r.FreeBlocks, Ffree: r.FreeInodes})
	}
	keys := slices.DeleteFunc(full(exit.Least), func(key string) bool { return exit.Code == 0 && slices.Contains(full(exit.Before), key) })
	if exit.OOMKill {
		keys = append(keys, limitMemory)
	}
	if exit.RefusedFork {
		keys = append(keys, limitPIDs)
	}
	return keys
}
