package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"triagebox/internal/wire"
)

// A supervisor answers a ping whatever else it is doing. One that a signal has stopped may miss one, and one
// that may only be slow a minute's worth.
const (
	pingWait       = 2 * time.Second
	maxMissedPings = 30
)

func (d Dir) ping() error {
	socket, err := d.dial()
	if err != nil {
		return err
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(pingWait))
	conn := wire.New(socket, maxFrame)
	if err = wire.SendJSON(conn, kindRequest, request{Operation: opPing}); err == nil {
		_, _, err = conn.Receive()
	}
	return err
}

// watch bounds a wait for the supervisor: until stop is called, it kills one that hangs and then calls giveUp.
func (d Dir) watch(giveUp func() error) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pingWait):
			}
			if d.killIfHung(ctx) {
				_ = giveUp()
				return
			}
		}
	}()
	return stop
}

// killIfHung ends a supervisor that enforces no deadline any more. Its journal then finishes the job.
func (d Dir) killIfHung(ctx context.Context) bool {
	for missed := 1; errors.Is(d.ping(), os.ErrDeadlineExceeded) && ctx.Err() == nil; missed++ {
		if supervisor, stopped := d.supervisor(); supervisor != nil && (stopped || missed >= maxMissedPings) {
			why := fmt.Sprintf("it did not answer for %v, so it was killed", time.Duration(missed)*pingWait)
			_ = os.WriteFile(d.Path(supervisorLog), []byte(why), 0o600) // only for the message
			return supervisor.Kill() == nil
		} else if missed >= maxMissedPings {
			break
		}
	}
	return false
}

// supervisor finds root's process with the job's command line. The handle comes first, since a PID can be reused.
func (d Dir) supervisor() (p *os.Process, stopped bool) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		pid, _ := strconv.Atoi(filepath.Base(dir))
		p, _ := os.FindProcess(pid) // it can't fail on Linux
		if command, _ := os.ReadFile(dir + "/cmdline"); string(command) == "triagebox\x00"+SupervisorCommand+"\x00"+string(d)+"\x00" {
			if status, _ := os.ReadFile(dir + "/status"); strings.Contains(string(status), "\nUid:\t0\t") {
				return p, strings.Contains(string(status), "\nState:\tT")
			}
		}
		_ = p.Release()
	}
	return nil, false
}
