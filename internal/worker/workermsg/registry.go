package workermsg

import (
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
	"triagebox/internal/wire"
)

// RegistryCommand is the hidden command that runs the worker of one fetch. It inherits the sockets of that
// fetch's gate, and sends each record as KindRecord.
const RegistryCommand = "registry-worker"

// RegistryPath and a registry's name are its path at that gate.
const RegistryPath = "/registry/"

const (
	// KindRegistries is the supervisor's one message: a list of Registry.
	KindRegistries wire.Kind = iota + 0x70
	// KindAllRecorded is the worker's last, once the supervisor has shut its side.
	KindAllRecorded
)

// Registry is one of the policy's, with its files read.
type Registry struct {
	policy.Registry
	Token    string
	Settings upstream.Settings
}
