package job

import (
	"time"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/wire"
)

// SupervisorCommand is the hidden command that runs Supervise.
const SupervisorCommand = "supervisor"

// protocolVersion guards a running job against an upgrade of the binary between its stages.
const protocolVersion = 1

const maxFrame = 64 << 20

// The descriptors that the supervisor inherits. Its description comes on standard input.
const (
	fdLock     = 3
	fdListener = 4
)

// A client sends one request. It then gets log and data frames, and last a status.
const (
	kindRequest wire.Kind = iota + 1
	kindLog
	kindData
	kindStatus
)

type operation string

const (
	opPrepare operation = "prepare"
	opLoad    operation = "load"
	opImport  operation = "import"
	opRun     operation = "run"
	opAfter   operation = "after"
	opExport  operation = "export"
	opFail    operation = "fail"
	opPing    operation = "ping"
	opClose   operation = "close"
)

type request struct {
	Version   int
	Operation operation
	Step      Step
	// Limit, when it is set, is how long after its start the caller will stop the step.
	Limit     time.Duration
	Selection guestmsg.Selection
	// Archive is a file in the job's directory.
	Archive string
	Failure *Failure
}

type status struct {
	Failure *Failure
}
