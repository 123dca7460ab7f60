package parse

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"triagebox/internal/report"
	"triagebox/internal/worker/workermsg"
)

// maxFindings bounds the reports that one file gives a batch.
const maxFindings = 10_000

// List names each report in a file, in the order that Raw.Finding counts. It opens no document.
func List(raw report.Raw) ([]workermsg.Listed, error) {
	findings, err := findingsOf(raw)
	switch {
	case errors.Is(err, errNoFindings):
		return nil, nil
	case err != nil:
		return nil, err
	case len(findings) > maxFindings:
		return nil, fmt.Errorf("it has %d findings, and a batch takes %d from a file; export fewer", len(findings), maxFindings)
	}
	listed := make([]workermsg.Listed, len(findings))
	for i, read := range findings {
		r, files, err := read()
		named := err == nil && r.ID != ""
		if err == nil {
			r, _, err = finish(raw, r, files)
		}
		if err != nil {
			listed[i].Problem = err.Error()
			continue
		}
		digest := sha256.New()
		fmt.Fprint(digest, r.Title, r.Text(), r.Attachments)
		listed[i] = workermsg.Listed{ID: r.ID, Named: named, Digest: fmt.Sprintf("%x", digest.Sum(nil))}
	}
	return listed, nil
}
