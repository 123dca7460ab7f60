// Package submission takes an agent's writes, and checks their shape and their facts against the pristine
// source. It runs nothing.
package submission

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/go-json-experiment/json"

	"triagebox/internal/advisory"
	"triagebox/internal/text"
	"triagebox/internal/worker/patch"
)

const (
	// maxSentBack is how often a submission is refused over its facts. The next one is accepted without
	// the false parts, because a flawed advisory that says so is worth more than none.
	maxSentBack     = 3
	maxEvidence     = 50
	maxEvidenceSize = 256 << 10
)

var errOtherReport = errors.New("report_id names another report; this job can write only to its own, so leave the field out")

// Accepted is what a Receiver accepted. Every citation in it has been checked, and quotes the source itself.
type Accepted struct {
	Submission advisory.Submission
	Evidence   []advisory.Evidence
	// Fixes has the fix of each of Submission.Findings, which may be empty.
	Fixes []patch.Fix
	// SentBack counts the submissions refused over their facts, and Removed says what the accepted one
	// still had wrong.
	SentBack int
	Removed  []string
	// External marks a result that went to the tracker's own tools, unchecked.
	External bool
}

// Receiver takes one job's writes. It is safe for concurrent use.
type Receiver struct {
	src      fs.FS
	reportID string

	mu           sync.Mutex
	evidence     []advisory.Evidence
	evidenceSize int
	seen         []digest
	sentBack     int
	accepted     *Accepted
	final        digest
}

type digest [sha256.Size]byte

// digestOf identifies a write, whatever its key order and spacing.
func digestOf[T any](v T) digest {
	h := sha256.New()
	_ = json.MarshalWrite(h, v, jsontext.AllowInvalidUTF8(true)) // these types always marshal, and a hash takes every write
	return digest(h.Sum(nil))
}

// NewReceiver returns a receiver for the report. src is the pristine snapshot; unless it implements
// fs.ReadLinkFS, its links can't be told from files.
func NewReceiver(src fs.FS, reportID string) *Receiver {
	return &Receiver{src: src, reportID: reportID}
}

// AddEvidence checks and keeps a finding. Adding the same one again changes nothing.
func (r *Receiver) AddEvidence(raw []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.accepted != nil {
		return advisory.ErrFinal
	}
	e, wrong := decode[advisory.Evidence](raw)
	if e != nil && r.foreign(e.ReportID) {
		return errOtherReport
	}
	if err := wrong.err(); err != nil {
		return err
	}
	e.ReportID = ""
	id := digestOf(e)
	if slices.Contains(r.seen, id) {
		return nil
	}
	c := checker{src: r.src}
	e.Locations = c.locations("locations", e.Locations)
	if err := c.wrong.err(); err != nil {
		return err
	}
	if len(r.evidence) == maxEvidence || r.evidenceSize+len(raw) > maxEvidenceSize {
		return fmt.Errorf("a job may add %d pieces of evidence and %d bytes in all; put the rest in the advisory", maxEvidence, maxEvidenceSize)
	}
	r.evidence, r.seen = append(r.evidence, *e), append(r.seen, id)
	r.evidenceSize += len(raw)
	return nil
}

// Submit checks a submission and, if it holds, makes it final. The error tells the agent what to mend.
// Sending the accepted submission again is harmless.
func (r *Receiver) Submit(raw []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, misshapen := decode[advisory.Submission](raw)
	if s != nil && r.foreign(s.ReportID) {
		return errOtherReport
	}
	// An unfinished submission loses its odd parts, as long as it has the three that every one needs.
	usable := s != nil && (len(misshapen) == 0 || s.Unfinished && s.Verdict != "" && s.Confidence != "" && s.Summary != "" && !misshapen.unknown())
	var id digest
	if usable {
		s.ReportID = ""
		id = digestOf(s)
	}
	if r.accepted != nil {
		if id == r.final {
			return nil
		}
		return advisory.ErrFinal
	}
	if s == nil {
		return misshapen.err()
	}
	c := checker{src: r.src, wrong: misshapen}
	fixes := c.submission(s)
	if !usable {
		return c.wrong.err()
	}
	if len(c.wrong) > 0 && r.sentBack < maxSentBack && !s.Unfinished {
		r.sentBack++
		return c.wrong.err()
	}
	r.accept(id, &Accepted{Submission: *s, Fixes: fixes, Removed: c.wrong})
	return nil
}

// SubmitExternal finalises the job for an agent that gave its result to the tracker's own tools.
func (r *Receiver) SubmitExternal(summary string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := digestOf(summary)
	if r.accepted == nil {
		summary = text.Clip(strings.ToValidUTF8(summary, "\uFFFD"), 3990)
		r.accept(id, &Accepted{Submission: advisory.Submission{Verdict: advisory.NeedsReview, Confidence: advisory.Low, Summary: summary}, External: true})
	}
	if id != r.final {
		return advisory.ErrFinal
	}
	return nil
}

// Accepted returns what was accepted, or nil. The caller must not change it.
func (r *Receiver) Accepted() *Accepted {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.accepted
}

// Final says whether a submission was accepted.
func (r *Receiver) Final() bool { return r.Accepted() != nil }

func (r *Receiver) foreign(reportID string) bool { return reportID != "" && reportID != r.reportID }

func (r *Receiver) accept(id digest, in *Accepted) {
	in.Evidence, in.SentBack = r.evidence, r.sentBack
	r.accepted, r.final = in, id
}
