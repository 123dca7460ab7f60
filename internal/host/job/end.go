package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"triagebox/internal/dossier"
	"triagebox/internal/host/errand"
	"triagebox/internal/host/outbox"
	"triagebox/internal/secret"
	"triagebox/internal/text"
)

// end seals the job's results, whatever its cause, and tells the tracker. It returns the job's result.
func (j *job) end(ctx context.Context, cause error, c clock) error {
	defer errand.Dismiss()
	_ = os.Remove(j.dir.Path(ballastFile))
	cause = errors.Join(cause, j.records.close())
	outcome, reason := outcomeOf(cause), ""
	if cause != nil {
		reason = text.Line(secret.NewSet(secret.Short, j.secrets...).Redact(text.PlainCause(cause.Error())), 1000)
	}
	if cause != nil && outcome == dossier.OutcomeCompleted {
		j.log.Printf("nothing to do: %s", reason)
		cause = nil
	}
	j.predicate().Ended, j.predicate().Cost = time.Now().UTC(), j.records.cost()
	if j.journal.conclude(outcome, reason); j.journal.Delivery != nil {
		j.tracker.PrepareDeliver()
	}
	// Without a saved journal a crash from here on would report a failure, so sealing is still worth trying.
	_ = j.journal.save(j.dir)
	entry, err := j.journal.settle(j.dir, j.say)
	if err == nil {
		j.log.Printf("dossier signed; this host keeps a copy in %s", j.dir.Results())
	}
	if entry != nil {
		entry.Tracker = j.tracker
		err = j.send(ctx, entry, c)
	}
	return errors.Join(cause, err)
}

func (j *job) send(ctx context.Context, entry *outbox.Entry, c clock) error {
	if !c.cutoff.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, c.postBy(time.Now()), errors.New("the tracker had not answered when the job's time ran out"))
		defer cancel()
	}
	if j.journal.Delivery.Failure != "" || ctx.Err() != nil {
		// The job's own failure is the news. What can't be left now waits in the outbox.
		ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), 5*time.Second, errors.New("the tracker did not answer in 5 seconds"))
		defer cancel()
		_ = entry.Send(ctx, func(string) {})
		return nil
	}
	if err := entry.Send(ctx, j.say); err != nil {
		return fmt.Errorf("the advisory was not posted: %w\nIt is in the job's artifacts and in this host's outbox, from where `triagebox deliver` posts it", err)
	}
	j.log.Printf("advisory posted to report %s", j.desc.ReportID)
	return nil
}
