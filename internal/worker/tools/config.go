// Package tools is the MCP server that a sandbox sees.
//
// It serves the gate's own four tools and the allowlisted tools of upstream servers. Nothing of a request
// travels on: a read is rebuilt from the arguments that passed, and a write is acknowledged and held for the
// host to deliver. The decisions are in request.go, for the envelope, and arguments.go.
package tools

import (
	"triagebox/internal/audit"
	"triagebox/internal/mcpclient"
	"triagebox/internal/tracker"
	"triagebox/internal/worker/workermsg"
)

// Config is what one grant may do over MCP.
type Config struct {
	ReportID string
	// Report is report.json.
	Report   []byte
	Receiver Receiver
	// Check tries a draft of the advisory, and says what to mend.
	Check func(arguments []byte) (feedback string, err error)
	// Keep stores the accepted submission and the held writes, before the agent is told. Both may be nil.
	Keep    func(held []tracker.Call) error
	Audit   audit.Sink
	Tracker *workermsg.TrackerTools
	// Relay makes the tracker's reads. It is nil in a local triage.
	Relay   mcpclient.Reader
	Servers []workermsg.Server
	// Probe answers listed reads from a stub, behind the same checks. Nothing leaves.
	Probe bool
}

// Receiver takes the job's writes. Its errors are for the agent.
type Receiver interface {
	AddEvidence(arguments []byte) error
	Submit(arguments []byte) error
	// SubmitExternal finalises the job for an agent that gave its result to the tracker's own tools.
	SubmitExternal(summary string) error
	Final() bool
}
