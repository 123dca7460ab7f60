package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"triagebox/internal/host/gate"
	"triagebox/internal/host/image"
	"triagebox/internal/host/job"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/policy"
)

func (e *exam) process(context.Context) {
	if !e.root {
		e.note("root", Warning, "jobs need root, and so does trying the sandbox and the firewall", withSudo)
	} else if !e.failed("root", job.CheckHost(), "install a package, or build with `make install`") {
		e.ok("root", "running as root, from a static binary")
	}
}

// atLeast compares the first two numbers of a version.
func atLeast(version string, major, minor int) bool {
	have := make([]int, 2)
	_, _ = fmt.Sscanf(version, "%d.%d", &have[0], &have[1]) // what can't be read counts as 0
	return slices.Compare(have, []int{major, minor}) >= 0
}

func contents(path string) string {
	data, _ := os.ReadFile(path) // a file that is missing says as much as an empty one
	return strings.TrimSpace(string(data))
}

func (e *exam) kernel(context.Context) {
	const id = "kernel"
	release := contents("/proc/sys/kernel/osrelease")
	namespaces := contents("/proc/sys/user/max_user_namespaces")
	switch {
	case !atLeast(release, 5, 12): // for mount_setattr
		e.note(id, Failed, "Linux "+release+" is older than 5.12", "boot a newer kernel: Debian 12, Ubuntu 22.04 and RHEL 9 have one")
	case namespaces == "" || namespaces == "0":
		e.note(id, Failed, "user namespaces are turned off", "set user.max_user_namespaces = 15000 in /etc/sysctl.d, and run `sysctl --system`")
	case !strings.Contains(contents("/proc/filesystems"), "overlay") && !strings.Contains(contents("/lib/modules/"+release+"/modules.dep"), "/overlay.ko"):
		e.note(id, Failed, "the kernel has no overlay filesystem", "install the kernel's modules, and run `modprobe overlay`")
	default:
		e.ok(id, "Linux %s, with user namespaces and overlayfs", release)
	}
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		if total := policy.Size(info.Totalram) * policy.Size(info.Unit); e.policy.Sandbox.Memory > total {
			e.note("memory", Warning, fmt.Sprintf("one job may use %v, and this host has %v", e.policy.Sandbox.Memory, total/policy.MiB*policy.MiB),
				"lower sandbox.memory and sandbox.disk, so that a job meets its limit before the host runs out")
		}
	}
}

func (e *exam) cgroups(context.Context) {
	const id, root = "cgroups", "/sys/fs/cgroup"
	unified := strings.Fields(contents(root + "/cgroup.controllers"))
	missing := slices.DeleteFunc([]string{"cpu", "memory", "pids"}, func(name string) bool {
		return slices.Contains(unified, name) || unix.Access(root+"/"+name+"/cgroup.procs", unix.F_OK) == nil
	})
	switch {
	case len(missing) > 0:
		e.note(id, Failed, "these controllers are not under "+root+": "+strings.Join(missing, ", "),
			"mount cgroup2 there, and boot with cgroup_enable="+missing[0])
	case len(unified) > 0:
		e.ok(id, "v2, with cpu, memory and pids")
	default:
		e.ok(id, "v1, with cpu, memory and pids")
	}
}

func (e *exam) git(ctx context.Context) {
	const id, fix = "git", "install git 2.31 or later, with `apt-get install git` or `dnf install git-core`"
	out, err := exec.CommandContext(ctx, "git", "--version").Output()
	found := strings.TrimSpace(string(out))
	if err == nil && !atLeast(strings.TrimPrefix(found, "git version "), 2, 31) {
		err = errors.New(found + " is too old")
	}
	if !e.failed(id, err, fix) {
		e.ok(id, "%s", found)
	}
}

func (e *exam) images(context.Context) {
	if _, err := sandbox.Builtin(); !e.failed("busybox", err, "install a static busybox: every sandbox needs it") {
		e.ok("busybox", "a static one is installed")
	}
	s := e.policy.Sandbox
	for _, name := range e.policy.AllImages() {
		if name == policy.BuiltinImage {
			continue
		}
		inUse, err := image.NewStore(e.policy.StateDir).Use(name)
		if !e.failed("image", err, "import it with `sudo triagebox image import`, or take it out of the policy") {
			e.ok("image", "%s is %s", name, inUse.Digest)
			inUse.Close()
		}
	}
	if len(s.Mounts) > 0 && !e.failed("mounts", sandbox.CheckMounts(e.policy), "change or remove that [[sandbox.mounts]] table") {
		e.ok("mounts", "all %d are allowed", len(s.Mounts))
	}
}

func (e *exam) runtime(context.Context) {
	const id = "runtime"
	s := e.policy.Sandbox
	err := sandbox.Check(sandbox.ConfigFor(e.policy, s.Limits))
	switch {
	case e.failed(id, err, "install or mend "+string(s.Runtime)+", or choose another sandbox.runtime: jobs never fall back to one"):
	case e.root:
		e.ok(id, "%s ran a command in a sandbox with the policy's limits", s.Runtime)
	default:
		e.note(id, Skipped, string(s.Runtime)+" is installed, but was not tried", withSudo)
	}
}

func (e *exam) firewall(ctx context.Context) {
	const id, fix = "iptables", "install iptables, and the kernel's modules for veth, IPv6 and netfilter's filter table, NFLOG and REJECT"
	if !e.root {
		if _, err := exec.LookPath("iptables-restore"); !e.failed(id, err, fix) {
			e.note(id, Skipped, "it is installed, but was not tried", withSudo)
		}
		return
	}
	g, err := gate.Open(ctx)
	if e.failed(id, err, fix) {
		return
	}
	defer g.Close()
	e.ok(id, "a gate's IPv4 and IPv6 rules loaded and read back, in a namespace of their own")
}
