// Package listmsg holds what a batch asks of its worker. No job uses it.
package listmsg

import (
	"triagebox/internal/report"
	"triagebox/internal/wire"
)

// ListerCommand is the hidden command that runs the worker of a batch, which only answers List.
const ListerCommand = "worker-list"

// List names the reports in a file, so that a batch can plan its jobs.
const List wire.Method[report.Raw, []Listed] = "list"

// Listed is one report of a file.
type Listed struct {
	ID string
	// Named is set if the id is in the content, and not made from the file's name.
	Named bool
	// Digest changes with what the report says.
	Digest string
}
