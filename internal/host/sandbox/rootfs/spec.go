// Package rootfs assembles a sandbox's files: its image, its inputs and its writable storage.
package rootfs

import "os"

// Spec describes a sandbox, whatever the runtime.
type Spec struct {
	Image    Image
	ReadOnly []Mount
	// Overlays are writable views of directories that the sandbox's user owns. The sources never change.
	Overlays []Mount
	// Fetched and Built are the directories of cached layers, or empty. They lie under /work and $HOME.
	Fetched, Built string
	// SkipBuild leaves out what Built has for /work.
	SkipBuild bool
	// Network is a network namespace. Without one, steps have only a loopback.
	Network *os.File
}

// Mount shows a host path in the sandbox.
type Mount struct {
	Source, Target string
	// Aliases are further targets that show the same files.
	Aliases []string
	// Check, if set, is given the true path of what was opened, for a source that others may swap for a link.
	Check func(path string) error
}

// Sources lists the mounts' paths on the host.
func Sources(mounts []Mount) (paths []string) {
	for _, m := range mounts {
		paths = append(paths, m.Source)
	}
	return paths
}
