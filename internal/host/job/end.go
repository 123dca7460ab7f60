package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/host/dossier"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
)

// end seals the job's results, whatever its cause, and tells the tracker. It returns the job's result.
func (j *job) end(ctx context.Context, cause error) error {
	j.phase = ended
	if j.worker != nil {
		j.worker.Close()
	}
	_ = os.Remove(j.dir.Path(ballastFile))
	cause = j.conclude(errors.Join(cause, j.records.close()))
	// Without a saved journal a crash from here on would report a failure, so sealing is still worth trying.
	_ = j.journal.save(j.dir)
	entry, err := j.journal.settle(j.dir)
	if err == nil {
		j.log.Printf("dossier signed; this host keeps a copy in %s", j.dir.Results())
	}
	switch {
	case entry == nil:
	case j.journal.Delivery.Failure != "":
		// The job's own failure is the news. A notice that can't be left now waits in the outbox.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = entry.Send(ctx, func(string) {})
	default:
		if err = entry.Send(ctx, func(line string) { j.log.Printf("%s", line) }); err != nil {
			err = fmt.Errorf("the advisory was not posted: %w\nIt is in the job's artifacts and in this host's outbox, from where `triagebox deliver` posts it", err)
		} else {
			j.log.Printf("advisory posted to report %s", j.desc.ReportID)
		}
	}
	j.result = errors.Join(cause, err)
	return j.result
}

// conclude writes the outcome into the journal. It returns nil for a cause that is no failure.
func (j *job) conclude(cause error) error {
	p := j.predicate()
	p.Ended, p.Outcome, p.Reason = time.Now().UTC(), dossier.OutcomeCompleted, ""
	if cause == nil {
		return nil
	}
	p.Reason = text.Line(advisory.Redact(cause.Error(), j.secrets), 1000)
	if _, ok := errors.AsType[*tracker.Skip](cause); ok {
		j.journal.Delivery = nil
		j.log.Printf("nothing to do: %s", p.Reason)
		return nil
	}
	_, changed := errors.AsType[quarantine](cause)
	switch {
	case changed:
		p.Outcome = dossier.OutcomeQuarantined
	case errors.Is(cause, errCancelled), errors.Is(cause, errAbandoned):
		p.Outcome = dossier.OutcomeCancelled
	default:
		p.Outcome = dossier.OutcomeFailed
	}
	if d := j.journal.Delivery; d != nil && d.Failure != "" {
		d.Failure = p.Reason
	}
	return cause
}
