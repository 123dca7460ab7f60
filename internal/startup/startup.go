// Package startup spares a job's processes the initialisation of libraries that they never call.
//
// A job starts the binary about twenty times, and Go initialises every linked package each time. For the
// libraries below that is half of a start's time and memory. Go has no switch for it, so this package marks
// their initialisation as done, in the runtime's own record. Tests check that each command here imports no
// library that it skips, and that the mark still works.
//
// It runs before those libraries because Go initialises packages in order of name once their imports are
// ready, and they all wait for package unicode. So it must import nothing that needs unicode.
package startup

import (
	"os"
	"slices"
)

// A library is a set of packages, as one bit.
type library uint

const (
	gitLab library = 1 << iota
	modelSDKs
	documents
	images
	schemas
	dns
)

// A command lists the packages that do its work, and the libraries that those import.
type command struct {
	args     []string
	packages []string
	needs    library
}

// commands are those that every job runs. Any other gets all libraries.
func commands() []command {
	root := []string{"stages/driver", "internal/admin/drill/exercise"}
	trackers := []string{"internal/courier/gitlab", "internal/courier/mcp", "internal/courier/queue"}
	return []command{
		{[]string{"config"}, root, 0},
		{[]string{"prepare"}, root, 0},
		{[]string{"run"}, root, 0},
		{[]string{"cleanup"}, root, 0},
		{[]string{"supervisor"}, root, 0},
		{[]string{"triage"}, []string{"internal/admin/local", "internal/admin/batch"}, 0},
		{[]string{"worker"}, []string{"internal/worker"}, schemas | dns},
		{[]string{"courier", "policy"}, []string{"internal/policyfile"}, 0},
		{[]string{"courier", "judge"}, []string{"internal/judge"}, 0},
		{[]string{"courier", "source"}, []string{"internal/courier/source", "internal/courier/localdir"}, 0},
		{[]string{"courier", "page"}, []string{"internal/courier/page"}, 0},
		{[]string{"courier", "upload"}, []string{"internal/courier/artifacts"}, 0},
		{[]string{"courier", "fetch-report"}, trackers, gitLab | schemas},
		{[]string{"courier", "queue-of-issues"}, trackers, gitLab | schemas},
		{[]string{"courier", "deliver"}, trackers, gitLab | schemas},
		{[]string{"guest", "probe"}, []string{"internal/guest/probe"}, dns},
		{[]string{"guest", "script"}, []string{"internal/guest"}, 0},
		{[]string{"guest", "replay"}, []string{"internal/guest"}, 0},
		{[]string{"guest", "pack"}, []string{"internal/guest"}, 0},
		{[]string{"agent"}, []string{"internal/guest/agent"}, modelSDKs | documents | schemas},
	}
}

// unneeded returns the libraries that a process with these arguments never calls.
func unneeded(args []string) library {
	if len(args) > 2 && args[0] == "--policy" {
		args = args[2:]
	}
	for _, c := range commands() {
		if len(args) >= len(c.args) && slices.Equal(args[:len(c.args)], c.args) {
			return ^c.needs
		}
	}
	return 0
}

func init() {
	skip := unneeded(os.Args[min(1, len(os.Args)):])
	for _, p := range costly() {
		if skip&p.library != 0 {
			*p.state = initialised
		}
	}
}
