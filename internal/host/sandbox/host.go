package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"triagebox/internal/cgroup"
	"triagebox/internal/policy"
)

// Config is what a job's sandboxes have in common.
type Config struct {
	// Name is the job's random name. It starts the names of the cgroups.
	Name    string
	Runtime policy.Runtime
	// RuntimePath is the runtime's program. When it is empty, PATH is searched.
	RuntimePath string
	// Emulate lets a microVM run without KVM.
	Emulate  bool
	StateDir string
	Limits   policy.Limits
	// HostUID is the sandbox user's uid and gid on the host. The next two belong to the sandbox as well:
	// HostUID+1 is root of its user namespace.
	HostUID int
}

// ConfigFor has all that the policy says. It lacks Name and HostUID.
func ConfigFor(p *policy.Policy, limits policy.Limits) Config {
	s := p.Sandbox
	return Config{Runtime: s.Runtime, RuntimePath: s.RuntimePath, Emulate: s.Emulate, StateDir: p.StateDir, Limits: limits}
}

// Host holds a job's runtime and sandboxes.
type Host struct {
	config  Config
	backend backend
	program string
	version func() (string, error)

	mu        sync.Mutex
	sandboxes []*Sandbox
	closed    bool
}

// Info is what the host observes of the sandbox that was opened last. Before the first, it holds the runtime alone.
type Info struct {
	Runtime policy.Runtime
	// Version is empty if the runtime wouldn't tell.
	Version string
	// Cgroup is "v1" or "v2".
	Cgroup string
	// CgroupPath starts the path that /proc/PID/cgroup shows for every process of a step.
	CgroupPath string
	// Limits holds Memory, Swap, CPUs and PIDs as the cgroup has them now, less what is set aside for the
	// runtime itself. One that is lifted or unreadable is -1. Disk and Inodes are those of the storage.
	Limits policy.Limits
}

// NewHost finds the runtime.
func NewHost(config Config) (*Host, error) {
	if config.HostUID <= 0 {
		return nil, errors.New("the sandbox needs a host uid other than root's")
	}
	if l := config.Limits; l.Memory <= 0 || l.Swap < 0 || l.CPUs <= 0 || l.PIDs <= 0 || l.Disk <= 0 || l.Inodes <= 0 {
		return nil, errors.New("the sandbox needs positive limits on memory, cpus, pids, disk and inodes")
	}
	backend, program, err := findRuntime(config)
	if err != nil {
		return nil, err
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("making a sandbox needs root: run the command with sudo")
	}
	host := &Host{config: config, backend: backend, program: program}
	host.version = sync.OnceValues(func() (string, error) { return cachedVersion(program, config.StateDir) })
	return host, nil
}

// Info reads the limits back.
func (h *Host) Info() Info {
	version, _ := h.version() // Check reports the cause
	info := Info{Runtime: h.config.Runtime, Version: version}
	h.mu.Lock()
	defer h.mu.Unlock()
	if n := len(h.sandboxes); n > 0 {
		s := h.sandboxes[n-1]
		if info.Cgroup, info.CgroupPath = "v1", s.cgroup.Path; s.cgroup.Unified {
			info.Cgroup = "v2"
		}
		info.Limits = h.backend.overhead.remove(s.cgroup.Limits())
		info.Limits.Disk, info.Limits.Inodes = s.capacity.bytes, s.capacity.inodes
	}
	return info
}

// opened numbers the cgroups of all of this process's Hosts, since the drill has several under one name.
var opened atomic.Int64

// Open makes a sandbox. The contents of its sources may be filled in until the first step runs.
func (h *Host) Open(spec Spec) (*Sandbox, error) {
	if err := checkTargets(spec); err != nil {
		return nil, err
	}
	group, err := cgroup.New(fmt.Sprintf("%s.sandbox%d", h.config.Name, opened.Add(1)), h.backend.overhead.add(h.config.Limits))
	if err != nil {
		return nil, err
	}
	instance, err := h.backend.open(h, group, spec)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the sandbox: %w", err), group.Remove())
	}
	sandbox := &Sandbox{host: h, cgroup: group, image: spec.Image, instance: instance, capacity: instance.capacity()}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, errors.Join(errors.New("open the sandbox: the job has ended"), sandbox.Close())
	}
	h.sandboxes = append(h.sandboxes, sandbox)
	return sandbox, nil
}

// Close ends running steps and closes the sandboxes. It is safe to repeat.
func (h *Host) Close() (err error) {
	h.mu.Lock()
	h.closed = true
	sandboxes := h.sandboxes
	h.mu.Unlock()
	for _, sandbox := range sandboxes {
		sandbox.cgroup.Kill()
	}
	for _, sandbox := range sandboxes {
		err = errors.Join(err, sandbox.Close())
	}
	return err
}

// RemoveCgroups removes every cgroup of the job with this Config.Name, ending any process in them.
func RemoveCgroups(name string) error { return cgroup.RemoveJob(name) }
