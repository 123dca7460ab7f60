// Package errand is root's handle on a courier: the confined process that talks to the outside and parses
// what comes back. Root reads the credentials, passes their bytes in the request, and gets a typed reply.
package errand

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/confine"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/sockets"
	"triagebox/internal/text"
	"triagebox/internal/wire"
)

const (
	maxLogLines, maxText = 100_000, 4000
	// grace is how long a courier whose errand was cancelled has to say what it was waiting for.
	grace = time.Second
)

// Options says what a courier may use, and where its output goes. All are optional.
type Options struct {
	confine.Rights
	// Job is the name of the job that it serves.
	Job string
	// In and Out are streams of opaque bytes. The courier gets an *os.File itself, and anything else through
	// a pipe: then an error of either fails the errand, and Out is where to bound the bytes.
	In  io.Reader
	Out io.Writer
	// Files are inherited, for confine.File to return.
	Files []*os.File
	// Log gets each line that the courier has for the user, made printable.
	Log func(string)
}

// Courier is a process that waits for its request.
type Courier[Request, Reply any] struct {
	*courier
	log func(string)
}

type courier struct {
	name    string
	process *confine.Process
	conn    *wire.Conn
	streams streams
}

// Run starts a courier, and runs its errand.
func Run[Request, Reply any](ctx context.Context, e couriermsg.Errand[Request, Reply], o Options, request Request) (reply Reply, err error) {
	if ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	c, err := Start(e, o)
	if err != nil {
		return reply, err
	}
	return c.Run(ctx, request)
}

// Start lets a courier start and confine itself while the caller does other work. Run or Close must follow.
func Start[Request, Reply any](e couriermsg.Errand[Request, Reply], o Options) (*Courier[Request, Reply], error) {
	c, err := takeOrStart(string(e), o)
	return &Courier[Request, Reply]{c, o.Log}, err
}

func start(name string, o Options) (*courier, error) {
	c := &courier{name: name}
	command := confine.Command{Args: []string{couriermsg.Command, c.name}, Job: o.Job, Rights: o.Rights, Files: o.Files}
	closeTheirs, err := c.streams.open(o, &command)
	defer closeTheirs()
	if err == nil {
		c.process, err = confine.Start(command)
	}
	if err != nil {
		c.streams.close()
		return nil, err
	}
	c.conn = wire.New(c.process.Socket, couriermsg.MaxFrame)
	return c, nil
}

// Process is for the courier's rights.
func (c *courier) Process() *confine.Process { return c.process }

// Close ends a courier that is no longer needed. It is safe to repeat, and on nil.
func (c *courier) Close() {
	if c != nil {
		_ = c.process.Stop() // gc removes a cgroup that stays
		c.streams.close()
	}
}

// Run sends the request, once. When it returns, the courier and all that it started are gone, so what
// they wrote can't change. A reply is a claim of a process that read hostile input: check any path in it.
func (c *Courier[Request, Reply]) Run(ctx context.Context, request Request) (Reply, error) {
	defer c.Close()
	if ctx.Err() != nil {
		return *new(Reply), context.Cause(ctx)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	drained := c.streams.copy(fail)
	defer context.AfterFunc(ctx, func() {
		_ = sockets.Control(c.process.Socket, func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
		_ = c.process.Socket.SetDeadline(time.Now().Add(grace))
	})()

	outcome, err := c.exchange(request)
	if err != nil {
		err = c.process.Explain(fmt.Errorf("the courier for %q stopped without an answer (%w)", c.name, err))
	}
	err = cmp.Or(err, c.process.Stop())
	streamErr := <-drained
	if f := outcome.Failure; f != nil {
		f.Message = text.Clip(text.Strip(f.Message), maxText)
		err = f
	}
	if err != nil && ctx.Err() != nil {
		err = stopped(ctx, outcome.Failure)
	}
	return outcome.Reply, cmp.Or(streamErr, err)
}

func (c *Courier[Request, Reply]) exchange(request Request) (outcome couriermsg.Outcome[Reply], err error) {
	if err := wire.SendJSON(c.conn, couriermsg.KindRequest, request); err != nil {
		return outcome, err
	}
	for lines := 0; ; lines++ {
		kind, payload, err := c.conn.Receive()
		switch {
		case err != nil:
			return outcome, err
		case kind == couriermsg.KindOutcome:
			err = json.Unmarshal(payload, &outcome)
			return outcome, err
		case kind != couriermsg.KindLog:
			return outcome, fmt.Errorf("a message of unknown kind %d", kind)
		case c.log != nil && lines < maxLogLines:
			c.log(text.Line(string(payload[:min(len(payload), 2*maxText)]), maxText))
		}
	}
}

// stopped gives the reason why ctx ended, with what the courier was doing then.
func stopped(ctx context.Context, f *couriermsg.Failure) error {
	cause := context.Cause(ctx)
	if f == nil {
		return cause
	}
	before, after, found := strings.Cut(f.Message, context.Canceled.Error())
	if !found {
		return errors.Join(cause, f)
	}
	return fmt.Errorf("%s%w%s", before, cause, after)
}

// NameCause puts the reason why ctx ended in a courier's text, which knows only that it was cancelled.
func NameCause(ctx context.Context, s string) string {
	if ctx.Err() == nil {
		return s
	}
	return strings.ReplaceAll(s, context.Canceled.Error(), context.Cause(ctx).Error())
}
