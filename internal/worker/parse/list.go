package parse

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"triagebox/internal/confine"
	"triagebox/internal/report"
	"triagebox/internal/wire"
	"triagebox/internal/worker/listmsg"
	"triagebox/internal/worker/workermsg"
)

// maxFindings bounds the reports that one file gives a batch.
const maxFindings = 10_000

// ServeList is the worker of a batch. It runs until its parent stops it.
func ServeList() error {
	socket, err := confine.Enter()
	if err != nil {
		return err
	}
	parent := wire.NewPeer(wire.New(socket, workermsg.MaxFrame))
	listmsg.List.Handle(parent, func(_ context.Context, raw report.Raw, _ io.Writer) ([]listmsg.Listed, error) { return List(raw) })
	return parent.Serve(func(kind wire.Kind, _ []byte) error { return fmt.Errorf("a message of unknown kind %d", kind) })
}

// List names each report in a file, in the order that Raw.Finding counts. It opens no document. A report that
// can't be read is listed too, so that its job says why.
func List(raw report.Raw) ([]listmsg.Listed, error) {
	findings, err := findingsOf(raw)
	switch {
	case errors.Is(err, errNoFindings):
		return nil, nil
	case err != nil:
		return []listmsg.Listed{unreadable(raw)}, nil
	case len(findings) > maxFindings:
		return nil, fmt.Errorf("it has %d findings, and a batch takes %d from a file; export fewer", len(findings), maxFindings)
	}
	listed, odd := make([]listmsg.Listed, len(findings)), unreadable(raw)
	for i, read := range findings {
		r, files, err := read()
		named := err == nil && r.ID != ""
		if err == nil {
			r, _, err = finish(raw, r, files)
		}
		if listed[i] = odd; err == nil {
			listed[i] = listmsg.Listed{ID: r.ID, Named: named, Digest: digest(fmt.Append(nil, r.Title, r.Text(), r.Attachments))}
		}
	}
	return listed, nil
}

func unreadable(raw report.Raw) listmsg.Listed {
	listed := listmsg.Listed{Digest: digest(raw.Data)}
	listed.ID, _ = chooseID(report.Raw{Name: raw.Name}, &report.Report{Body: listed.Digest}) // only a given id can fail
	return listed
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
