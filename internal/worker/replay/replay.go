// Package replay is the one operation behind every answer that the host proves: run this reproducer on
// that tree, with this patch, in a fresh sandbox, and say what happened.
//
// Whatever plans such runs takes a Func, so that its tests can replace the costly part.
package replay

import (
	"context"
	"time"

	"triagebox/internal/guest/guestmsg"
)

// Func makes one run. A fault of any kind is part of the Result, since every caller goes on without it.
type Func func(context.Context, Request) Result

// File is a file to write or delete, by its path from the tree's root.
type File = guestmsg.File

// Request describes one run. In order: Patch is written, the policy's build runs if there was a patch,
// Files are written, and Command runs. That build starts without what the cached one wrote in /work, since
// an incremental build may miss a change.
type Request struct {
	// Purpose ends the words "replay on" in the job log and the audit log. It holds no stranger's text.
	Purpose string
	// Commit picks the tree. When it is empty, that is the source under triage.
	Commit string
	Patch  []File
	// Files replace any of the same name.
	Files []File
	// Command is for the same shell as the agent's own commands. An empty one ends the run after the build.
	Command string
	// Marker is the text to look for in Command's output.
	Marker string
	// Timeout, if it is set, limits Command to less than agent.replay_timeout.
	Timeout time.Duration
	// SkipBuild leaves out the build, and what the cached build wrote in /work.
	SkipBuild bool
}

// Phase is a part of a run.
type Phase string

// The phases, in order.
const (
	// Environment is getting the tree, its dependencies and its first build.
	Environment Phase = "environment"
	// Setup is writing the files and running the policy's setup.
	Setup   Phase = "setup"
	Build   Phase = "build"
	Command Phase = "command"
)

// Result is what the host saw.
type Result struct {
	// Phase is the last one that began. ExitCode and Output are of that phase.
	Phase Phase
	// Completed says that every phase before Command succeeded, and that Command ended by itself within
	// the limits, whatever its exit code. Otherwise Problem says why not.
	Completed bool
	Problem   string
	// TimedOut says that Phase passed its time limit, and OutOfTime that the job's own time ran out.
	TimedOut, OutOfTime bool
	// Overwritten lists the files of Patch that the build changed.
	Overwritten []string
	ExitCode    int
	// Output may lack its middle. MarkerSeen is judged on all of it.
	Output     string
	MarkerSeen bool
	// Missing is a line of Command's output that says that a module or a program isn't there. It is set
	// only if the marker did not appear, and is then the likelier reason.
	Missing string
	Took    time.Duration
}
