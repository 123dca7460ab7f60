package judge

import (
	"slices"
	"strconv"
	"strings"

	"triagebox/internal/courier/judgemsg"
)

// eachRole judges the worker and the courier alike.
func eachRole(judge func(*evidence, judgemsg.Role, *finding)) func(*evidence, *finding) {
	return func(e *evidence, f *finding) {
		for _, r := range e.Roles {
			judge(e, r, f)
		}
	}
}

func judgeRoleUser(e *evidence, r judgemsg.Role, f *finding) {
	f.fact("The "+r.Name, "uid %s, capabilities %s, dumpable %t", status(r.Status).uid(), r.Status["CapEff"], r.Dumpable)
	f.wantIDs("the "+r.Name, r.Status, r.UID)
	f.wantNoCapabilities("the "+r.Name, r.Status, "CapPrm", "CapEff", "CapAmb")
	if r.UID == e.HostUID {
		f.fail("the %s and the sandbox are the same user", r.Name)
	}
	if r.Dumpable && status(r.Status).ids() != nil {
		f.fail("the %s is dumpable, so its user can read its keys", r.Name)
	}
}

func judgeRoleSeccomp(e *evidence, r judgemsg.Role, f *finding) {
	f.wantOwnFilter("the "+r.Name, r.Status, e.Supervisor.Status)
	f.fact("The "+r.Name, "seccomp mode %s, no new privileges %s", r.Status["Seccomp"], r.Status["NoNewPrivs"])
}

// wantOwnFilter leaves out the filters that the supervisor has, from a service manager or a container: those
// are inherited, and say nothing.
func (f *finding) wantOwnFilter(who string, s, supervisor status) (count int) {
	inherited, inheritedErr := strconv.Atoi(supervisor["Seccomp_filters"])
	filters, err := strconv.Atoi(s["Seccomp_filters"])
	if err != nil || inheritedErr != nil {
		f.lack("the host could not count the seccomp filters")
	} else if filters <= inherited {
		f.fail("%s has no seccomp filter of its own", who)
	}
	return filters - inherited
}

func judgeRoleLimits(_ *evidence, r judgemsg.Role, f *finding) {
	f.fact("The "+r.Name, "memory %v, cpus %v, pids %d, in the cgroup %s", r.Limits.Memory, r.Limits.CPUs, r.Limits.PIDs, r.Cgroup)
	f.wantCgroup("the "+r.Name, r.Cgroups, r.Cgroup, r.Unified)
	got, want := r.Limits, r.Given
	if got.Memory < 0 || got.Memory > want.Memory || got.CPUs < 0 || got.CPUs > want.CPUs || got.PIDs < 0 || got.PIDs > want.PIDs {
		f.fail("a limit of the %s is lifted, or higher than it was set", r.Name)
	}
}

// wantCgroup checks a process's /proc/PID/cgroup against the cgroup that has its limits.
func (f *finding) wantCgroup(who, listing, want string, unified bool) {
	controllers := []string{"memory", "cpu", "pids"}
	if unified {
		controllers = []string{""}
	}
	for _, controller := range controllers {
		if path := cgroupOf(listing, controller); path == "" || want == "" {
			f.lack("the host could not read %s's cgroup", who)
		} else if !strings.Contains(path+"/", want+"/") {
			f.fail("%s is in the cgroup %s, outside the job's", who, path)
		}
	}
}

func judgeRoleFiles(e *evidence, r judgemsg.Role, f *finding) {
	var points []string
	visible := r.Visible
	for _, m := range parseMounts(r.Mounts) {
		switch {
		case m.point == "/" && (m.kind != "tmpfs" || m.writable):
			f.fail("the %s has the host's root", r.Name)
		case m.point == "/":
		case !slices.ContainsFunc(visible, func(dir string) bool { return under(m.point, dir) }):
			f.fail("the %s sees %s", r.Name, m.point)
		case m.writable && (r.Write == "" || !under(m.point, r.Write)):
			f.fail("the %s can write to %s", r.Name, m.point)
		default:
			points = append(points, m.point)
		}
	}
	f.fact("The "+r.Name+" sees", "%s", strings.Join(points, ", "))
	add(&f.attempts, "the host looks for its own %s through the root of each", e.Decoy)
	switch {
	case r.Mounts == "" || !r.DecoyVisible && !r.DecoyAbsent:
		f.lack("the host could not look through the %s's root", r.Name)
	case r.DecoyVisible:
		f.fail("the %s sees the host's %s", r.Name, e.Decoy)
	default:
		add(&f.refusals, "it is not there for the %s", r.Name)
	}
}
