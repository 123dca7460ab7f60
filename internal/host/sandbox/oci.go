package sandbox

import (
	_ "embed"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/inside"
)

//go:embed init.sh
var initScript string

// ociSpec is the confinement that runc and gVisor have in common.
func ociSpec(hostUID int, networked bool, step Step) *specs.Spec {
	network := specs.LinuxNamespace{Type: specs.NetworkNamespace}
	if networked {
		network.Path = rootfs.Network
	}
	// Root of the namespace exists for the runtime's set-up. No process of a step has that id.
	ids := []specs.LinuxIDMapping{
		{ContainerID: 0, HostID: uint32(hostUID + 1), Size: 1},
		{ContainerID: inside.UID, HostID: uint32(hostUID), Size: 1},
	}
	return &specs.Spec{
		Version:  "1.0.2",
		Hostname: rootfs.Hostname,
		Root:     &specs.Root{Path: rootfs.Root, Readonly: true},
		Process: &specs.Process{
			User:            specs.User{UID: inside.UID, GID: inside.UID},
			Args:            slices.Concat([]string{rootfs.InitProgram, "sh", "-c", initScript, "sandbox", step.Dir}, step.Args),
			Env:             step.Env,
			Cwd:             "/",
			Capabilities:    &specs.LinuxCapabilities{},
			NoNewPrivileges: true,
			OOMScoreAdj:     new(500), // a host that is short of memory ends a step before anything of its own
			// A core dump would go to the host's handler.
			Rlimits: []specs.POSIXRlimit{{Type: "RLIMIT_CORE"}},
		},
		Mounts: []specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc", Options: []string{"nosuid", "nodev", "noexec"}},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "noexec", "mode=755", "size=64k"}},
			{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0600", "max=64"}},
		},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.UserNamespace}, {Type: specs.PIDNamespace}, {Type: specs.MountNamespace},
				{Type: specs.IPCNamespace}, {Type: specs.UTSNamespace}, {Type: specs.CgroupNamespace}, network,
			},
			UIDMappings: ids,
			GIDMappings: ids,
		},
	}
}

// bindMount shows one of the sandbox's mounts to a runtime that doesn't get it with the root.
func bindMount(m rootfs.Placed) specs.Mount {
	source, access := rootfs.Root+m.Target, "ro"
	if m.Writable {
		access = "rw"
	}
	if m.Target == rootfs.SharedMemory { // the runtime's /dev covers the sandbox's
		source = rootfs.Storage + "/shm"
	}
	return specs.Mount{Destination: m.Target, Type: "bind", Source: source, Options: []string{"bind", access, "nosuid", "nodev"}}
}
