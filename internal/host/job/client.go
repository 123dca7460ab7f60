package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"triagebox/internal/dossier"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/text"
	"triagebox/internal/wire"
)

// ErrGone says that the job's supervisor is no longer there.
var ErrGone = errors.New("the job's supervisor has stopped, and its sandbox with it")

// cancelGrace is how long a cancelled client waits for the supervisor to stop the step and seal.
const cancelGrace = 20 * time.Second

// Load reads the report and takes the snapshot. Run does so itself if Load was not called.
func (d Dir) Load(ctx context.Context, out io.Writer) error {
	return d.ask(ctx, request{Operation: opLoad}, out, nil)
}

// Import unpacks a zip archive, a file in the job's directory, inside the sandbox.
func (d Dir) Import(ctx context.Context, archive string, out io.Writer) error {
	return d.ask(ctx, request{Operation: opImport, Archive: archive}, out, nil)
}

// Run runs the job's one step with a gate token, and then seals and delivers its results. With a limit,
// it does all that before the limit has passed.
func (d Dir) Run(ctx context.Context, step Step, limit time.Duration, out io.Writer) error {
	return d.ask(ctx, request{Operation: opRun, Step: step, Limit: limit}, out, nil)
}

// After runs a further step on the same files, with no token and no network.
func (d Dir) After(ctx context.Context, step Step, limit time.Duration, out io.Writer) error {
	return d.ask(ctx, request{Operation: opAfter, Step: step, Limit: limit}, out, nil)
}

// Export writes the selected files of the working directory as a tar stream, which is hostile data.
func (d Dir) Export(ctx context.Context, selection guestmsg.Selection, tar, out io.Writer) error {
	return d.ask(ctx, request{Operation: opExport, Selection: selection}, out, tar)
}

// Fail ends the job for a cause that its caller met, and returns the job's result.
func (d Dir) Fail(ctx context.Context, cause error, out io.Writer) error {
	return d.ask(ctx, request{Operation: opFail, Failure: AsFailure(cause)}, out, nil)
}

// Sealed reports whether Results holds a signed dossier.
func (d Dir) Sealed() bool {
	info, err := os.Stat(filepath.Join(d.Results(), dossier.EnvelopeFile))
	return err == nil && info.Size() > 0 // a power cut can leave it empty
}

// Remove stops the job if it still runs, and removes all of it but its results. It is safe to repeat.
func (d Dir) Remove(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	closeErr := d.ask(ctx, request{Operation: opClose}, io.Discard, nil)
	defer d.watch(func() error { return nil })() // it may hang on its way out
	held, err := lock(string(d), errors.Is(closeErr, ErrGone) || closeErr == nil)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return nil
	case err != nil:
		return errors.Join(closeErr, err)
	}
	defer held.Close()
	return d.reap(ctx, true)
}

// ask sends one request and relays its output. Ending ctx, like any disconnection, cancels the step.
func (d Dir) ask(ctx context.Context, req request, out, data io.Writer) error {
	socket, err := d.dial()
	if err != nil {
		return d.gone(ctx)
	}
	defer socket.Close()
	defer d.watch(socket.Close)()
	conn := wire.New(socket, maxFrame)
	req.Version = protocolVersion
	if err := wire.SendJSON(conn, kindRequest, req); err != nil {
		return d.gone(ctx)
	}
	defer context.AfterFunc(ctx, func() {
		if req.Operation == opRun {
			_ = os.WriteFile(d.Path(cancelledFile), nil, 0o600) // it matters only if the supervisor dies now
		}
		_ = socket.CloseWrite()
		_ = socket.SetReadDeadline(time.Now().Add(cancelGrace))
	})()
	for {
		kind, payload, err := conn.Receive()
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return errCancelled
		case err != nil:
			return d.gone(ctx)
		case kind == kindLog:
			_, _ = out.Write(payload)
		case kind == kindData:
			if _, err := data.Write(payload); err != nil {
				return err
			}
		default:
			var s status
			if err := json.Unmarshal(payload, &s); err != nil || s.Failure == nil {
				return err
			}
			return s.Failure
		}
	}
}

func (d Dir) dial() (*net.UnixConn, error) {
	dir, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: socketPath(dir)})
}

// gone explains a lost connection. If the supervisor died, it settles the job, so that the caller finds a
// dossier to pass on.
func (d Dir) gone(ctx context.Context) error {
	if d.ping() == nil {
		return Refuse("the job was cancelled, since nothing read its output")
	}
	held, err := lock(string(d), true)
	if err != nil {
		return fmt.Errorf("%w; run the job again", ErrGone)
	}
	defer held.Close()
	err = fmt.Errorf("%w; run the job again", ErrGone)
	if last, _ := os.ReadFile(d.Path(supervisorLog)); len(last) > 0 {
		err = fmt.Errorf("%w: %s; run the job again", ErrGone, text.Line(string(last), 500))
	}
	return errors.Join(err, d.recover(ctx, true))
}
