package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/thread"
	"triagebox/internal/wire"
)

var (
	errCancelled = &Failure{Code: 1, Message: "the job was cancelled"}
	errAbandoned = errors.New("the job was stopped, or whoever started it went away")
)

// Supervise is the supervisor process. It serves one job's requests, one at a time, until it is closed,
// its context ends, or it is left alone past the job's deadline.
func Supervise(ctx context.Context, d Dir, exercise Exercise) error {
	if os.Getpid() != 1 {
		return errors.New("only triagebox itself starts a supervisor")
	}
	unix.Umask(0o022)
	unix.CloseOnExec(fdLock)
	inherited := os.NewFile(fdListener, "socket")
	listener, err := net.FileListener(inherited)
	if err != nil {
		return err
	}
	inherited.Close()
	if err := thread.StopPropagation(); err != nil {
		return err
	}
	// runc needs a /proc that matches our PIDs.
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("can't mount /proc for the job: %w", err)
	}
	var desc Description
	if err := json.NewDecoder(os.Stdin).Decode(&desc); err != nil {
		return fmt.Errorf("can't read the job's description: %w", err)
	}

	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	defer context.AfterFunc(ctx, func() { end(errAbandoned) })()
	if desc.Attached {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			end(errAbandoned)
		}()
	}
	j, err := newJob(life, d, desc)
	if err != nil {
		return err
	}
	if desc.Kind != "" {
		j.journal.exercise = exercise
	}
	s := &supervisor{progress: progress{job: j}, life: life, stop: end}
	s.idle = time.AfterFunc(time.Minute, func() {
		s.turn.Lock()
		defer s.turn.Unlock()
		end(s.clock().timedOut())
	})
	go s.accept(listener)

	<-life.Done()
	return s.shutDown()
}

type supervisor struct {
	progress
	life context.Context
	stop context.CancelCauseFunc
	// turn is held while a request is served.
	turn sync.Mutex
	// idle ends a job that nobody comes back to. It is stopped during a request, which bounds itself.
	idle *time.Timer
}

func (s *supervisor) accept(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			s.stop(err)
			return
		}
		go s.serve(socket)
	}
}

func (s *supervisor) serve(socket net.Conn) {
	defer socket.Close()
	ctx, cancel := context.WithCancelCause(s.job.healthy)
	defer cancel(nil)
	client := &slowClient{Conn: socket, step: ctx}
	conn := wire.New(client, maxFrame)
	var req request
	if _, payload, err := conn.Receive(); err != nil || json.Unmarshal(payload, &req) != nil {
		return
	}
	// These two serve any version, so that an upgraded binary can still clean up.
	if req.Operation == opPing || req.Operation == opClose {
		_ = wire.SendJSON(conn, kindStatus, status{})
		if req.Operation == opClose {
			s.stop(errCancelled)
		}
		return
	}
	go func() {
		_, _, _ = conn.Receive()
		cancel(s.job.desc.cancelled(req.Operation))
	}()
	defer context.AfterFunc(ctx, client.shortenWait)()

	s.turn.Lock()
	defer s.turn.Unlock()
	s.idle.Stop()
	client.until = s.clock().deadline
	s.job.log.Redirect(conn.Writer(kindLog))
	err := s.do(ctx, req, conn.Writer(kindData))
	s.job.log.Redirect(io.Discard)
	s.idle.Reset(s.clock().linger())
	_ = wire.SendJSON(conn, kindStatus, status{AsFailure(err)})
}

// shutDown waits a bounded time for the job to seal. Returning ends PID 1, and so all else, in any case.
func (s *supervisor) shutDown() error {
	done := make(chan error, 1)
	go func() {
		s.turn.Lock()
		done <- s.close(context.Cause(s.life))
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(time.Minute):
		return errors.New("the job did not stop in time")
	}
}

// slowClient waits for a client that stops reading, such as a pager, but drops it rather than let it hold the
// job past its deadline or a cancel.
type slowClient struct {
	net.Conn
	step  context.Context
	until time.Time
}

func (c *slowClient) Write(b []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(max(time.Until(c.until), 30*time.Second)))
	if c.step.Err() != nil {
		c.shortenWait()
	}
	n, err := c.Conn.Write(b)
	if err != nil {
		c.Close()
	}
	return n, err
}

func (c *slowClient) shortenWait() { _ = c.SetWriteDeadline(time.Now().Add(2 * time.Second)) }
