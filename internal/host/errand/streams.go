package errand

import (
	"errors"
	"io"
	"os"
	"syscall"

	"triagebox/internal/confine"
)

// streams moves bytes between the caller and a courier's standard input and output.
type streams struct {
	in  io.Reader
	out io.Writer
	// These are our ends of the pipes, and nil where the courier has a file of its own.
	toCourier, fromCourier *os.File
}

func (s *streams) open(o Options, c *confine.Command) (closeTheirs func(), err error) {
	var stdin, stdout *os.File
	s.in, s.out = o.In, o.Out
	if c.Stdin, _ = o.In.(*os.File); c.Stdin == nil && o.In != nil {
		stdin, s.toCourier, err = os.Pipe()
		c.Stdin = stdin
	}
	if c.Stdout, _ = o.Out.(*os.File); c.Stdout == nil && o.Out != nil && err == nil {
		s.fromCourier, stdout, err = os.Pipe()
		c.Stdout = stdout
	}
	return func() { stdin.Close(); stdout.Close() }, err
}

// copy runs in the background. Once the courier is gone, the channel tells whether all its output was taken.
func (s *streams) copy(fail func(error)) <-chan error {
	if s.toCourier != nil {
		go func() {
			// After a failed read the pipe stays open, so the courier can't take a part for the whole.
			// A failed write only means that the courier has read enough.
			_, err := io.Copy(s.toCourier, s.in)
			if err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, os.ErrClosed) {
				fail(err)
				return
			}
			s.toCourier.Close()
		}()
	}
	drained := make(chan error, 1)
	if s.fromCourier == nil {
		drained <- nil
		return drained
	}
	go func() {
		_, err := io.Copy(s.out, s.fromCourier)
		s.fromCourier.Close()
		drained <- err
	}()
	return drained
}

func (s *streams) close() {
	s.toCourier.Close()
	s.fromCourier.Close()
}
