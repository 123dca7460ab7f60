// Package tmpfs notices when a sandbox's storage fills up. The host and the microVM's guest both hold one.
package tmpfs

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// poll is how often a running step's storage is looked at. tmpfs keeps no count of refused writes, and
// many tools delete their output when one fails.
const poll = 100 * time.Millisecond

// Full says what a filesystem has run out of.
type Full struct{ Disk, Inodes bool }

// Stat describes the filesystem of an open directory.
func Stat(dir *os.File) (stat unix.Statfs_t) {
	_ = unix.Fstatfs(int(dir.Fd()), &stat) // a tmpfs that is held open always answers
	return stat
}

// look adds to what was seen. An overlay needs a spare inode or two for each change, and a refused write
// may leave a little room, so nearly full counts.
func (f Full) look(dir *os.File) Full {
	stat := Stat(dir)
	return Full{f.Disk || stat.Bavail <= stat.Blocks/256, f.Inodes || stat.Ffree <= 2}
}

// Watch returns a function that ends the watch and says what ran out. What an earlier step filled counts
// again only if this one failed.
func Watch(dir *os.File) (finish func(failed bool) Full) {
	already, seen, stop := Full{}.look(dir), Full{}, make(chan struct{})
	go func() {
		for tick := time.Tick(poll); ; {
			select {
			case <-tick:
				seen = seen.look(dir)
			case <-stop:
				return
			}
		}
	}()
	return func(failed bool) Full {
		stop <- struct{}{}
		seen = seen.look(dir)
		return Full{seen.Disk && (failed || !already.Disk), seen.Inodes && (failed || !already.Inodes)}
	}
}
