package job

import (
	"errors"

	"triagebox/internal/dossier"
	"triagebox/internal/tracker"
	"triagebox/internal/worker/workermsg"
)

// ending is all that decides what a job's tracker is told.
type ending struct {
	// recipient is a delivery of which only the address counts. It is nil if no tracker is to hear of the job.
	recipient *tracker.Delivery
	// outcome is the dossier's, and reason says why the job did not complete.
	outcome, reason string
	commit          string
	// advisory is the worker's latest, and cleared says that the gate's rules were unchanged after the script.
	advisory *workermsg.Advisory
	cleared  bool
}

// deliveryFor is the one place that decides what is delivered. It returns nil for nothing.
func deliveryFor(e ending) *tracker.Delivery {
	if e.recipient == nil {
		return nil
	}
	d, a := *e.recipient, e.advisory
	d.Commit = e.commit
	switch {
	case a == nil && e.outcome == dossier.OutcomeCompleted: // the report needed no triage
		return nil
	case a == nil || !e.cleared || e.outcome == dossier.OutcomeCancelled:
		d.Failure, d.Verdict, d.Markdown, d.Advisory, d.Calls = e.reason, "", "", nil, nil
	case d.Retest != nil:
		d.Retest, d.Markdown = &tracker.RetestResult{Ref: d.Retest.Ref, Status: a.Verdict}, string(a.Files[workermsg.FileRetestMarkdown])
		d.Advisory = a.Files[workermsg.FileRetest]
	default:
		d.Verdict, d.Calls = a.Verdict, a.Calls
		d.Markdown, d.Advisory = string(a.Files[workermsg.FileMarkdown]), a.Files[workermsg.FileJSON]
	}
	return &d
}

// outcomeOf names how a cause ends a job.
func outcomeOf(cause error) string {
	_, skipped := errors.AsType[*tracker.Skip](cause)
	_, changed := errors.AsType[quarantine](cause)
	switch {
	case cause == nil || skipped:
		return dossier.OutcomeCompleted
	case changed:
		return dossier.OutcomeQuarantined
	case isCancel(cause):
		return dossier.OutcomeCancelled
	}
	return dossier.OutcomeFailed
}

func isCancel(cause error) bool {
	return errors.Is(cause, errCancelled) || errors.Is(cause, errAbandoned)
}
