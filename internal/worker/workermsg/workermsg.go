// Package workermsg holds all that the supervisor and the worker say to each other. What the worker sends
// is bounded and typed, and never names a path or a command of the host.
package workermsg

import (
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/secret"
	"triagebox/internal/tracker"
	"triagebox/internal/upstream"
	"triagebox/internal/wire"
)

// Command is the hidden command that runs the worker. Its argument is the source's directory.
const Command = "worker"

// FileRelay is the inherited socket on which the worker asks a courier for reads from an MCP tracker.
const FileRelay = 0

// MaxFrame bounds one message.
const MaxFrame = 128 << 20

// None is the request or the reply of a call that has none.
type None struct{}

// What the supervisor asks of the worker, in a job's order.
const (
	// Open makes a token valid. One is valid at a time.
	Open wire.Method[Permit, None] = "open"
	// Drain returns once every attempt made so far has been recorded.
	Drain wire.Method[None, None] = "drain"
	// Revoke ends the token, and then drains.
	Revoke wire.Method[None, Used] = "revoke"
	// Parse reads the report.
	Parse wire.Method[report.Raw, Parsed] = "parse"
	// Advise proves the accepted submission by the given time. The result comes as a call of Keep.
	Advise wire.Method[time.Time, None] = "advise"
)

// What the worker may ask of the supervisor, from the script's start to the end of Advise.
const (
	// Replay runs the guest's "replay" step in a fresh sandbox with no network, and streams its output.
	Replay wire.Method[Run, RunEnd] = "replay"
	// Observe asks what only the supervisor knows for an advisory.
	Observe wire.Method[None, Observed] = "observe"
	// Closest takes a similar.Query as JSON, and streams the candidates. It works once, during Advise.
	Closest wire.Method[[]byte, None] = "closest"
	// Keep makes this the job's advisory, in place of any earlier one. It returns once that is on disk.
	Keep wire.Method[Advisory, None] = "keep"
)

// What the worker tells the supervisor at any time.
const (
	// KindRecord is an audit.Record.
	KindRecord = wire.FirstNotice + iota
	// KindTranscript is a line of transcript.jsonl.
	KindTranscript
	// KindLog is a line for the job log.
	KindLog
)

// Permit is everything that one gate token may do.
type Permit struct {
	Token    string
	Expires  time.Time
	ReportID string
	Report   []byte
	// Job is empty for the isolation checks, which run before there is one.
	Job Job

	Inference *policy.Inference
	Key       string
	Settings  upstream.Settings
	Tracker   *TrackerTools
	Servers   []Server
	// StubModel and StubTools put stubs behind the same handlers, so that nothing leaves the host.
	StubModel, StubTools bool
}

// Job is what the worker needs to prove a submission and to write its advisory.
type Job struct {
	ReportTitle string
	// WebURL is the repository's page. It and URL, the job's, may be empty.
	Commit, WebURL, URL string
	Reviewer            string
	SourceFiles         int
	Target              policy.Target
	Past
	Agent policy.Agent
	// NoEnvironment says why the policy's fetch or build failed, if one did. Then nothing can be run.
	NoEnvironment string
	// HasOthers says that there may be other reports to compare with, and OnlyRepository that all are on this one.
	HasOthers, OnlyRepository bool
	// Secrets recognises the job's credentials, most of which the worker must not hold.
	Secrets secret.Set
}

// Parsed is a report in our own format, with its attachments.
type Parsed struct {
	Report *report.Report
	Files  []report.File
	// ToOpen, if set, is the input of the guest's "open" step, whose output a second Parse needs.
	ToOpen []byte
	// ToRead names the files that are unread until the agent opens them.
	ToRead []string
}

// Used is what a token was used for.
type Used struct {
	Requests, BytesSent int64
	Tokens              audit.Usage
	Submitted           bool
	// Refusal is the category, if a provider refused the last call.
	Refusal string
}

// Run asks for one sandbox.
type Run struct {
	// Purpose names the run in the audit log.
	Purpose string
	// Commit picks the tree. When it is empty, that is the source under triage.
	Commit    string
	SkipBuild bool
	// Input is for the step. The supervisor does not read it.
	Input []byte
}

// RunEnd is how the step ended.
type RunEnd struct {
	ExitCode int
	// Problem is set unless the step ended by itself, within the limits.
	Problem string
	// NoEnvironment says that the tree or its dependencies could not be had, and OutOfTime that the job's
	// time ran out or that it was cancelled.
	NoEnvironment, OutOfTime bool
}

// Observed is the supervisor's part of an advisory.
type Observed struct {
	Cost *audit.Cost
	// Unread lists the parts of the report that have gone unread so far.
	Unread  []report.Unread
	Notices []string
	// Refused holds the agent's refusals, and Unlisted counts the attempts in those that were not kept in memory.
	Refused  []audit.Record
	Unlisted int64
}

// Advisory is a job's answer, redacted and rendered.
type Advisory struct {
	Verdict, Severity, Summary string
	Top                        Top
	// Files are for the results, by name. The supervisor does not read them.
	Files map[string][]byte
	// Calls are the writes to MCP servers that the gate held back.
	Calls []tracker.Call
}

// Top is what an advisory leads with, for the dossier. Each field is one line of plain text.
type Top struct {
	Headline string `json:"headline,omitzero"`
	Ref      string `json:"ref,omitzero"`
	Severity string `json:"severity,omitzero"`
	Reason   string `json:"reason,omitzero"`
	Checks   string `json:"checks,omitzero"`
	NextStep string `json:"next_step,omitzero"`
}

// The files that an advisory may have. Trackers are given the first two.
const (
	FileJSON       = "advisory.json"
	FileMarkdown   = "advisory.md"
	FileSARIF      = "advisory.sarif"
	FileFix        = "fix.patch"
	FileReproducer = "reproducer.patch"
	FileOSV        = "advisory.osv.json"
	// A retest has these in place of the others.
	FileRetest         = "retest.json"
	FileRetestMarkdown = "retest.md"
)

// Files lists them.
func Files() []string {
	return []string{FileJSON, FileMarkdown, FileSARIF, FileFix, FileReproducer, FileOSV, FileRetest, FileRetestMarkdown}
}
