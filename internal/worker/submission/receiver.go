// Package submission takes an agent's writes, and checks their shape and their facts against the pristine
// source. It runs nothing.
package submission

import (
	"cmp"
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
)

const (
	// maxSentBack is how often a submission is refused over its facts. The next one is accepted without
	// the false parts, because a flawed advisory that says so is worth more than none.
	maxSentBack     = 3
	maxEvidence     = 50
	maxEvidenceSize = 256 << 10
)

// MaxDrafts bounds the drafts of one job, since each may take a dozen runs.
const MaxDrafts = 10

var errNoDraftsLeft = fmt.Errorf("%s this job has reached its limit of %d checks, so call submit_advisory", sentBackStart, MaxDrafts)

var errOtherReport = errors.New("report_id names another report; this job can write only to its own, so leave the field out")

// Receiver takes one job's writes. It is safe for concurrent use.
type Receiver struct {
	// Release returns the tree of a listed release, and Dependency a file that is not in a tree's source,
	// or fs.ErrNotExist. Each may be nil, and is set before the first write.
	Release    func(ref string) (Tree, error)
	Dependency func(commit, name string) ([]byte, error)
	// Named lists the releases that the report names. It needs Release.
	Named func() []string

	src      fs.FS
	reportID string

	mu           sync.Mutex
	evidence     []advisory.Evidence
	evidenceSize int
	seen         []digest
	checks       advisory.Checks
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
	c := r.checker(Tree{Source: r.src})
	e.Locations = c.locations("locations", e.Locations)
	if err := c.wrong.err(); err != nil {
		return err
	}
	if len(r.evidence) == maxEvidence || r.evidenceSize+len(raw) > maxEvidenceSize {
		return fmt.Errorf("a job may add %d pieces of evidence and %d bytes in all; put the rest in the advisory", maxEvidence, maxEvidenceSize)
	}
	r.evidence, r.seen = append(r.evidence, *e), append(r.seen, id)
	r.evidenceSize += len(raw)
	r.checks.Quotations += c.quotations
	return nil
}

// Submit checks a submission and, if it holds, makes it final. The error tells the agent what to mend.
// Sending the accepted submission again is harmless.
func (r *Receiver) Submit(raw []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	in, id, err := r.check(raw)
	switch {
	case r.accepted != nil && id == r.final:
		return nil
	case err != nil:
		return err
	case len(in.Checks.Removed) > 0 && r.checks.SentBack < maxSentBack && !in.Submission.Unfinished:
		r.checks.SentBack++
		return (*problems)(&in.Checks.Removed).err()
	}
	r.accepted, r.final = in, id
	return nil
}

// Draft checks a submission as Submit does, and finalises nothing. left is how many more it will take.
func (r *Receiver) Draft(raw []byte) (in *Accepted, left int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	in, _, err = r.check(raw)
	switch {
	case err != nil:
		return nil, 0, err
	case len(in.Checks.Removed) > 0:
		return nil, 0, (*problems)(&in.Checks.Removed).err()
	case r.checks.Tried == MaxDrafts:
		return nil, 0, errNoDraftsLeft
	}
	r.checks.Tried++
	return in, MaxDrafts - r.checks.Tried, nil
}

// check returns an error for what can never be accepted. A submission with false parts loses those.
func (r *Receiver) check(raw []byte) (in *Accepted, id digest, err error) {
	s, misshapen := decode[advisory.Submission](raw)
	if s != nil && r.foreign(s.ReportID) {
		return nil, id, errOtherReport
	}
	// An unfinished submission loses its odd parts, as long as it has the three that every one needs.
	usable := s != nil && (len(misshapen) == 0 || s.Unfinished && s.Verdict != "" && s.Confidence != "" && s.Summary != "" && !misshapen.unknown())
	if usable {
		s.ReportID = ""
		id = digestOf(s)
	}
	switch {
	case r.accepted != nil:
		return nil, id, advisory.ErrFinal
	case s == nil:
		return nil, id, misshapen.err()
	}
	tree, err := r.tree(s.Release)
	if err != nil {
		misshapen.add("release", "%v", err)
		s.Release = ""
	}
	in = r.checkOn(tree, s, misshapen)
	switch {
	case !usable:
		return nil, id, (*problems)(&in.Checks.Removed).err()
	case len(in.Checks.Removed) > 0 && len(misshapen) == 0 && s.Release == "" && !s.Unfinished:
		in = cmp.Or(r.onNamedRelease(raw), in)
	}
	return in, id, nil
}

func (r *Receiver) checkOn(tree Tree, s *advisory.Submission, wrong problems) *Accepted {
	c := r.checker(tree)
	c.wrong = wrong
	fixes := c.submission(s)
	in := &Accepted{Submission: *s, Evidence: r.evidence, Tree: tree, Fixes: fixes, Checks: r.checks}
	in.Checks.Removed, in.Checks.Quotations = c.wrong, r.checks.Quotations+c.quotations
	return in
}

// onNamedRelease is for an agent that cites a release and forgets to say so. It returns nil unless all holds there.
func (r *Receiver) onNamedRelease(raw []byte) *Accepted {
	if r.Named == nil {
		return nil
	}
	for _, ref := range r.Named() {
		s, _ := decode[advisory.Submission](raw) // afresh, since a check changes it
		s.ReportID, s.Release = "", ref
		if tree, err := r.tree(ref); err == nil {
			if in := r.checkOn(tree, s, nil); len(in.Checks.Removed) == 0 {
				return in
			}
		}
	}
	return nil
}

// tree returns the source under triage along with any error.
func (r *Receiver) tree(release string) (Tree, error) {
	own := Tree{Source: r.src}
	switch {
	case release == "":
		return own, nil
	case r.Release == nil:
		return own, errors.New("this job has no listed release, so leave the field out")
	}
	tree, err := r.Release(release)
	if err != nil {
		return own, err
	}
	return tree, nil
}

func (r *Receiver) checker(tree Tree) *checker {
	c := &checker{src: tree.Source}
	if r.Dependency != nil {
		c.dependency = func(name string) ([]byte, error) { return r.Dependency(tree.Commit, name) }
	}
	return c
}

// SubmitExternal finalises the job for an agent that gave its result to the tracker's own tools.
func (r *Receiver) SubmitExternal(summary string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := digestOf(summary)
	if r.accepted == nil {
		summary = text.Clip(strings.ToValidUTF8(summary, "\uFFFD"), 3990)
		s := advisory.Submission{Verdict: advisory.NeedsReview, Confidence: advisory.Low, Summary: summary}
		r.accepted, r.final = &Accepted{Submission: s, Evidence: r.evidence, Checks: r.checks, External: true}, id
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
