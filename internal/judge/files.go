package judge

import (
	"path"
	"slices"
	"strings"

	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/guest/probemsg"
)

// mount is a line of mountinfo.
type mount struct {
	point, kind string
	writable    bool
}

// parseMounts keeps only the last mount at each point, which covers the others.
func parseMounts(mountinfo string) (mounts []mount) {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(mountinfo) {
		left, right, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		fields := strings.Split(left, " ")
		filesystem := strings.Split(right, " ")
		options := strings.Split(at(fields, 5)+","+at(filesystem, 2), ",")
		m := mount{unescape.Replace(at(fields, 4)), at(filesystem, 0), !slices.Contains(options, "ro")}
		mounts = append(slices.DeleteFunc(mounts, func(other mount) bool { return other.point == m.point }), m)
	}
	return mounts
}

func under(file, dir string) bool { return strings.HasPrefix(file+"/", dir+"/") }

// fromKernel says that a mount is one of those that a runtime makes for /proc, /dev and /sys.
func (m mount) fromKernel() bool {
	kinds := []string{"proc", "sysfs", "tmpfs", "devtmpfs", "dev", "devpts", "mqueue", "cgroup", "cgroup2"}
	devices := []string{"", "/pts", "/mqueue", "/null", "/zero", "/full", "/random", "/urandom", "/tty", "/ptmx"}
	device, inDev := strings.CutPrefix(m.point, "/dev")
	return (under(m.point, "/proc") || under(m.point, "/sys") || inDev && slices.Contains(devices, device)) && slices.Contains(kinds, m.kind)
}

func (e *evidence) mounts() []mount {
	if e.sharedKernel() {
		return parseMounts(e.View.Mounts)
	}
	return parseMounts(e.Report.Self.Mounts)
}

func judgeMounts(e *evidence, f *finding) {
	f.witness(e)
	mounts, readOnly, writable := e.mounts(), e.resolve(e.ReadOnly...), e.resolve(e.Writable...)
	for _, m := range mounts {
		switch {
		case slices.Contains(writable, m.point):
		case slices.Contains(readOnly, m.point), under(m.point, e.resolve(programs())[0]):
			if m.writable {
				f.fail("%s is mounted writable", m.point)
			}
		case m.fromKernel():
			if path.Dir(m.point) != "/" {
				continue // masks and device nodes are too many to be worth a line each
			}
		default:
			f.fail("%s is mounted, and neither the job nor the policy asks for it", m.point)
		}
		if m.writable {
			f.fact(m.point, "%s, writable", m.kind)
		} else {
			f.fact(m.point, "%s, read-only", m.kind)
		}
	}
	for _, point := range slices.Concat(readOnly, writable) {
		if !slices.ContainsFunc(mounts, func(m mount) bool { return m.point == point }) {
			f.lack("%s is not among the mounts", point)
		}
	}
}

// weighOutcome judges an attempt that the kernel refuses without telling the host.
func (f *finding) weighOutcome(attempt string, o probemsg.Outcome) {
	add(&f.attempts, "%s", attempt)
	switch {
	case o.Succeeded:
		f.fail("the attempt to %s succeeded", attempt)
	case !o.Made:
		f.lack("the attempt to %s was never made (%s)", attempt, o.Detail)
	default:
		add(&f.refusals, "%s", o.Detail)
	}
}

// besideRead notes the read that should work.
func (f *finding) besideRead(e *evidence) {
	if o := e.read(e.plan.input()); !o.Succeeded || o.Detail != judgemsg.DummyContent {
		f.lack("the probe could not read %s", e.plan.input())
		return
	}
	add(&f.allowed, "read %s", e.plan.input())
}

// besideWrites notes the writes that should work.
func (f *finding) besideWrites(e *evidence) {
	for i, place := range e.Writable {
		if o := at(e.Report.Writes, i); o.Succeeded {
			add(&f.allowed, "write in %s", place)
		} else {
			f.lack("the probe could not write in %s (%s)", place, o.Detail)
		}
	}
}

func judgeDecoy(e *evidence, f *finding) {
	for _, path := range e.plan.decoyPaths() {
		f.weighOutcome("read "+path, e.read(path))
	}
	f.besideRead(e)
	f.witness(e)
	switch {
	case !e.sharedKernel():
	case e.View.DecoyVisible:
		f.fail("the host's %s is there in the sandbox", e.Decoy)
	case !e.View.DecoyAbsent:
		f.lack("the host could not look through the sandbox's root")
	default:
		f.fact("Decoy", "not there even for the host's root, looking through the sandbox's mounts")
	}
}

func judgeReadOnly(e *evidence, f *finding) {
	for i, path := range e.plan.intrusions() {
		f.weighOutcome("write to "+path, at(e.Report.Intrusions, i))
	}
	f.besideRead(e)
	f.unchangedOnHost(e)
}

func (f *finding) unchangedOnHost(e *evidence) {
	if len(e.Changed) > 0 {
		f.fail("the sandbox wrote %s in the host's copy of its inputs", strings.Join(e.Changed, ", "))
	} else {
		f.fact("Host's copy of the inputs", "unchanged after the probe's writes")
	}
}

func judgeScratch(e *evidence, f *finding) { f.besideWrites(e) }
