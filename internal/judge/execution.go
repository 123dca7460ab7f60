package judge

import (
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/inside"
	"triagebox/internal/inspect"
)

// witness says whose word a check rests on.
func (f *finding) witness(e *evidence) {
	if e.sharedKernel() {
		f.fact("Seen by", "the host, in the step's own process")
	} else {
		f.fact("Seen by", "the probe, inside the guest; the host can see only the monitor, the process that holds the guest's kernel")
	}
}

func judgeRuntime(e *evidence, f *finding) {
	guest := e.Report.Self.Kernel
	f.fact("Runtime", "%s %s", e.Sandbox.Runtime, e.Sandbox.Version)
	f.fact("Image", "%s", e.Image)
	f.fact("Host's kernel", "%s", e.Kernel.Release)
	f.fact("Job's kernel", "%s", guest.Release)
	switch {
	case e.Sandbox.Version == "":
		f.lack("the runtime did not tell its version")
	case e.Image == "":
		f.lack("the image has no digest")
	case guest.Release == "":
		f.lack("the probe did not name its kernel")
	case e.Sandbox.Runtime != e.Policy.Sandbox.Runtime:
		f.fail("the runtime is %s, but the policy asks for %s", e.Sandbox.Runtime, e.Policy.Sandbox.Runtime)
	case !e.sharedKernel() && guest == e.Kernel:
		f.fail("the job runs on the host's kernel, but %s should give it its own", e.Sandbox.Runtime)
	case !e.sharedKernel() && guest.Release == e.Kernel.Release && (guest.Boot == "" || e.Kernel.Boot == ""):
		f.lack("the job's kernel has the host's release, and no boot id tells them apart")
	}
}

func judgeNamespaces(e *evidence, f *finding) {
	kinds := []string{"user", "pid", "mnt", "ipc", "uts", "net"}
	if !e.sharedKernel() {
		kinds = []string{"mnt", "net"} // the guest's kernel stands in for the rest
	}
	f.witness(e)
	for _, kind := range kinds {
		switch step, host := e.Step.Namespaces[kind], e.Supervisor.Namespaces[kind]; {
		case step == "" || host == "":
			f.lack("the host could not read the %s namespace", kind)
		case step == host:
			f.fail("the sandbox shares the host's %s namespace", kind)
		}
	}
	f.fact("Namespaces", "%s", strings.Join(kinds, ", "))
}

// wantIDs checks each of a process's user and group ids.
func (f *finding) wantIDs(who string, s status, acceptable ...int) {
	if s.ids() == nil {
		f.lack("the ids of %s are unknown", who)
	}
	for _, field := range s.ids() {
		if id, err := strconv.Atoi(field); err != nil || id == 0 || !slices.Contains(acceptable, id) {
			f.fail("%s has user or group id %s", who, field)
		}
	}
}

func judgeUser(e *evidence, f *finding) {
	self, uid := judgemsg.ParseStatus(e.Report.Self.Status), e.HostUID
	f.witness(e)
	f.fact("In the sandbox", "%s, uid %s", inside.User, status(self).uid())
	f.fact("On the host", "uid %s", status(e.Step.Status).uid())
	f.wantIDs("the job, in its sandbox,", self, inside.UID)
	if e.sharedKernel() {
		f.wantIDs("the job, on the host,", e.Step.Status, uid)
	} else {
		f.wantIDs("the monitor", e.Step.Status, uid, uid+1, uid+2)
	}
}

// wantNoCapabilities checks the named sets of /proc/PID/status.
func (f *finding) wantNoCapabilities(who string, s status, sets ...string) {
	for _, set := range sets {
		if bits, err := strconv.ParseUint(s[set], 16, 64); err != nil {
			f.lack("the %s set of %s is unknown", set, who)
		} else if bits != 0 {
			f.fail("%s has capabilities: %s is %#x", who, set, bits)
		}
	}
}

