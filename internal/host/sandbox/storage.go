package sandbox

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/policy"
)

// storagePoll is how often a running step's storage is looked at. tmpfs keeps no count of refused writes,
// and many tools delete their output when one fails.
const storagePoll = 100 * time.Millisecond

func (s *stage) statStorage() unix.Statfs_t {
	var stat unix.Statfs_t
	_ = unix.Fstatfs(int(s.storage.Fd()), &stat) // a tmpfs that is held open always answers
	return stat
}

func (s *stage) capacity() capacity {
	stat := s.statStorage()
	return capacity{policy.Size(stat.Blocks) * policy.Size(stat.Bsize), int64(stat.Files)}
}

// exhausted names what a filesystem has run out of. An overlay needs a spare inode or two for each
// change, and a refused write may leave a little room, so nearly full counts.
func exhausted(stat unix.Statfs_t) []string {
	var keys []string
	if stat.Bavail <= stat.Blocks/256 {
		keys = append(keys, limitDisk)
	}
	if stat.Ffree <= 2 {
		keys = append(keys, limitInodes)
	}
	return keys
}

// watchStorage returns a function that ends the watch and names the limits that were reached. What an
// earlier step filled is named again only if this one failed.
func (s *stage) watchStorage() (finish func(failed bool) []string) {
	already := exhausted(s.statStorage())
	stop, result := make(chan struct{}), make(chan []string)
	go func() {
		ticker := time.NewTicker(storagePoll)
		defer ticker.Stop()
		var seen []string
		for running := true; running; {
			select {
			case <-ticker.C:
			case <-stop:
				running = false
			}
			seen = append(seen, exhausted(s.statStorage())...)
			slices.Sort(seen)
			seen = slices.Compact(seen)
		}
		result <- seen
	}()
	return func(failed bool) []string {
		close(stop)
		return slices.DeleteFunc(<-result, func(key string) bool { return !failed && slices.Contains(already, key) })
	}
}
