// Package dossier is the format of the proof that comes with a job's results.
//
// A dossier is an in-toto statement in a DSSE envelope. Its subjects are the result files and its
// predicate says how the job was confined. A page shows the same facts to people.
package dossier

import (
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/policy"
	"triagebox/internal/worker/workermsg"
)

// Version is the format of the predicate.
const Version = 1

// Files in a result directory.
const (
	EnvelopeFile = "dossier.json"
	PageFile     = "dossier.html"
	AuditFile    = "audit.jsonl"
)

// Values of Predicate.Kind.
const (
	KindTriage = "triage"
	KindDrill  = "drill"
)

// Values of Predicate.Outcome.
const (
	OutcomeCompleted   = "completed"
	OutcomeFailed      = "failed"
	OutcomeQuarantined = "quarantined"
	OutcomeCancelled   = "cancelled"
)

// Predicate is what the host states about one job.
type Predicate struct {
	Version   int       `json:"version"`
	Triagebox string    `json:"triagebox"`
	Job       string    `json:"job"`
	Kind      string    `json:"kind"`
	Started   time.Time `json:"started"`
	Ended     time.Time `json:"ended"`
	Outcome   string    `json:"outcome"`
	// Reason says why the job did not complete.
	Reason   string        `json:"reason,omitzero"`
	Verdict  string        `json:"verdict,omitzero"`
	Severity string        `json:"severity,omitzero"`
	Summary  string        `json:"summary,omitzero"`
	Top      workermsg.Top `json:"advisory,omitzero"`

	PolicyDigest string `json:"policy_digest"`
	// ConfigDigest covers all that a drill vouches for.
	ConfigDigest   string         `json:"config_digest"`
	Runtime        string         `json:"runtime"`
	RuntimeVersion string         `json:"runtime_version"`
	Image          Image          `json:"image"`
	Mounts         []policy.Mount `json:"mounts,omitzero"`

	Report   Report    `json:"report"`
	Source   Source    `json:"source"`
	Pipeline *Pipeline `json:"pipeline,omitzero"`
	Reviewer string    `json:"reviewer,omitzero"`
	Model    string    `json:"model,omitzero"`

	Checks []audit.Check `json:"checks"`
	// FirstChecks counts the checks that were made before anything was loaded. They come first.
	FirstChecks int   `json:"first_checks,omitzero"`
	Drill       Drill `json:"drill"`
	Usage       Usage `json:"usage"`
	// Cost is absent when the policy has no prices.
	Cost *audit.Cost `json:"cost,omitzero"`
}

// Image is the sandbox's root filesystem.
type Image struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// Report is the report under triage.
type Report struct {
	ID     string `json:"id"`
	Title  string `json:"title,omitzero"`
	Digest string `json:"digest,omitzero"`
	// URL is the page. The host builds it from the policy.
	URL   string `json:"url,omitzero"`
	Input *Input `json:"input,omitzero"`
}

// Input is what a batch made a job of. The digest changes with whatever calls for another triage.
type Input struct {
	File   string `json:"file"`
	Digest string `json:"digest"`
	Code   string `json:"code,omitzero"` // the flags that chose the source
}

// Source is the code under triage.
type Source struct {
	Repository string `json:"repository,omitzero"`
	Commit     string `json:"commit,omitzero"`
}

// Pipeline is the CI job that asked for the triage.
type Pipeline struct {
	Project    string `json:"project"`
	Ref        string `json:"ref"`
	Commit     string `json:"commit"`
	URL        string `json:"url,omitzero"`
	PipelineID int64  `json:"pipeline_id"`
	JobID      int64  `json:"job_id"`
}

// Drill says whether a drill has passed for the job's ConfigDigest.
type Drill struct {
	Passed bool      `json:"passed"`
	Time   time.Time `json:"time,omitzero"`
	Job    string    `json:"job,omitzero"`
}

// Usage is what the job sent to the model.
type Usage struct {
	Requests  int64       `json:"requests"`
	BytesSent int64       `json:"bytes_sent"`
	Tokens    audit.Usage `json:"tokens"`
}

// CountPassed says how many of the checks passed.
func CountPassed(checks []audit.Check) int {
	n := 0
	for _, c := range checks {
		if c.Status == audit.Passed {
			n++
		}
	}
	return n
}
