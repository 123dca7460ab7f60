package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"triagebox/internal/host/sandbox/microvm"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/text"
)

// streams are the pipes between the host and a step's PID 1. The step never gets a descriptor of the
// caller's, which could be a terminal or a file on the host.
type streams struct {
	// child holds descriptors 0 to 4, as init.sh uses them.
	child [5]*os.File
	// The host's ends. With one writer for both outputs, there is one pipe and stderr is nil.
	stdin, stdout, stderr, status, hold *os.File
	statusLines                         *bufio.Reader

	copies  sync.WaitGroup
	copyErr [2]error
}

func newStreams(step Step, owner int) (*streams, error) {
	s := &streams{}
	var errs [8]error
	s.child[0], s.stdin, errs[0] = os.Pipe()
	s.stdout, s.child[1], errs[1] = os.Pipe()
	s.child[2] = s.child[1]
	if !microvm.SameWriter(step.Stdout, step.Stderr) {
		s.stderr, s.child[2], errs[2] = os.Pipe()
	}
	s.status, s.child[3], errs[3] = os.Pipe()
	s.child[4], s.hold, errs[4] = os.Pipe()
	for i, file := range s.child[:3] {
		errs[5+i] = file.Chown(owner, owner) // or the step couldn't open /dev/stdout
	}
	if err := errors.Join(errs[:]...); err != nil {
		s.close()
		return nil, fmt.Errorf("make the step's pipes: %w", err)
	}
	s.statusLines = bufio.NewReader(io.LimitReader(s.status, 64))
	return s, nil
}

// ready waits until the sandbox is up, or until nothing is left that could say so.
func (s *streams) ready() bool {
	line, _ := s.statusLines.ReadString('\n')
	return line == "ready\n"
}

// exitCode waits for the command to end. It fails if PID 1 dies first.
func (s *streams) exitCode() (int, error) {
	line, _ := s.statusLines.ReadString('\n')
	code, err := strconv.ParseUint(strings.TrimSpace(line), 10, 8)
	if err != nil {
		return 0, errKilled
	}
	return int(code), nil
}

// complaint returns what a runtime printed before it gave up.
func (s *streams) complaint() string {
	pipe := s.stderr
	if pipe == nil {
		pipe = s.stdout
	}
	_ = pipe.SetReadDeadline(time.Now().Add(gracePeriod))
	complaint, _ := io.ReadAll(io.LimitReader(pipe, 2048))
	return text.Squeeze(string(complaint))
}

// relay starts copying. A writer that fails closes its pipe, as the reader in a shell pipeline would.
func (s *streams) relay(step Step) {
	go func() { // never waited for, since Stdin may block for ever
		if step.Stdin != nil {
			_, _ = io.Copy(s.stdin, step.Stdin) // a step need not read its input
		}
		rootfs.CloseAll(s.stdin)
	}()
	writers := []io.Writer{step.Stdout, step.Stderr}
	for i, pipe := range []*os.File{s.stdout, s.stderr} {
		if pipe != nil {
			s.copies.Go(func() {
				_, s.copyErr[i] = io.Copy(writers[i], pipe)
				rootfs.CloseAll(pipe)
			})
		}
	}
}

// drain waits for the last output, once the step's processes are gone.
func (s *streams) drain() error {
	s.copies.Wait()
	if err := errors.Join(s.copyErr[:]...); err != nil {
		return fmt.Errorf("pass on the step's output: %w", err)
	}
	return nil
}

func (s *streams) close() {
	rootfs.CloseAll(s.child[:]...)
	rootfs.CloseAll(s.stdin, s.stdout, s.stderr, s.status, s.hold)
}