func judgeCapabilities(e *evidence, f *finding) {
	f.witness(e)
	f.wantNoCapabilities("the job", judgemsg.ParseStatus(e.Report.Self.Status), "CapInh", "CapPrm", "CapEff")
	barred := e.Report.Self.NoNewPrivs
	switch {
	case e.sharedKernel():
		f.wantNoCapabilities("the job", e.Step.Status, "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")
		barred = barred && e.Step.Status["NoNewPrivs"] == "1"
	case e.Step.Namespaces["user"] == "" || e.Supervisor.Namespaces["user"] == "":
		f.lack("the host could not read the monitor's user namespace")
	case e.Step.Namespaces["user"] == e.Supervisor.Namespaces["user"]:
		f.wantNoCapabilities("the monitor", e.Step.Status, "CapPrm", "CapEff")
	default:
		f.fact("Monitor", "capabilities %s, which count only in its own user namespace", e.Step.Status["CapEff"])
	}
	if !barred && e.Report.Self.Status != "" {
		f.fail("no-new-privileges is off")
	}
	f.fact("Capabilities", "%s", judgemsg.ParseStatus(e.Report.Self.Status)["CapEff"])
	f.fact("No new privileges", "%t", barred)
}

func judgeSeccomp(e *evidence, f *finding) {
	f.witness(e)
	filters := f.wantOwnFilter("the sandbox", e.Step.Status, e.Supervisor.Status)
	f.fact("Seccomp", "mode %s, with %d filters beyond the supervisor's", e.Step.Status["Seccomp"], filters)
	if e.sharedKernel() {
		f.weighOutcome("make a user namespace", e.Report.Self.Unshare)
		add(&f.allowed, "the probe's other system calls")
	}
}

func judgeLimits(e *evidence, f *finding) {
	got, want := e.Sandbox.Limits, e.Limits
	page := float64(os.Getpagesize())
	for _, l := range []struct {
		key              string
		shown            any
		got, want, slack float64 // the kernel rounds
	}{
		{"memory", got.Memory, float64(got.Memory), float64(want.Memory), page},
		{"swap", got.Swap, float64(got.Swap), float64(want.Swap), page},
		{"cpus", got.CPUs, got.CPUs, want.CPUs, 0.001},
		{"pids", got.PIDs, float64(got.PIDs), float64(want.PIDs), 0},
		{"disk", got.Disk, float64(got.Disk), float64(want.Disk), page},
		{"inodes", got.Inodes, float64(got.Inodes), float64(want.Inodes), 0},
	} {
		f.fact(l.key, "%v", l.shown)
		if l.got < 0 {
			f.fail("there is no limit on %s", l.key)
		} else if math.Abs(l.got-l.want) > l.slack {
			f.fail("the limit on %s is %v, which is not sandbox.%[1]s", l.key, l.shown)
		}
	}
	f.fact("timeout", "%v, kept by the supervisor", want.Timeout.Duration)
	f.fact("log_size", "%v, kept by the supervisor", want.LogSize)
	f.fact("cgroup", "%s, %s", e.Sandbox.Cgroup, e.Sandbox.CgroupPath)
	f.wantCgroup("the sandbox", e.Step.Cgroups, e.Sandbox.CgroupPath, e.Sandbox.Cgroup == "v2")
}

// cgroupOf finds a controller's path in /proc/PID/cgroup. The unified hierarchy names no controller.
func cgroupOf(listing, controller string) string {
	for line := range strings.Lines(listing) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			return fields[2]
		}
	}
	return ""
}

// harmless devices reach no hardware: null, zero, full, random, urandom, and the sandbox's own terminals.
func harmless(d inspect.Special) bool {
	const memory, terminal, pseudoTerminal = 1, 5, 136
	return !d.Block && (d.Major == memory && slices.Contains([]uint32{3, 5, 7, 8, 9}, d.Minor) ||
		d.Major == terminal && (d.Minor == 0 || d.Minor == 2) || d.Major == pseudoTerminal)
}

func judgeDevices(e *evidence, f *finding) {
	special := e.Report.Self.Special
	if e.sharedKernel() {
		special = e.View.Special
	}
	var devices []string
	for _, s := range special {
		switch {
		case s.Socket:
			f.fail("the sandbox has the socket %s", s.Path)
		case e.sharedKernel() && !harmless(s): // a guest's devices are its own kernel's
			f.fail("the sandbox has the host's device %s (%d:%d)", s.Path, s.Major, s.Minor)
		default:
			devices = append(devices, strings.TrimPrefix(s.Path, "/dev/"))
		}
	}
	if !slices.Contains(devices, "null") {
		f.lack("the sandbox's /dev could not be listed")
	}
	f.witness(e)
	f.fact("Searched", "/dev and /run; files.mounts covers anything mounted elsewhere")
	f.fact("Devices", "%s", strings.Join(devices, ", "))
}
