// Package guestmsg holds what the host and the steps inside a sandbox say to each other.
package guestmsg

import (
	"strings"

	"triagebox/internal/inside"
)

// Args is the command line that runs one of the binary's steps, such as "script".
func Args(step string) []string { return []string{inside.Binary, "guest", step} }

// Script is what the "script" step reads on its standard input.
type Script struct {
	// Files are written or removed first.
	Files []File
	// Env is set for the shell alone, so that no job variable acts on our own binary.
	Env  []string
	Body string
}

// File is a file to write, or to remove. A relative path counts from the working directory.
type File struct {
	Path   string `json:"path"`
	Data   []byte `json:"data,omitzero"`
	Delete bool   `json:"delete,omitzero"`
}

// Selection is what the "pack" step reads on its standard input: globs, as in a job's artifacts.
type Selection struct {
	Paths, Exclude []string
}

// Replay is what the "replay" step reads on its standard input. Its parts are used in this order.
type Replay struct {
	Patch        []File
	Setup, Build string
	Files        []File
	Command      string
	// Signal starts each line by which the step tells how far it has come. A ReplayProgress follows, as JSON.
	Signal string
	// Read, if it is set, names a file to print after a signal. Nothing else is done.
	Read string
	// Resumed is set by the step itself, when it starts again in the environment that Setup left.
	Resumed bool
}

// MaxRead bounds the file of a Replay's Read.
const MaxRead = 8 << 20

// ReplayProgress says that the build or the command is about to start.
type ReplayProgress struct {
	Building bool
	// Overwritten holds the index in Patch of each file that the build changed.
	Overwritten []int
}

// WithSetup is the start of a script that runs the policy's setup in /work, and then moves to dir. It is
// one shell, so that the setup's exports and servers last.
func WithSetup(setup, dir string) string {
	return "cd " + inside.Work + "\n" + setup + "\nset -e; cd " + Quote(dir) + "\n"
}

// Quote makes one shell word of each argument.
func Quote(args ...string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}
