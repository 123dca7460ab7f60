package deliver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"triagebox/internal/host/outbox"
	"triagebox/internal/text"
)

// take locks the entry and only then reads it, so it sees all that an earlier holder did.
func take(e *outbox.Entry) error {
	if err := e.Acquire(false); err != nil {
		return err
	}
	err := load(e)
	if err != nil {
		e.Close()
	}
	return err
}

// load reads the entry. To send it, Acquire must come first.
func load(e *outbox.Entry) error {
	data, err := os.ReadFile(e.File())
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &e.Record); err != nil {
		return fmt.Errorf("%s is damaged: %w", e.File(), err)
	}
	if e.Record.Version != outbox.Version {
		return fmt.Errorf("%s has version %d, and this triagebox reads version %d: upgrade it", e.File(), e.Record.Version, outbox.Version)
	}
	e.Record.Delivery.Advisory = e.Record.Advisory
	return nil
}

func statusOf(e *outbox.Entry, err error) Status {
	d := e.Record.Delivery
	s := Status{Name: e.Name, ReportID: text.Line(d.ReportID, 128), Outcome: cmp.Or(d.Verdict, "not triaged"), Problem: e.Record.LastError}
	if err != nil {
		s.Problem = text.Line(err.Error(), 1000)
	}
	return s
}
