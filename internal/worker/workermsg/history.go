package workermsg

import (
	"time"

	"triagebox/internal/gitref"
	"triagebox/internal/wire"
)

// What the supervisor asks of the worker about other commits.
const (
	// Name returns those of the releases that the report names.
	Name wire.Method[Naming, []gitref.Named] = "name"
	// Retest replays a saved reproducer, in place of a script and Advise. Its files come as a call of Keep.
	Retest wire.Method[RetestRequest, Retested] = "retest"
)

// What the worker may ask about them, while it may ask for replays.
const (
	// Tree returns the directory that holds a commit's files until the job ends.
	Tree wire.Method[string, string] = "tree"
	// History streams a line for each commit, newest first, with its parents.
	History wire.Method[gitref.Query, None] = "history"
)

// MaxNamed bounds the releases that a report can have put in its sandbox.
const MaxNamed = 3

// Past is a job's repository beyond the source under triage.
type Past struct {
	// Ref is the branch or tag under triage.
	Ref string
	// Uncommitted says that the source is a directory, which may differ from its commit.
	Uncommitted bool
	// Releases are the listed ones, newest first. Named are those among them that the report names.
	Releases, Named []gitref.Named
	Bisect          bool
}

// Naming is report.json, and the listed releases.
type Naming struct {
	Report   []byte
	Releases []gitref.Named
}

// RetestRequest is a saved advisory.json, and where to try it. The first ref is the source under triage.
type RetestRequest struct {
	Job   Job
	Saved []byte
	Refs  []gitref.Named
	Until time.Time
}

// Retested is how a retest went.
type Retested struct {
	ReportID string
	Passed   bool
}
