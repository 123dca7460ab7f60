package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/confine"
	"triagebox/internal/policy"
	"triagebox/internal/sockets"
	"triagebox/internal/text"
	"triagebox/internal/wire"
	"triagebox/internal/worker/workermsg"
)

// workerTimeout is how long the worker may take over what is quick: reading a message, or answering one
// that needs no sandbox.
const workerTimeout = 30 * time.Second

// worker is the supervisor's handle on the worker process.
type worker struct {
	process *confine.Process
	// relay is where the worker asks for reads from an MCP tracker.
	relay   *os.File
	peer    *wire.Peer
	service atomic.Pointer[service]
	closing atomic.Bool
	abort   context.CancelCauseFunc
	// done closes when nothing more will be read, after err is set.
	done chan struct{}
	err  error
}

// startWorker returns a worker that serves nothing until attach. If it dies or breaks the protocol, or a
// record can't be written, the job is aborted.
func (j *job) startWorker() (*worker, error) {
	relay, theirs, err := confine.SocketPair()
	if err != nil {
		return nil, fmt.Errorf("can't make the worker's socket: %w", err)
	}
	defer theirs.Close()
	source := j.dir.Path(sourceDir)
	process, err := confine.Start(confine.Command{
		Args: []string{workermsg.Command, source}, Job: j.dir.Name(), Files: []*os.File{workermsg.FileRelay: theirs},
		Rights: confine.Rights{UID: j.dir.workerUID(), Network: true, Read: []string{source, j.dir.Path(treesDir)}, Memory: 4096 * policy.MiB, CPUs: 4},
	})
	if err != nil {
		relay.Close()
		return nil, err
	}
	w := &worker{process: process, relay: relay, abort: j.abort, done: make(chan struct{})}
	w.peer = wire.NewPeer(wire.New(timedWrites{process.Socket}, workermsg.MaxFrame))
	w.offerService()
	go func() {
		defer close(w.done)
		var recordErr error
		err := w.peer.Serve(func(kind wire.Kind, payload []byte) error {
			recordErr = j.records.notice(kind, payload)
			return recordErr
		})
		w.err = cmp.Or(recordErr, fmt.Errorf("the worker that guards the gate stopped (%w); run the job again", err))
		if w.closing.Load() {
			go func() { _ = process.Stop() }() // freeing its memory takes milliseconds that the job need not wait for
			return
		}
		w.err = process.Explain(w.err)
		j.abort(w.err)
	}()
	return w, nil
}

// timedWrites keeps a worker that has stopped reading from holding the supervisor.
type timedWrites struct{ *os.File }

func (t timedWrites) Write(p []byte) (int, error) {
	_ = t.SetWriteDeadline(time.Now().Add(workerTimeout))
	return t.File.Write(p)
}

func (w *worker) kill() { w.process.Kill() }

// attach hands over the gate's sockets. It must come before any request.
func (w *worker) attach(s sockets.Set) error {
	rights := unix.UnixRights(int(s.Proxy.Fd()), int(s.DNSUDP.Fd()), int(s.DNSTCP.Fd()), int(s.NFLOG.Fd()))
	if err := sockets.Control(w.process.Socket, func(fd int) error { return unix.Sendmsg(fd, []byte{0}, rights, nil, 0) }); err != nil {
		return fmt.Errorf("can't give the worker the gate's sockets: %w", err)
	}
	return nil
}

// ask makes one call. If ctx ends first, the worker is killed, and the job fails for that cause and not for the death.
func ask[In, Out any](ctx context.Context, w *worker, method wire.Method[In, Out], request In) (Out, error) {
	defer context.AfterFunc(ctx, func() { w.abort(context.Cause(ctx)); w.kill() })()
	reply, err := method.Call(context.Background(), w.peer, request, nil)
	_, refused := errors.AsType[wire.Refusal](err)
	switch {
	case err == nil:
		return reply, nil
	case refused:
		return reply, errors.New(text.Line(err.Error(), 1000))
	}
	w.kill()
	<-w.done
	return reply, cmp.Or(context.Cause(ctx), w.err)
}

// close ends the worker. It records nothing after this returns.
func (w *worker) close() {
	w.closing.Store(true)
	w.kill()
	w.process.Socket.Close()
	w.relay.Close()
	<-w.done
}
