// Package tracker says what a job needs of the place that reports come from and advisories go to.
// Root opens one with package trackers.
package tracker

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"triagebox/internal/report"
)

// ErrNoReport marks an id that names no report in the tracker: a mistake of whoever gave it.
var ErrNoReport = errors.New("no such report")

// Tracker reads one report and takes its advisory. It has no way to change a report's status,
// severity, labels or assignee.
type Tracker interface {
	// Labels returns the report's labels and nothing of its text, so it may run before the checks.
	Labels(ctx context.Context, req Request) ([]string, error)
	// Fetch returns the report unparsed, or a *Skip when it needs no triage now.
	Fetch(ctx context.Context, req Request) (*Fetched, error)
	// Deliver makes one attempt, and is safe to repeat. A *retry.Transient error is worth another.
	Deliver(ctx context.Context, d *Delivery) error
}

// Access is what a job was given to reach an MCP tracker.
type Access struct {
	URL   string `json:"url,omitzero"`
	Token string `json:"token,omitzero"`
}

// Request asks for the report that a job will triage.
type Request struct {
	ID string
	// Job is the job's random name, and JobURL its page.
	Job, JobURL string
	// Subject names the target and ref. A report is triaged again when it changes.
	Subject string
	// Force asks for a triage even if nothing changed.
	Force bool
	// Deadline is when the job ends at the latest. Its claim on the report lapses then.
	Deadline time.Time
	// Webhook is the pipeline's id if a webhook started it, else 0. Our own note fires webhooks, so
	// such a pipeline does not repeat a triage that failed, unless its own job is retried.
	Webhook int64
	// Log, if set, is told of each pause before another attempt.
	Log func(string) `json:"-"`
}

// Fetched is a report and the digest of what a triage of it depends on.
type Fetched struct {
	Raw         report.Raw
	Fingerprint string
}

// Delivery is the outcome of a job, as the outbox stores it.
type Delivery struct {
	Version     int       `json:"version"`
	Job         string    `json:"job"`
	JobURL      string    `json:"job_url,omitzero"`
	ReportID    string    `json:"report_id"`
	Fingerprint string    `json:"fingerprint,omitzero"`
	Time        time.Time `json:"time"`
	Access      Access    `json:"access,omitzero"`

	// Failure is the host's reason why the report was not triaged. When it is set, nothing below is.
	Failure string `json:"failure,omitzero"`

	Verdict  string          `json:"verdict,omitzero"`
	Commit   string          `json:"commit,omitzero"`
	Markdown string          `json:"markdown,omitzero"`
	Advisory json.RawMessage `json:"advisory,omitzero"`
	Calls    []Call          `json:"calls,omitzero"`
}

// Call is a write to an MCP server that the gate acknowledged and held.
type Call struct {
	// Server is the name of an [[mcp]] table, or empty for the tracker.
	Server    string          `json:"server,omitzero"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	// Sent is set by Deliver, so that a later attempt does not repeat the call.
	Sent bool `json:"sent,omitzero"`
}

// Skip says that a report needs no triage now. The job ends well and spends nothing.
type Skip struct{ Reason string }

func (s *Skip) Error() string { return s.Reason }
