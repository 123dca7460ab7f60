package batch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"triagebox/internal/confine"
	"triagebox/internal/report"
	"triagebox/internal/text"
	"triagebox/internal/wire"
	"triagebox/internal/worker/listmsg"
	"triagebox/internal/worker/workermsg"
)

const listTimeout = 2 * time.Minute

// File is a file of reports, as it was when it was listed.
type File struct {
	Path     string
	Findings []listmsg.Listed
	read     func(string) (report.Raw, error)
	digest   [sha256.Size]byte
}

// List has a worker without rights name the reports in a file. read is report.ReadFile or report.ReadNamedFile.
func List(ctx context.Context, path string, read func(string) (report.Raw, error)) (*File, error) {
	raw, err := read(path)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, read: read, digest: sha256.Sum256(raw.Data)}
	if f.Findings, err = askWorker(ctx, raw); err != nil {
		return nil, fmt.Errorf("can't read %q: %w", path, err)
	}
	for _, finding := range f.Findings {
		if err := report.CheckID(finding.ID); err != nil { // it becomes a directory's name
			return nil, err
		}
	}
	return f, nil
}

func askWorker(ctx context.Context, raw report.Raw) ([]listmsg.Listed, error) {
	worker, err := confine.Start(confine.Command{Args: []string{listmsg.ListerCommand}})
	if err != nil {
		return nil, err
	}
	defer func() { _ = worker.Stop() }() // gc removes a cgroup that stays
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, fmt.Errorf("listing its findings took over %v", listTimeout))
	defer cancel()
	defer context.AfterFunc(ctx, worker.Kill)()
	peer := wire.NewPeer(wire.New(worker.Socket, workermsg.MaxFrame))
	go func() { _ = peer.Serve(func(wire.Kind, []byte) error { return errors.New("an unknown message") }) }() // Call returns its error
	listed, err := listmsg.List.Call(context.WithoutCancel(ctx), peer, raw, nil)
	switch _, refused := errors.AsType[wire.Refusal](err); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case refused:
		return nil, errors.New(text.Line(err.Error(), 1000))
	case err != nil:
		return nil, worker.Explain(fmt.Errorf("the worker stopped (%w)", err))
	}
	return listed, nil
}

// Reader is the Read of the job for one finding, counted from 1.
func (f *File) Reader(finding int) func(context.Context) (report.Raw, error) {
	return func(context.Context) (report.Raw, error) {
		raw, err := f.read(f.Path)
		if err == nil && sha256.Sum256(raw.Data) != f.digest {
			err = fmt.Errorf("%q changed after the batch began: run the same command again", f.Path)
		}
		raw.Finding = finding
		return raw, err
	}
}
