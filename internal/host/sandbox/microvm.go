package sandbox

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"triagebox/internal/cgroup"
	"triagebox/internal/host/sandbox/microvm"
	"triagebox/internal/policy"
)

func microvmBackend(config Config) backend {
	return backend{
		program: "qemu-system-x86_64",
		install: microvm.Install,
		// The guest's kernel enforces the policy's limits.
		overhead: overhead{memory: microvm.MemoryOverhead(config.Limits), pids: 256 + 2*int64(runtime.NumCPU())},
		check:    func(c Config) error { return microvm.Check(c.StateDir, c.Emulate) },
		open: func(h *Host, group *cgroup.Group, spec Spec) (instance, error) {
			vm, err := microvm.Open(microvm.Config{
				Program: h.program, StateDir: config.StateDir, Emulate: config.Emulate, Limits: config.Limits, HostUID: config.HostUID, Cgroup: group,
			}, spec)
			return virtualMachine{vm, config.Limits}, err
		},
	}
}

// virtualMachine is a sandbox on QEMU.
type virtualMachine struct {
	*microvm.VM
	limits policy.Limits
}

func (vm virtualMachine) capacity() capacity { return capacity{vm.limits.Disk, vm.limits.Inodes} }

func (vm virtualMachine) run(ctx context.Context, step Step) (ending, error) {
	exit, err := vm.Run(ctx, microvm.Step(step))
	return ending{int(exit.Code), reached{memory: exit.OOMKill, pids: exit.RefusedFork, storage: exit.Full}}, err
}

// GuestStamp changes whenever the guest is prepared anew. It is empty while there is none.
func GuestStamp(stateDir string) string {
	info, err := os.Stat(microvm.GuestDir(stateDir))
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.ModTime().UnixNano())
}

// PruneMicroVM deletes the cached disks of images other than these, and whatever has long gone unused.
func PruneMicroVM(stateDir string, imageDigests []string) error {
	return microvm.Prune(stateDir, imageDigests)
}
