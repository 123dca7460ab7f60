package policyfile

import (
	"cmp"
	"fmt"
	"path"
	"time"

	"triagebox/internal/inside"
	"triagebox/internal/policy"
)

func completeSandbox(s *policy.Sandbox, c *checker) {
	orDefault(&s.Runtime, policy.Runc)
	c.oneOf("sandbox.runtime", string(s.Runtime), string(policy.Runc), string(policy.GVisor), string(policy.MicroVM))
	c.file("sandbox.runtime_path", &s.RuntimePath)
	if s.Emulate && s.Runtime != policy.MicroVM {
		c.fail("sandbox.emulate", `applies only to runtime = "microvm": remove it`)
	}
	orDefault(&s.Image, policy.BuiltinImage)
	c.globs("sandbox.variables", s.Variables)
	completeEnvironment(&s.Environment, c, "sandbox", policy.Environment{})
	completeLimits(&s.Limits, c, "sandbox", policy.Limits{
		Memory: 4 * policy.GiB, CPUs: 2, PIDs: 512, Disk: 2 * policy.GiB, Inodes: 500_000,
		Timeout: policy.Duration{Duration: time.Hour}, LogSize: 4 * policy.MiB,
	})
	for i := range s.Mounts {
		completeMount(&s.Mounts[i], c, fmt.Sprintf("sandbox.mounts[%d]", i), s.Mounts[:i])
	}
}

func completeLimits(l *policy.Limits, c *checker, table string, base policy.Limits) {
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
	case l.Memory < 64*policy.MiB:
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

func completeMount(m *policy.Mount, c *checker, table string, earlier []policy.Mount) {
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
	if dir := policy.Overlap(m.Target, taken...); dir != "" {
		c.fail(table+".target", `is %q, which overlaps the sandbox's own %s: choose another, such as "/opt/toolchain"`, m.Target, dir)
	}
	for _, other := range earlier {
		if policy.Overlap(m.Target, other.Target) != "" {
			c.fail(table+".target", "is %q, which overlaps the mount at %s: choose another", m.Target, other.Target)
		}
	}
}
