package job

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"triagebox/internal/dossier"
	"triagebox/internal/durable"
	"triagebox/internal/host/outbox"
	"triagebox/internal/host/signing"
	"triagebox/internal/host/spend"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
	"triagebox/internal/worker/workermsg"
)

// Files in a job's directory.
const (
	journalFile = "journal.json"
	// spareFile is the journal as it stood before the report was claimed. If the journal is lost, it says whom to tell.
	spareFile = "journal.spare"
	// cancelledFile keeps a crash from undoing a cancel, which the journal learns of only when the job ends.
	cancelledFile = "cancelled"
	supervisorLog = "supervisor.log"
	// ballastFile holds disk space back, so that a job can still seal and queue its advisory on a full disk.
	ballastFile = "ballast"
	ballastSize = 4 << 20
)

// journal is what to seal and deliver if the job ended now, so that whoever finds the directory after a crash
// can finish the work. Each save adds a line to its file, and the last whole line counts: a torn write
// spoils no earlier one.
type journal struct {
	Version   int               `json:"version"`
	Policy    *policy.Policy    `json:"policy"`
	Predicate dossier.Predicate `json:"predicate"`
	// Files are the advisory's.
	Files map[string][]byte `json:"files,omitzero"`
	// Delivery is nil when the tracker is to be told nothing.
	Delivery *tracker.Delivery `json:"delivery,omitzero"`

	// The phases fill in these parts of the ending, and conclude derives the fields above from them.
	recipient *tracker.Delivery
	advisory  *workermsg.Advisory
	cleared   bool
	exercise  Exercise
	hasSpare  bool
}

func (j *journal) conclude(outcome, reason string) {
	p := &j.Predicate
	p.Outcome, p.Reason = outcome, reason
	if a := j.advisory; a != nil {
		p.Verdict, p.Severity, p.Summary, p.Top, j.Files = a.Verdict, a.Severity, a.Summary, a.Top, a.Files
	}
	if j.recipient != nil && j.Policy.Tracker.Kind == policy.TrackerGitLab && p.Report.ID != "" {
		p.Report.URL = j.Policy.GitLab.URL + "/" + j.Policy.Tracker.Project + "/-/issues/" + p.Report.ID
	}
	j.Delivery = deliveryFor(ending{j.recipient, outcome, reason, p.Source.Commit, j.advisory, j.cleared})
}

func (j *journal) account() spend.Account {
	return spend.Account{Policy: j.Policy, Job: j.Predicate.Job, Started: j.Predicate.Started}
}

