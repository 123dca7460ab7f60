package deliver

import (
	"cmp"

	"triagebox/internal/host/outbox"
	"triagebox/internal/text"
)

// take locks the entry and only then reads it, so it sees all that an earlier holder did.
func take(e *outbox.Entry) error {
	if err := e.Acquire(false); err != nil {
		return err
	}
	err := e.Load()
	if err != nil {
		e.Close()
	}
	return err
}

func statusOf(e *outbox.Entry, err error) Status {
	d := e.Record.Delivery
	s := Status{Name: e.Name, ReportID: text.Line(d.ReportID, 128), Outcome: cmp.Or(d.Verdict, "not triaged"), Problem: e.Record.LastError}
	if err != nil {
		s.Problem = text.Line(err.Error(), 1000)
	}
	return s
}
