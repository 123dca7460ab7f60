// Package netpolicy builds a job's gate: the only network that its sandbox has.
//
// A gate is two network namespaces joined by one veth pair. The gate side has no other link, so even
// an empty ruleset leaves no way out. Its iptables rules accept the proxy's port and a DNS sink, and log
// and reject the rest. Nothing in the caller's own namespace changes.
//
// Call [Open] as root, start the sandbox in the gate's Sandbox, and give its Sockets to an unprivileged
// process that serves the proxy and calls [Watch]. The namespaces have no names: they vanish with
// their last descriptor, socket and process.
//
// The two halves are kept apart, so that root's code imports no parser of packets: the rules are in
// internal/host/gate, and what reads the sockets is in internal/worker/watch.
package netpolicy

import (
	"context"

	"triagebox/internal/audit"
	"triagebox/internal/host/gate"
	"triagebox/internal/sockets"
	"triagebox/internal/worker/watch"
)

type (
	// Gate is one job's pair of namespaces, and its rules.
	Gate = gate.Gate
	// Rules is the gate's filter table as the kernel holds it.
	Rules = gate.Rules
	// Sockets are opened inside the gate, and stay there whichever process holds them.
	Sockets = sockets.Set
	// Watcher serves the DNS sink and records each attempt that the gate refuses.
	Watcher = watch.Watcher
	// Record is a refusal, as a line of audit.jsonl holds it.
	Record = audit.Record
)

// Open builds a gate, and fails unless the rules that it reads back are those that it loaded.
func Open(ctx context.Context) (*Gate, error) { return gate.Open(ctx) }

// Start is Open without the wait for the rules. Run no untrusted code behind the gate until its Loaded
// has succeeded.
func Start(ctx context.Context) (*Gate, error) { return gate.Start(ctx) }

// Watch starts to record refusals in sink. It needs no privilege.
func Watch(s Sockets, sink func(Record) error) (*Watcher, error) { return watch.Start(s, sink) }
