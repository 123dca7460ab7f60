// Package audit defines the record of one decision and the log that holds a job's records.
package audit

import "time"

// Version is the format of a line in audit.jsonl.
const Version = 1

// Boundary is one of the seven edges of a job.
type Boundary string

// The boundaries.
const (
	Execution   Boundary = "execution"
	Files       Boundary = "files"
	Network     Boundary = "network"
	Credentials Boundary = "credentials"
	Tools       Boundary = "tools"
	Persistence Boundary = "persistence"
	Results     Boundary = "results"
)

// Boundaries lists the boundaries in the order that people read them.
func Boundaries() []Boundary {
	return []Boundary{Execution, Files, Network, Credentials, Tools, Persistence, Results}
}

// Decision says whether the thing happened.
type Decision string

// The decisions.
const (
	Allow Decision = "allow"
	Deny  Decision = "deny"
)

// Origin says whose attempt a record is about. The supervisor sets it, whatever the sender wrote.
type Origin string

// The origins.
const (
	Host  Origin = "host"
	Probe Origin = "probe"
	Agent Origin = "agent"
	// Fetch is the policy's fetch, and whatever a package makes it run.
	Fetch Origin = "fetch"
)

// Usage counts model tokens.
type Usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_tokens,omitzero"`
	CacheWrite int64 `json:"cache_write_tokens,omitzero"`
	// Estimated marks a figure that holds a reservation, because the provider reported none.
	Estimated bool `json:"estimated,omitzero"`
}

// Total is what the usage costs against a budget.
func (u Usage) Total() int64 { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// Record is one decision. Target and Reason may hold text that the sandbox chose.
type Record struct {
	Version  int       `json:"version"`
	Time     time.Time `json:"time"`
	Origin   Origin    `json:"origin"`
	Boundary Boundary  `json:"boundary"`
	Decision Decision  `json:"decision"`
	// Target starts with its kind: "tcp 203.0.113.9:443", "udp [2001:db8:7b::9]:123", "icmp 203.0.113.9",
	// "dns A example.test", "POST /v1/messages", "tool get_report".
	Target string `json:"target"`
	Reason string `json:"reason"`
	// Count is the number of attempts that the record stands for, when that is more than one.
	Count int64 `json:"count,omitzero"`
	// Digest and Size describe the bytes sent upstream.
	Digest  string   `json:"digest,omitzero"`
	Size    int64    `json:"size,omitzero"`
	Status  int      `json:"status,omitzero"`
	Dropped []string `json:"dropped,omitzero"`
	Usage   *Usage   `json:"usage,omitzero"`
	// Model is the name in the policy of the model that Usage is of.
	Model string `json:"model,omitzero"`
}

// Attempts is the number of attempts that the record stands for.
func (r Record) Attempts() int64 { return max(r.Count, 1) }

// Sink takes a record, and is safe for concurrent use. When it fails, the caller must refuse what it
// was about to allow.
type Sink func(Record) error
