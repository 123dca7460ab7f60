package isolation

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"triagebox/internal/confine"
	"triagebox/internal/policy"
)

// role is what the host sees of the worker or a courier, beside what it gave that process.
type role struct {
	name string
	process
	rights confine.Rights
	// limits are read back from the cgroup that was made for it.
	cgroup  string
	unified bool
	limits  policy.Limits
	mounts  string
	// decoy is the error of looking for the host's decoy file through its root.
	decoy error
}

func observeRole(name string, p *confine.Process, decoy string) role {
	r := role{name: name, process: observe(p.PID()), rights: p.Rights}
	if c := p.Cgroup; c != nil {
		r.cgroup, r.unified, r.limits = c.Path, c.Unified, c.Limits()
	}
	r.mounts = contents(r.dir + "/mountinfo")
	root, err := os.OpenFile(r.dir+"/root", unix.O_PATH, 0)
	if err != nil {
		r.decoy = errors.New(err.Error()) // a process that is gone must not pass for a file that is hidden
		return r
	}
	defer root.Close()
	_, r.decoy = statIn(root, decoy)
	return r
}

// eachRole judges the worker and the courier alike.
func eachRole(judge func(*evidence, role, *finding)) func(*evidence, *finding) {
	return func(e *evidence, f *finding) {
		for _, r := range e.roles {
			judge(e, r, f)
		}
	}
}

func judgeRoleUser(e *evidence, r role, f *finding) {
	f.fact("The "+r.name, "uid %s, capabilities %s, dumpable %t", r.status.uid(), r.status["CapEff"], r.dumpable)
	f.wantIDs("the "+r.name, r.status, r.rights.UID)
	f.wantNoCapabilities("the "+r.name, r.status, "CapPrm", "CapEff", "CapAmb")
	if r.rights.UID == e.Config.HostUID {
		f.fail("the %s and the sandbox are the same user", r.name)
	}
	if r.dumpable && r.status.ids() != nil {
		f.fail("the %s is dumpable, so its user can read its keys", r.name)
	}
}

func judgeRoleSeccomp(e *evidence, r role, f *finding) {
	f.wantOwnFilter("the "+r.name, r.status, e.supervisor.status)
	f.fact("The "+r.name, "seccomp mode %s, no new privileges %s", r.status["Seccomp"], r.status["NoNewPrivs"])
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

func judgeRoleLimits(_ *evidence, r role, f *finding) {
	f.fact("The "+r.name, "memory %v, cpus %v, pids %d, in the cgroup %s", r.limits.Memory, r.limits.CPUs, r.limits.PIDs, r.cgroup)
	f.wantCgroup("the "+r.name, r.cgroups, r.cgroup, r.unified)
	got, want := r.limits, r.rights.Limits()
	if got.Memory < 0 || got.Memory > want.Memory || got.CPUs < 0 || got.CPUs > want.CPUs || got.PIDs < 0 || got.PIDs > want.PIDs {
		f.fail("a limit of the %s is lifted, or higher than it was set", r.name)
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

func judgeRoleFiles(e *evidence, r role, f *finding) {
	var points []string
	visible := r.rights.Visible()
	for _, m := range parseMounts(r.mounts) {
		switch {
		case m.point == "/" && (m.kind != "tmpfs" || m.writable):
			f.fail("the %s has the host's root", r.name)
		case m.point == "/":
		case !slices.ContainsFunc(visible, func(dir string) bool { return under(m.point, dir) }):
			f.fail("the %s sees %s", r.name, m.point)
		case m.writable && (r.rights.Write == "" || !under(m.point, r.rights.Write)):
			f.fail("the %s can write to %s", r.name, m.point)
		default:
			points = append(points, m.point)
		}
	}
	f.fact("The "+r.name+" sees", "%s", strings.Join(points, ", "))
	add(&f.attempts, "the host looks for its own %s through the root of each", e.plan.decoy)
	switch {
	case r.mounts == "" || r.decoy != nil && !errors.Is(r.decoy, fs.ErrNotExist):
		f.lack("the host could not look through the %s's root", r.name)
	case r.decoy == nil:
		f.fail("the %s sees the host's %s", r.name, e.plan.decoy)
	default:
		add(&f.refusals, "it is not there for the %s", r.name)
	}
}
