package advisory

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"triagebox/internal/text"
)

const (
	// maxSentBack is how often a submission is refused over its facts. The next one is accepted without
	// the false parts, because a flawed advisory that says so is worth more than none.
	maxSentBack     = 3
	maxEvidence     = 50
	maxEvidenceSize = 256 << 10
)

// Refusals that no mending helps.
var (
	ErrFinal       = errors.New("the advisory is final, so this job takes no more writes")
	errOtherReport = errors.New("report_id names another report; this job can write only to its own, so leave the field out")
)

// Intake is what a Desk accepted. Every citation in it has been checked, and quotes the source itself.
type Intake struct {
	Submission Submission `json:"submission"`
	Evidence   []Evidence `json:"evidence,omitzero"`
	// Patched holds the files that the fix changes, as it leaves them.
	Patched []File `json:"patched,omitzero"`
	// SentBack counts the submissions refused over their facts, and Removed says what the accepted one
	// still had wrong.
	SentBack int      `json:"sent_back,omitzero"`
	Removed  []string `json:"removed,omitzero"`
	// External marks a result that went to the tracker's own tools, unchecked.
	External bool `json:"external,omitzero"`
}

// Desk takes one job's writes. It is safe for concurrent use.
type Desk struct {
	src      fs.FS
	reportID string

	mu           sync.Mutex
	evidence     []Evidence
	evidenceSize int
	seen         []digest
	sentBack     int
	accepted     *Intake
	final        digest
}

type digest [sha256.Size]byte

// digestOf identifies a write, whatever its key order and spacing.
func digestOf[T any](v T) digest {
	h := sha256.New()
	_ = json.MarshalWrite(h, v, lenient()) // these types always marshal, and a hash takes every write
	return digest(h.Sum(nil))
}

// NewDesk returns a desk for the report. src is the pristine snapshot; unless it implements
// fs.ReadLinkFS, its links can't be told from files.
func NewDesk(src fs.FS, reportID string) *Desk {
	return &Desk{src: src, reportID: reportID}
}

// AddEvidence checks and keeps a finding. Adding the same one again changes nothing.
func (d *Desk) AddEvidence(raw []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.accepted != nil {
		return ErrFinal
	}
	e, wrong := decode[Evidence](raw)
	if e != nil && d.foreign(e.ReportID) {
		return errOtherReport
	}
	if err := wrong.err(); err != nil {
		return err
	}
	e.ReportID = ""
	id := digestOf(e)
	if slices.Contains(d.seen, id) {
		return nil
	}
	c := checker{src: snapshot{fs: d.src}}
	e.Locations = c.locations("locations", e.Locations)
	if err := c.wrong.err(); err != nil {
		return err
	}
	if len(d.evidence) == maxEvidence || d.evidenceSize+len(raw) > maxEvidenceSize {
		return fmt.Errorf("a job may add %d pieces of evidence and %d bytes in all; put the rest in the advisory", maxEvidence, maxEvidenceSize)
	}
	d.evidence, d.seen = append(d.evidence, *e), append(d.seen, id)
	d.evidenceSize += len(raw)
	return nil
}

// Submit checks a submission and, if it holds, makes it final. The error tells the agent what to mend.
// Sending the accepted submission again is harmless.
func (d *Desk) Submit(raw []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	s, misshapen := decode[Submission](raw)
	if s != nil && d.foreign(s.ReportID) {
		return errOtherReport
	}
	// An unfinished submission loses its odd parts, as long as it has the three that every one needs.
	usable := s != nil && (len(misshapen) == 0 || s.Unfinished && s.Verdict != "" && s.Confidence != "" && s.Summary != "" && !misshapen.unknown())
	var id digest
	if usable {
		s.ReportID = ""
		id = digestOf(s)
	}
	if d.accepted != nil {
		if id == d.final {
			return nil
		}
		return ErrFinal
	}
	if s == nil {
		return misshapen.err()
	}
	c := checker{src: snapshot{fs: d.src}, wrong: misshapen}
	patched, _ := c.submission(s)
	if !usable {
		return c.wrong.err()
	}
	if len(c.wrong) > 0 && d.sentBack < maxSentBack && !s.Unfinished {
		d.sentBack++
		return c.wrong.err()
	}
	d.accept(id, &Intake{Submission: *s, Patched: patched, Removed: c.wrong})
	return nil
}

// SubmitExternal finalises the job for an agent that gave its result to the tracker's own tools.
func (d *Desk) SubmitExternal(summary string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	id := digestOf(summary)
	if d.accepted == nil {
		summary = text.Clip(strings.ToValidUTF8(summary, "\uFFFD"), 3990)
		d.accept(id, &Intake{Submission: Submission{Verdict: NeedsReview, Confidence: Low, Summary: summary}, External: true})
	}
	if id != d.final {
		return ErrFinal
	}
	return nil
}

// Intake returns what was accepted, or nil. The caller must not change it.
func (d *Desk) Intake() *Intake {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.accepted
}

func (d *Desk) foreign(reportID string) bool { return reportID != "" && reportID != d.reportID }

func (d *Desk) accept(id digest, in *Intake) {
	in.Evidence, in.SentBack = d.evidence, d.sentBack
	d.accepted, d.final = in, id
}
