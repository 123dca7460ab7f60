// Package tracker says what a job needs of the place that reports come from and advisories go to.
// Root opens one with package trackers.
package tracker

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/report"
)

// ErrNoReport marks an id that names no report in the tracker: a mistake of whoever gave it.
var ErrNoReport = errors.New("no such report")

// ErrNoProof marks a retest of a report that has no saved reproducer.
var ErrNoProof = errors.New("there is nothing to retest")

// Tracker reads one report and takes its advisory. It has no way to change a report's status,
// severity, labels or assignee.
type Tracker interface {
	// Hints returns nothing of the report's text, so it may run before the checks.
	Hints(ctx context.Context, req Request) (Hints, error)
	// Fetch returns the report unparsed, or a *Skip when it needs no triage now.
	Fetch(ctx context.Context, req Request) (*Fetched, error)
	// Deliver makes one attempt, and is safe to repeat. A *retry.Transient error is worth another.
	Deliver(ctx context.Context, d *Delivery) error
}

// Hints is what can pick a report's target.
type Hints struct {
	Labels []string
	// Target is the one that someone asked for in an earlier triage.
	Target string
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
	// Target is the job's, and Ref the one that it was asked for. A report is triaged again when either changes.
	// What was asked for sticks to the report.
	Target, Ref string
	TargetAsked bool
	// Retest, if set, asks for no triage but for a replay of the saved reproducer on that ref.
	Retest string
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
	// Ref is the one to work on: the job's own, a reviewer's, or an earlier job's. Empty means the default.
	Ref string
	// Review is set once a reviewer has asked for another look.
	Review *report.Review
	// Retest makes the job a retest, which its own request or a reviewer has asked for.
	Retest *Retest
}

// Retest is a saved proof to replay. An empty Ref means the default.
type Retest struct {
	Ref string
	// Advisory is each proof's advisory.json in a row, as the tracker kept them, and so is hostile.
	Advisory []byte
}

// RetestResult is what a retest showed: "affected", "not_affected" or "unknown".
type RetestResult struct {
	Ref    string `json:"ref,omitzero"`
	Status string `json:"status,omitzero"`
}

// Outcome is what a reviewer says a report turned out to be.
type Outcome struct {
	ReportID, URL string
	Valid         bool
	Created       time.Time
	Hints
}

// Original is a report as it arrived. Its labels came later, and so are only for picking its target.
type Original struct {
	Raw     report.Raw
	Created time.Time
	URL     string
	Labels  []string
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

	// Commit is set once the job has its source, and Cost if the policy has prices.
	Commit string      `json:"commit,omitzero"`
	Cost   *audit.Cost `json:"cost,omitzero"`
	// Retest is set for a retest. Its Markdown is then a reply, its Advisory is retest.json, and it has no verdict.
	Retest *RetestResult `json:"retest,omitzero"`

	// Failure is the host's reason why the report was not triaged. When it is set, nothing below is.
	Failure string `json:"failure,omitzero"`

	Verdict  string          `json:"verdict,omitzero"`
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
