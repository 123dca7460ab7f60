package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/sockets"
	"triagebox/internal/text"
	"triagebox/internal/wire"
	"triagebox/internal/worker/workermsg"
)

// workerPatience is how long the worker may take over what is quick: reading a message, or answering one
// that needs no sandbox.
const workerPatience = 30 * time.Second

// worker is the supervisor's handle on the worker process.
type worker struct {
	cmd     *exec.Cmd
	socket  *os.File
	peer    *wire.Peer
	service atomic.Pointer[service]
	closing atomic.Bool
	// done closes when nothing more will be read, after err is set.
	done chan struct{}
	err  error
}

// startWorker returns a worker that serves nothing until attach. If it dies or breaks the protocol, or a
// record can't be written, the job is aborted.
func (j *job) startWorker() (*worker, error) {
	source, err := os.Open(j.dir.Path(sourceDir))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("can't make the worker's socket: %w", err)
	}
	if err := unix.SetNonblock(pair[0], true); err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "worker"), os.NewFile(uintptr(pair[1]), "supervisor")
	defer theirs.Close()

	cmd := exec.Command("/proc/self/exe", workermsg.Command, strconv.Itoa(j.dir.workerUID()))
	cmd.Args[0], cmd.Env, cmd.Dir, cmd.ExtraFiles = "triagebox", []string{}, "/", []*os.File{theirs, source}
	lastWords := &text.Ends{Head: 1000}
	cmd.Stderr, cmd.WaitDelay = lastWords, time.Second
	if err := cmd.Start(); err != nil {
		ours.Close()
		return nil, fmt.Errorf("can't start the worker: %w", err)
	}
	w := &worker{cmd: cmd, socket: ours, peer: wire.NewPeer(wire.New(timedWrites{ours}, workermsg.MaxFrame)), done: make(chan struct{})}
	w.offerService()
	go func() {
		defer close(w.done)
		var recordErr error
		err := w.peer.Serve(func(kind wire.Kind, payload []byte) error {
			recordErr = j.records.notice(kind, payload)
			return recordErr
		})
		w.err = cmp.Or(recordErr, fmt.Errorf("the worker that guards the gate stopped (%w); run the job again", err))
		w.kill()
		if w.closing.Load() {
			go func() { _ = cmd.Wait() }() // freeing its memory takes milliseconds that the job need not wait for
			return
		}
		if _ = cmd.Wait(); lastWords.String() != "" {
			w.err = fmt.Errorf("%w; it said %q", w.err, text.Line(lastWords.String(), 1000))
		}
		j.abort(w.err)
	}()
	return w, nil
}

// timedWrites keeps a worker that has stopped reading from holding the supervisor.
type timedWrites struct{ *os.File }

func (t timedWrites) Write(p []byte) (int, error) {
	_ = t.SetWriteDeadline(time.Now().Add(workerPatience))
	return t.File.Write(p)
}

func (w *worker) pid() int { return w.cmd.Process.Pid }

func (w *worker) kill() { _ = w.cmd.Process.Kill() }

// attach hands over the gate's sockets. It must come before any request.
func (w *worker) attach(s sockets.Set) error {
	rights := unix.UnixRights(int(s.Proxy.Fd()), int(s.DNSUDP.Fd()), int(s.DNSTCP.Fd()), int(s.NFLOG.Fd()))
	if err := sockets.Control(w.socket, func(fd int) error { return unix.Sendmsg(fd, []byte{0}, rights, nil, 0) }); err != nil {
		return fmt.Errorf("can't give the worker the gate's sockets: %w", err)
	}
	return nil
}

// ask makes one call. If ctx ends first, the worker is killed.
func ask[In, Out any](ctx context.Context, w *worker, method wire.Method[In, Out], request In) (Out, error) {
	defer context.AfterFunc(ctx, w.kill)()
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
	w.socket.Close()
	<-w.done
}
