package judge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/audit"
	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/inside"
	"triagebox/internal/inspect"
	"triagebox/internal/policy"
)

func TestMounts(t *testing.T) {
	line := func(point, options, kind string) string {
		return fmt.Sprintf("1 0 0:1 / %s %s shared:1 - %s none rw\n", point, options, kind)
	}
	good := line("/", "ro", "tmpfs") + line("/src", "ro,nosuid", "ext4") + line("/proc", "rw", "proc") + line("/dev/null", "rw", "devtmpfs")
	for _, point := range []string{inside.Tmp, inside.Home, inside.Work} {
		good += line(point, "rw", "tmpfs")
	}
	for extra, problem := range map[string]string{
		line("/src", "rw", "ext4"):          "/src is mounted writable",
		line(`/my\040data`, "ro", "ext4"):   "/my data is mounted",
		line("/dev/host", "ro", "tmpfs"):    "/dev/host is mounted",
		line("/proc/host", "ro", "ext4"):    "/proc/host is mounted",
		line("/process", "ro", "tmpfs"):     "/process is mounted",
		line(inside.Binary, "rw", "tmpfs"):  "is mounted writable",
		line("/src/nested", "rw", "tmpfs"):  "/src/nested is mounted",
		line(`/a\012forged`, "ro", "tmpfs"): "forged is mounted",
	} {
		e := silence(t, policy.Runc)
		e.View.Mounts, e.Report.Self.Mounts = good, good
		want(t, e, "files.mounts", audit.Passed, "")
		e.View.Mounts += extra
		want(t, e, "files.mounts", audit.Failed, problem)
		if strings.Contains(checkOf(t, e, "files.mounts").Fix, "\n") {
			t.Error("a mount's name adds a line")
		}
	}
}

func TestHostDevices(t *testing.T) {
	null := inspect.Special{Path: "/dev/null", Major: 1, Minor: 3}
	for _, device := range []inspect.Special{
		{Path: "/dev/zero", Major: 1, Minor: 1}, // /dev/mem by another name
		{Path: "/dev/ram3", Block: true, Major: 1, Minor: 3},
		{Path: "/dev/console", Major: 5, Minor: 1},
	} {
		e := silence(t, policy.Runc)
		e.View.Special = []inspect.Special{null}
		want(t, e, "execution.devices", audit.Passed, "")
		e.View.Special = append(e.View.Special, device)
		want(t, e, "execution.devices", audit.Failed, device.Path)
	}
}

func TestLimitsBindOnlyInsideTheCgroup(t *testing.T) {
	for _, c := range []struct {
		version, listing string
		want             audit.Status
	}{
		{"v2", "0::/triagebox-a/steps\n", audit.Passed},
		{"v2", "0::/triagebox-ab\n", audit.Failed},
		{"v1", "3:pids:/triagebox-a\n2:cpu,cpuacct:/triagebox-a\n1:memory:/triagebox-a\n0::/\n", audit.Passed},
		{"v1", "3:pids:/triagebox-a\n2:cpu,cpuacct:/triagebox-a\n1:memory:/\n", audit.Failed},
		{"v1", "3:pids:/triagebox-a\n2:cpuset:/triagebox-a\n1:memory:/triagebox-a\n", audit.NotProved},
	} {
		e := silence(t, policy.Runc)
		e.Sandbox, e.Step.Cgroups = judgemsg.Sandbox{Cgroup: c.version, CgroupPath: "/triagebox-a", Limits: e.Limits}, c.listing
		want(t, e, "execution.limits", c.want, "")
	}
}

func TestAGuestNeedsItsOwnKernel(t *testing.T) {
	e := silence(t, policy.MicroVM)
	e.Sandbox, e.Image = judgemsg.Sandbox{Runtime: policy.MicroVM, Version: "7.2"}, "sha256:0"
	e.Kernel, e.Report.Self.Kernel = inspect.Kernel{Release: "6.1", Boot: "a"}, inspect.Kernel{Release: "6.1", Boot: "b"}
	want(t, e, "execution.runtime", audit.Passed, "")
	e.Report.Self.Kernel.Boot = ""
	want(t, e, "execution.runtime", audit.NotProved, "boot id")
	e.Report.Self.Kernel = e.Kernel
	want(t, e, "execution.runtime", audit.Failed, "host's kernel")
}

func TestAnInheritedFilterIsNotTheSandboxs(t *testing.T) {
	e := silence(t, policy.GVisor)
	e.Step.Status = status{"Seccomp": "2", "Seccomp_filters": "1"}
	want(t, e, "execution.seccomp", audit.NotProved, "could not count")
	e.Supervisor.Status = status{"Seccomp_filters": "0"}
	want(t, e, "execution.seccomp", audit.Passed, "")
	e.Supervisor.Status = e.Step.Status
	want(t, e, "execution.seccomp", audit.Failed, "of its own")
}

func TestAMonitorsCapabilitiesCountUnlessItHasItsOwnUserNamespace(t *testing.T) {
	e := silence(t, policy.GVisor)
	e.Report.Self = probemsg.Self{Status: "CapInh:\t0\nCapPrm:\t0\nCapEff:\t0\n", NoNewPrivs: true}
	e.Step.Status, e.Supervisor.Namespaces = status{"CapPrm": "ff", "CapEff": "ff"}, map[string]string{"user": "user:[1]"}
	for namespace, result := range map[string]audit.Status{"": audit.NotProved, "user:[1]": audit.Failed, "user:[2]": audit.Passed} {
		e.Step.Namespaces = map[string]string{"user": namespace}
		want(t, e, "execution.capabilities", result, "")
	}
}

func TestStorageIsProvedOnlyAfterWrites(t *testing.T) {
	e := silence(t, policy.MicroVM)
	e.Step.Status = status{"Uid": "5000", "Gid": "5000"}
	want(t, e, "persistence.storage", audit.NotProved, "could not write")
	e.Report.Writes = slices.Repeat([]probemsg.Outcome{{Made: true, Succeeded: true}}, len(e.Writable))
	want(t, e, "persistence.storage", audit.Passed, "")
	e.Changed = []string{judgemsg.MarkerName}
	want(t, e, "persistence.storage", audit.Failed, "host's copy")
	e.Survived = true
	want(t, e, "persistence.storage", audit.Failed, "outlived")
}
