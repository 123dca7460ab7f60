// Package couriermsg holds what root and a courier say to each other. Root sends one request. The courier
// answers with any number of log lines, and then one Outcome.
package couriermsg

import (
	"triagebox/internal/dossier"
	"triagebox/internal/policy"
	"triagebox/internal/wire"
)

// Command is the hidden command that runs a courier. Its argument names the errand.
const Command = "courier"

// Errand names a task for a courier, and fixes the types of its request and its reply.
type Errand[Request, Reply any] string

// None is the request or the reply of an errand that needs none.
type None struct{}

// The kinds of frame.
const (
	KindRequest wire.Kind = iota + 1
	KindLog
	KindOutcome
)

// MaxFrame bounds a message, in either direction. Whatever may be larger travels as a stream.
const MaxFrame = 128 << 20

// Outcome is how an errand ended. One that failed may still have a reply, to say how far it got.
type Outcome[Reply any] struct {
	Reply   Reply
	Failure *Failure `json:",omitzero"`
}

// Echo sends its request and its input stream back. It shows that this host can confine a courier.
const Echo Errand[string, string] = "echo"

// ParsePolicy checks a policy, and fills in its defaults.
const ParsePolicy Errand[policy.File, *policy.Policy] = "policy"

// DrawPage makes dossier.html. Its input is the audit log.
const DrawPage Errand[dossier.Page, []byte] = "page"
