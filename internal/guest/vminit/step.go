package vminit

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
	"triagebox/internal/wire"
)

// running is a step's side of the conversation with the host.
type running struct {
	conn *wire.Conn
	// Our ends of the step's pipes.
	stdin, stdout, stderr *os.File
	// input has room for the one frame that the host may have in flight.
	input  chan []byte
	ended  chan struct{}
	relays sync.WaitGroup
}

func (m *machine) start(step guestmsg.Step) (*running, error) {
	r := &running{conn: m.conn, input: make(chan []byte, 1), ended: make(chan struct{})}
	var child [3]*os.File
	var errs [3]error
	child[0], r.stdin, errs[0] = os.Pipe()
	r.stdout, child[1], errs[1] = os.Pipe()
	r.stderr, child[2], errs[2] = os.Pipe()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	for _, file := range child {
		defer file.Close()
		if err := file.Chown(inside.UID, inside.UID); err != nil { // or the step couldn't open /dev/stdout
			return nil, err
		}
	}
	if step.OneOutput {
		child[2] = child[1]
	}
	r.relays.Go(r.feed)
	r.relays.Go(func() { r.forward(guestmsg.KindStdout, r.stdout) })
	r.relays.Go(func() { r.forward(guestmsg.KindStderr, r.stderr) })

	finish := m.watch()
	pid, code, err := m.spawn(step, child)
	if err != nil {
		return nil, err
	}
	go func() {
		if pid != 0 {
			code = reap(pid)
		}
		close(r.ended)
		r.relays.Wait()
		exit := finish(code)
		// Freed pages go back to the host, where another of the job's sandboxes may need them.
		_ = write(m.sysctl, "vm/drop_caches", "3")
		_ = m.conn.Send(guestmsg.KindExit, exit) // serve notices a host that has gone
	}()
	return r, nil
}

// reap collects orphans until the command ends, then kills and collects all that is left.
func reap(command int) (code uint8) {
	for ended := false; ; {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			return code
		}
		if pid == command && !ended {
			if code, ended = uint8(status.ExitStatus()), true; status.Signaled() {
				code = 128 + uint8(status.Signal())
			}
			signal(unix.SIGKILL)
		}
	}
}

func (r *running) handle(kind wire.Kind, payload []byte) {
	switch kind {
	case guestmsg.KindStdin:
		select {
		case r.input <- payload:
		case <-r.ended:
		}
	case guestmsg.KindCloseStdout:
		r.stdout.Close()
	case guestmsg.KindCloseStderr:
		r.stderr.Close()
	case guestmsg.KindTerminate:
		signal(unix.SIGTERM)
	case guestmsg.KindKill:
		signal(unix.SIGKILL)
	}
}

func (r *running) feed() {
	defer r.stdin.Close()
	for {
		select {
		case <-r.ended:
			return
		case data := <-r.input:
			if _, err := r.stdin.Write(data); err != nil || len(data) == 0 || r.conn.Send(guestmsg.KindTaken, nil) != nil {
				return
			}
		}
	}
}

func (r *running) forward(kind wire.Kind, pipe *os.File) {
	defer pipe.Close()
	buffer := make([]byte, guestmsg.MaxGuestFrame)
	for {
		n, err := pipe.Read(buffer)
		if err != nil || r.conn.Send(kind, buffer[:n]) != nil {
			return
		}
	}
}
