package policy

import (
	"slices"
	"strings"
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
