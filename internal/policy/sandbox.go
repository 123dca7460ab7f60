package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"triagebox/internal/inside"
)

// Runtime names the boundary around a job.
type Runtime string

// The runtimes.
const (
	Runc    Runtime = "runc"
	GVisor  Runtime = "gvisor"
	MicroVM Runtime = "microvm"
)

// BuiltinImage is the distribution's static busybox plus our binary.
const BuiltinImage = "builtin"

// Sandbox is the [sandbox] table.
type Sandbox struct {
	Runtime Runtime `toml:"runtime"`
	// RuntimePath is runc, runsc or QEMU. When it is empty, PATH is searched.
	RuntimePath string `toml:"runtime_path"`
	// Emulate lets the microVM run on software emulation instead of KVM.
	Emulate bool   `toml:"emulate"`
	Image   string `toml:"image"`
	// Images are the others that a job's `image:` may select.
	Images    []string `toml:"images"`
	Variables []string `toml:"variables"`
	Setup     string   `toml:"setup"`
	Mounts    []Mount  `toml:"mounts"`
	Environment
	Limits
}

// Limits bounds one job.
type Limits struct {
	Memory  Size     `toml:"memory"`
	Swap    Size     `toml:"swap"` // beyond Memory
	CPUs    float64  `toml:"cpus"`
	PIDs    int64    `toml:"pids"`
	Disk    Size     `toml:"disk"`
	Inodes  int64    `toml:"inodes"`
	Timeout Duration `toml:"timeout"`
	LogSize Size     `toml:"log_size"`
}

// Mount is a host directory that the sandbox may read.
type Mount struct {
	Source string `toml:"source" json:"source"`
	Target string `toml:"target" json:"target"`
}

func (s *Sandbox) complete(c *checker) {
	orDefault(&s.Runtime, Runc)
	c.oneOf("sandbox.runtime", string(s.Runtime), string(Runc), string(GVisor), string(MicroVM))
	c.file("sandbox.runtime_path", &s.RuntimePath)
	if s.Emulate && s.Runtime != MicroVM {
		c.fail("sandbox.emulate", `applies only to runtime = "microvm": remove it`)
	}
	orDefault(&s.Image, BuiltinImage)
	c.globs("sandbox.variables", s.Variables)
	s.Environment.complete(c, "sandbox", Environment{})
	s.Limits.complete(c, "sandbox", Limits{
		Memory: 4 * GiB, CPUs: 2, PIDs: 512, Disk: 2 * GiB, Inodes: 500_000,
		Timeout: Duration{time.Hour}, LogSize: 4 * MiB,
	})
	for i := range s.Mounts {
		s.Mounts[i].complete(c, fmt.Sprintf("sandbox.mounts[%d]", i), s.Mounts[:i])
	}
}

func (l *Limits) complete(c *checker, table string, base Limits) {
	positive(c, table+".memory", &l.Memory, base.Memory)
	inherit(c, table+".swap", &l.Swap, base.Swap)
	positive(c, table+".cpus", &l.CPUs, base.CPUs)
	positive(c, table+".pids", &l.PIDs, base.PIDs)
	if base.Disk >= l.Memory {
		base.Disk = l.Memory / 2
	}
	positive(c, table+".disk", &l.Disk, base.Disk)
	positive(c, table+".inodes", &l.Inodes, base.Inodes)
	positive(c, table+".timeout", &l.Timeout.Duration, base.Timeout.Duration)
	positive(c, table+".log_size", &l.LogSize, base.LogSize)
	switch {
	case l.Memory < 64*MiB:
		c.fail(table+".memory", `is %v, too little to start a sandbox: set at least "64MiB"`, l.Memory)
	case l.Disk >= l.Memory:
		c.fail(table+".disk", "is %v, but the disk is held in memory: set it below memory (%v), or raise memory", l.Disk, l.Memory)
	}
	if l.CPUs < 0.01 || l.CPUs > 4096 {
		c.fail(table+".cpus", "is %v: set it between 0.01 and 4096", l.CPUs)
	}
	if l.PIDs < 32 {
		c.fail(table+".pids", "is %d, too few to start a sandbox, since threads count too: set at least 32", l.PIDs)
	}
}

func (m *Mount) complete(c *checker, table string, earlier []Mount) {
	c.required(table+".source", m.Source, "a directory on the host")
	c.file(table+".source", &m.Source)
	m.Target = path.Clean(cmp.Or(m.Target, m.Source))
	if !path.IsAbs(m.Target) {
		c.fail(table+".target", `is %q: write an absolute path, such as "/opt/toolchain"`, m.Target)
		return
	}
	taken := []string{
		"/proc", "/sys", "/dev", "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/resolv.conf", inside.Tmp, inside.Home,
		path.Dir(inside.BinDir), inside.Source, inside.Work, inside.Builds, inside.Report,
	}
	if dir := Overlap(m.Target, taken...); dir != "" {
		c.fail(table+".target", `is %q, which overlaps the sandbox's own %s: choose another, such as "/opt/toolchain"`, m.Target, dir)
	}
	for _, other := range earlier {
		if Overlap(m.Target, other.Target) != "" {
			c.fail(table+".target", "is %q, which overlaps the mount at %s: choose another", m.Target, other.Target)
		}
	}
}

// Overlap returns the first of the others that is the path, holds it or lies in it. All are clean and absolute.
func Overlap(name string, others ...string) string {
	asDir := func(name string) string { return strings.TrimSuffix(name, "/") + "/" }
	for _, other := range others {
		if strings.HasPrefix(asDir(name), asDir(other)) || strings.HasPrefix(asDir(other), asDir(name)) {
			return other
		}
	}
	return ""
}

// AllImages lists each image that the policy names, once.
func (p *Policy) AllImages() []string {
	names := append([]string{p.Sandbox.Image}, p.Sandbox.Images...)
	for _, t := range p.Targets {
		names = append(names, t.Image)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
