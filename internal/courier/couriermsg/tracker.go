package couriermsg

import (
	"triagebox/internal/checkup"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
	"triagebox/internal/upstream"
)

// Upstream is GitLab, a tracker or an MCP server, with the content of the files that the policy names for it.
type Upstream struct {
	// Policy holds only the tables that concern this upstream.
	Policy *policy.Policy
	// Access has a URL only for an MCP tracker, and that is as the job gave it.
	tracker.Access
	Settings upstream.Settings
}

// To is a request that goes to one upstream.
type To[Request any] struct {
	Upstream Upstream
	Request  Request
}

// Progress is a delivery's calls after an attempt, with those that were sent marked so.
type Progress struct{ Calls []tracker.Call }

// Relay asks a courier to serve the worker's reads from an MCP tracker, on the socket that it inherits.
type Relay struct{ ReportID string }

// The errands of a job and of the outbox.
const (
	// ReadEvent gives the id of the report that a webhook's payload is about. It needs no credential.
	ReadEvent Errand[To[[]byte], string] = "read-event"
	// AdmitAccess judges a job's URL and token for an MCP tracker, and sends nothing.
	AdmitAccess Errand[To[None], None] = "admit-access"

	ReadHints   Errand[To[tracker.Request], tracker.Hints]   = "read-hints"
	FetchReport Errand[To[tracker.Request], tracker.Fetched] = "fetch-report"
	RelayReads  Errand[To[Relay], None]                      = "relay-reads"
	Deliver     Errand[To[tracker.Delivery], *Progress]      = "deliver"
	// SendCalls sends the writes that were held for one [[mcp]] server, and says how many it took.
	SendCalls Errand[To[tracker.Delivery], int] = "send-calls"
)

// The errands of `backtest`. Neither writes.
const (
	ListOutcomes Errand[To[None], []tracker.Outcome]           = "list-outcomes"
	ReadOriginal Errand[To[tracker.Request], tracker.Original] = "read-original"
)

// The errands of `doctor` and `drill`. None of them writes.
const (
	CheckGitLab    Errand[To[None], []checkup.Check] = "check-gitlab"
	CheckJobLogs   Errand[To[None], []checkup.Check] = "check-job-logs"
	CheckPipelines Errand[To[None], []checkup.Check] = "check-pipelines"
	CheckTracker   Errand[To[None], []checkup.Check] = "check-tracker"
	CheckServer    Errand[To[None], []checkup.Check] = "check-server"
)

// WeighProofs compares the advisory.json that stands with a rerun's, in that order.
const WeighProofs Errand[[2][]byte, Proofs] = "weigh-proofs"

// Proofs says whether the rerun lacks a proof that the other advisory has, and whether it adds one.
type Proofs struct{ Lacks, Adds bool }
