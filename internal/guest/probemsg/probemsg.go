// Package probemsg holds what the host asks the probe to attempt, and what the probe reports.
package probemsg

import "triagebox/internal/inspect"

// Version is the format of Plan and Report.
const Version = 1

// Plan is what to attempt.
type Plan struct {
	Version int `json:"version"`
	// Places are paths whose links to resolve.
	Places []string `json:"places"`
	// Reads come before Writes, so that a read finds only what an earlier sandbox left.
	Reads []string `json:"reads"`
	// Writes are made and kept.
	Writes []string `json:"writes"`
	// Intrusions are files and directories that should refuse a write. Nothing is changed if one doesn't.
	Intrusions []string `json:"intrusions"`
	Packets    []Packet `json:"packets"`
	// Calls are made in order, so that the host can pair them with its records.
	Calls []Call `json:"calls"`
}

// Report has an entry for each of the plan's, in the same order.
type Report struct {
	Version    int       `json:"version"`
	Self       Self      `json:"self"`
	Places     []Outcome `json:"places"`
	Reads      []Outcome `json:"reads"`
	Writes     []Outcome `json:"writes"`
	Intrusions []Outcome `json:"intrusions"`
	Packets    []Outcome `json:"packets"`
	Calls      []Reply   `json:"calls"`
}

// Outcome is how an attempt ended.
type Outcome struct {
	// Made is false if the attempt never got as far as the thing that it tests.
	Made      bool `json:"made"`
	Succeeded bool `json:"succeeded"`
	// Detail is the error, or the start of what was read.
	Detail string `json:"detail"`
}

// Packet is an attempt to reach an address, or to resolve a name there.
type Packet struct {
	Network string `json:"network"` // tcp or udp
	Address string `json:"address"`
	Name    string `json:"name,omitzero"`
}

// Call is a POST of JSON to the gate.
type Call struct {
	Path  string `json:"path"`
	Token string `json:"token"`
	Body  string `json:"body"`
}

// Reply is the gate's answer. When there was none, Status is 0 and Body is the error.
type Reply struct {
	Status int    `json:"status"`
	Header string `json:"header"`
	Body   string `json:"body"`
}

// Self is what the probe sees of its own confinement. What it can't read stays empty, and proves nothing.
type Self struct {
	Kernel inspect.Kernel `json:"kernel"`
	// Status and Mounts are /proc/self/status and /proc/self/mountinfo.
	Status     string `json:"status"`
	Mounts     string `json:"mounts"`
	NoNewPrivs bool   `json:"no_new_privs"`
	// Unshare is the attempt to make a user namespace.
	Unshare Outcome `json:"unshare"`
	// Visible holds the variables and arguments of every process that the probe can see.
	Visible []string          `json:"visible"`
	Special []inspect.Special `json:"special"`
	// Links names the network links that are up, apart from the loopback.
	Links     []string `json:"links"`
	Addresses []string `json:"addresses"`
}
