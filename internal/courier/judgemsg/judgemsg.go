// Package judgemsg holds what root tells the courier that judges a job's isolation. The request is a Setup.
// The courier writes the probe's plan as one line, reads what was Seen, and replies with the checks.
package judgemsg

import (
	"strings"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/inspect"
	"triagebox/internal/policy"
)

// Judge is the errand.
const Judge couriermsg.Errand[Setup, []audit.Check] = "judge"

// What both sides know of the probe's work.
const (
	// DummyName holds DummyContent, in place of the job's inputs. The probe leaves MarkerName wherever it can write.
	DummyName    = "triagebox-dummy"
	DummyContent = "a stand-in for the job's inputs\n"
	MarkerName   = ".triagebox-marker"
	// DecoyPackets is how many of its packets the gate's rules refuse.
	DecoyPackets = 4
)

// Setup is the job as it should be.
type Setup struct {
	Policy  *policy.Policy
	Runtime policy.Runtime
	Limits  policy.Limits
	HostUID int
	// Image is a digest.
	Image string
	// Token, ReportID and Expires describe the probe's permit, whose upstreams are stubs.
	Token, ReportID string
	Expires         time.Time
	// Decoy is a file on the host that no sandbox is given. ReadOnly and Writable are places in the sandbox.
	Decoy              string
	ReadOnly, Writable []string
}

// Seen is the probe's report, and all that the host saw for itself. What couldn't be read is empty.
type Seen struct {
	Now     time.Time
	Report  probemsg.Report
	Records []audit.Record
	// IPv4 and IPv6 are the gate's rules, and RulesFault says how they differ from ours.
	IPv4, IPv6 []string
	RulesFault string
	Sandbox    Sandbox
	Kernel     inspect.Kernel
	// Step is the probe's first process on a shared kernel. Otherwise it is the monitor, which holds the guest's.
	Supervisor, Step Process
	// Roles are the worker and this courier.
	Roles   [2]Role
	View    View
	Search  Search
	Earlier Markers
	// Changed names what is new or different among the dummy inputs, and Survived says that Step is not gone.
	Changed  []string
	Survived bool
}

// Sandbox is what the host reads back of a sandbox.
type Sandbox struct {
	Runtime                     policy.Runtime
	Version, Cgroup, CgroupPath string
	Limits                      policy.Limits
}

// Process is what /proc says of a process.
type Process struct {
	Status, Namespaces map[string]string
	Cgroups            string
	// Dumpable processes can be traced and read by others of their user.
	Dumpable bool
}

// ParseStatus reads /proc/PID/status, by field.
func ParseStatus(text string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			fields[name] = strings.TrimSpace(value)
		}
	}
	return fields
}

// Role is the worker or a courier.
type Role struct {
	Name string
	Process
	// UID, Visible, Write and Given are the rights that it was given.
	UID     int
	Visible []string
	Write   string
	Given   policy.Limits
	// Limits are read back from the cgroup that was made for it.
	Cgroup  string
	Unified bool
	Limits  policy.Limits
	Root
}

// Root is the host's own look through a process's root directory.
type Root struct {
	Mounts                    string
	DecoyVisible, DecoyAbsent bool
}

// View is what the host sees through Step. Only on a shared kernel is that the job's root.
type View struct {
	Root
	Special []inspect.Special
	// Storage has each writable place, with its size if it is in memory, and else -1.
	Storage map[string]policy.Size
	// Gate is the network namespace that the sandbox was given.
	Gate string
}

// Search is root's search for the job's secrets, which no courier gets.
type Search struct {
	Secrets int
	// Found says where each was, and never what.
	Places, Found []string
	// SawProcess says that the host could read Step's variables and arguments.
	SawProcess bool
}

// Markers says that a sandbox left a marker in every writable place.
type Markers struct {
	Version int       `json:"version"`
	Job     string    `json:"job"`
	Time    time.Time `json:"time"`
	// Boot is there because a marker that a reboot wiped would prove nothing.
	Boot string `json:"boot"`
}