func (j *journal) save(d Dir) error {
	j.Version = 1
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	add := func() error {
		f, err := os.OpenFile(d.Path(journalFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		_, err = f.Write(append([]byte("\n"), data...))
		return errors.Join(err, f.Close())
	}
	if err = add(); errors.Is(err, syscall.ENOSPC) && j.advisory != nil && os.Remove(d.Path(ballastFile)) == nil {
		err = add()
	}
	if err == nil && j.Delivery != nil && !j.hasSpare {
		j.hasSpare = os.WriteFile(d.Path(spareFile), data, 0o600) == nil // a full disk must not cost the journal itself
	}
	if err != nil {
		return fmt.Errorf("can't write the job's state: %w; free some space under state_dir", err)
	}
	return nil
}

// syncJournal returns once the journal would outlast a power cut. Whatever others will rely on comes after
// it: a claim on a report, or the word that a submission was accepted.
func (d Dir) syncJournal() error {
	if err := durable.Sync(string(d), journalFile, spareFile, ".", ".."); err != nil {
		return fmt.Errorf("can't write the job's state to disk: %w; check the disk of state_dir", err)
	}
	return nil
}

// settle seals the results and queues the delivery. The entry is nil when there is nothing to send.
func (j *journal) settle(d Dir, log func(string)) (entry *outbox.Entry, err error) {
	if j.Predicate.Ended.IsZero() {
		j.Predicate.Ended, j.Predicate.Cost = time.Now().UTC(), j.account().Recorded()
	}
	if !d.Sealed() {
		if err := j.seal(d, log); err != nil {
			return nil, fmt.Errorf("can't seal the dossier: %w", err)
		}
		logSummary(d, j.Predicate)
	}
	if j.Delivery != nil {
		j.Delivery.Time, j.Delivery.Cost = j.Predicate.Ended, j.Predicate.Cost
		if data, ok := j.Files[workermsg.FileJSON]; ok && j.Delivery.Failure == "" {
			j.Delivery.Advisory = data // as it was signed: nested in the journal it loses its layout
		}
		if entry, err = outbox.Open(j.Policy).Put(*j.Delivery); err != nil {
			return nil, fmt.Errorf("can't store the advisory for delivery: %w", err)
		}
	}
	_ = os.Remove(d.Path(spareFile))
	_ = os.Remove(d.Path(journalFile)) // if it stays, the delivery is repeated, which is harmless
	return entry, nil
}

func (j *journal) seal(d Dir, log func(string)) error {
	errs := []error{os.MkdirAll(d.Results(), 0o700)}
	for name, data := range j.Files {
		errs = append(errs, os.WriteFile(filepath.Join(d.Results(), name), data, 0o644))
	}
	for _, name := range []string{AuditFile, TranscriptFile} {
		errs = append(errs, dropTornLine(filepath.Join(d.Results(), name)))
	}
	if j.exercise != nil {
		errs = append(errs, j.exercise.Report(d.Results(), j.Predicate))
	}
	key, err := signing.LoadKey(d.stateDir())
	if err := errors.Join(append(errs, err)...); err != nil {
		return err
	}
	return signing.Seal(d.Results(), j.Predicate, key, signing.InCourier(log))
}

// ErrJournalLost is told once: the job is removed all the same.
var ErrJournalLost = errors.New("the job's journal was lost, and with it any advisory")

// recover settles what a dead supervisor could not. The caller holds the directory's lock.
func (d Dir) recover(ctx context.Context, send bool) error {
	data, err := os.ReadFile(d.Path(journalFile))
	spare, _ := os.ReadFile(d.Path(spareFile))
	if missing := errors.Is(err, fs.ErrNotExist); missing && (spare == nil || d.Sealed()) {
		return nil
	} else if err != nil && !missing {
		return err
	}
	if j := lastWholeLine(data); j != nil {
		return j.finish(ctx, d, send)
	}
	j := lastWholeLine(spare)
	if j == nil || j.Delivery == nil {
		return fmt.Errorf("%w. No tracker was told: trigger its report again with TRIAGE_FORCE=true", ErrJournalLost)
	}
	j.Predicate.Reason, j.Delivery.Failure = ErrJournalLost.Error(), ErrJournalLost.Error()
	if err := j.finish(ctx, d, true); err != nil {
		return err
	}
	return fmt.Errorf("%w. Report %s is told so, which frees it: trigger it again", ErrJournalLost, j.Delivery.ReportID)
}

func (j *journal) finish(ctx context.Context, d Dir, send bool) error {
	_ = os.Remove(d.Path(ballastFile))
	if j.Predicate.Verdict == "" && !d.Sealed() { // an advisory that the journal doesn't know may be half written
		for _, name := range workermsg.Files() {
			_ = os.Remove(filepath.Join(d.Results(), name))
		}
	}
	if _, err := os.Stat(d.Path(cancelledFile)); err == nil && j.Predicate.Ended.IsZero() {
		j.Predicate.Outcome, j.Predicate.Reason = dossier.OutcomeCancelled, errCancelled.Message
		j.Delivery = deliveryFor(ending{recipient: j.Delivery, outcome: dossier.OutcomeCancelled, reason: errCancelled.Message, commit: j.Predicate.Source.Commit})
	}
	entry, err := j.settle(d, func(string) {})
	if entry == nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 10*time.Second, errors.New("the tracker did not answer in 10 seconds"))
	defer cancel()
	if !send {
		cancel()
	}
	_ = entry.Send(ctx, func(string) {}) // what is not sent stays in the outbox for `triagebox deliver`
	return nil
}

func lastWholeLine(data []byte) *journal {
	for _, line := range slices.Backward(bytes.Split(data, []byte("\n"))) {
		if j := new(journal); json.Unmarshal(line, j) == nil && j.Policy != nil {
			return j
		}
	}
	return nil
}
