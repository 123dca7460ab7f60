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
}
