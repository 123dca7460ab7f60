// Package worker is the unprivileged process that reads what strangers wrote: the sandbox's requests and
// packets, the report and the submission. It holds the model and MCP credentials and no others.
//
// The supervisor drives it through a Worker, one request at a time. What comes back is bounded, typed,
// and never names a path or command of the host.
package worker

import (
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/tracker"
	"triagebox/internal/upstream"
	"triagebox/internal/wire"
	"triagebox/internal/worker/proxy"
	"triagebox/internal/worker/tools"
)

// Command is the hidden command that runs Main.
const Command = "worker"

// The descriptors that the worker inherits.
const (
	fdSupervisor = 3
	fdSource     = 4
)

const maxFrame = 128 << 20

const (
	// Requests, from the supervisor.
	kindOpen wire.Kind = iota + 1
	kindParse
	kindDrain
	kindRevoke

	// One of these answers each request.
	kindReply
	kindError

	// These come at any time, in order with the answers.
	kindRecord
	kindTranscript
)

// Grant is everything that one gate token may do.
type Grant struct {
	Token    string
	Expires  time.Time
	ReportID string
	Report   []byte

	Inference *policy.Inference
	Key       string
	Settings  upstream.Settings
	Tracker   *tools.Upstream
	Servers   []tools.Upstream

	// Probe puts stubs behind the same handlers, so that nothing leaves the host.
	Probe bool
}

// Parsed is a report in our own format, with its attachments.
type Parsed struct {
	Report *report.Report
	Files  []report.File
}

// Outcome is what a grant was used for.
type Outcome struct {
	Totals proxy.Totals
	// Intake is nil when no submission was accepted.
	Intake *advisory.Intake
	Calls  []tracker.Call
}
