package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"triagebox/internal/policy"
)

// Config is what a job's sandboxes have in common.
type Config struct {
	// Name is the job's random name. It names the cgroup.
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

// Host holds a job's runtime and cgroup.
type Host struct {
	config  Config
	backend backend
	program string
	version func() (string, error)
	cgroup  *cgroup

	mu        sync.Mutex
	sandboxes []*Sandbox
	closed    bool
}

// Info is what the host observes of a job's confinement.
type Info struct {
	Runtime policy.Runtime
	// Version is empty if the runtime wouldn't tell.
	Version string
	// Cgroup is "v1" or "v2".
	Cgroup string
	// CgroupPath starts the path that /proc/PID/cgroup shows for every process of a step.
	CgroupPath string
	// Limits holds Memory, Swap, CPUs and PIDs as the cgroup has them now, less what is set aside for the
	// runtime itself. One that is lifted or unreadable is -1. Disk and Inodes are those of the storage
	// that was opened last, and 0 before that.
	Limits policy.Limits
}

// NewHost finds the runtime and makes the job's cgroup.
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
	if host.cgroup, err = newCgroup(config.Name, backend.overhead.add(config.Limits)); err != nil {
		return nil, err
	}
	return host, nil
}

// Info reads the limits back.
func (h *Host) Info() Info {
	version, _ := h.version() // Check reports the cause
	info := Info{Runtime: h.config.Runtime, Version: version, Cgroup: "v1", CgroupPath: "/" + cgroupPrefix + h.config.Name}
	if h.cgroup.unified {
		info.Cgroup = "v2"
	}
	info.Limits = h.backend.overhead.remove(h.cgroup.limits())
	h.mu.Lock()
	defer h.mu.Unlock()
	if n := len(h.sandboxes); n > 0 {
		info.Limits.Disk, info.Limits.Inodes = h.sandboxes[n-1].capacity.bytes, h.sandboxes[n-1].capacity.inodes
	}
	return info
}

// Open makes a sandbox. The contents of its sources may be filled in until the first step runs.
func (h *Host) Open(spec Spec) (*Sandbox, error) {
	if err := checkTargets(spec); err != nil {
		return nil, err
	}
	instance, err := h.backend.open(h, spec)
	if err != nil {
		return nil, fmt.Errorf("open the sandbox: %w", err)
	}
	sandbox := &Sandbox{host: h, image: spec.Image, instance: instance, capacity: instance.capacity()}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, errors.Join(errors.New("open the sandbox: the job has ended"), sandbox.Close())
	}
	h.sandboxes = append(h.sandboxes, sandbox)
	return sandbox, nil
}

// Close ends running steps, closes the sandboxes and removes the cgroup. It is safe to repeat.
func (h *Host) Close() error {
	h.mu.Lock()
	h.closed = true
	sandboxes := h.sandboxes
	h.mu.Unlock()
	h.cgroup.kill()
	var errs []error
	for _, sandbox := range sandboxes {
		errs = append(errs, sandbox.Close())
	}
	return errors.Join(append(errs, h.cgroup.remove())...)
}
