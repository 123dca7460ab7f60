// Package adopt takes over a tree that a process without rights wrote. That process must have ended.
package adopt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Tree gives all that is in the directory from to uid, and moves it into the directory to. It follows no
// link, and changing the owner clears any setuid bit or capability.
func Tree(from, to string, uid int) error {
	top, err := os.OpenFile(from, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer top.Close()
	entries, err := giveContents(top, uid)
	for i := 0; err == nil && i < len(entries); i++ {
		err = os.Rename(filepath.Join(from, entries[i].Name()), filepath.Join(to, entries[i].Name()))
	}
	if err != nil {
		return fmt.Errorf("can't take over the files in %s: %w", from, err)
	}
	return os.Remove(from)
}

func giveContents(dir *os.File, uid int) ([]os.DirEntry, error) {
	entries, err := dir.ReadDir(0)
	if err != nil || os.Geteuid() != 0 { // without root, the writer was this user already
		return entries, err
	}
	at := int(dir.Fd())
	for _, entry := range entries {
		if err := unix.Fchownat(at, entry.Name(), uid, uid, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return nil, err
		}
		if !entry.IsDir() {
			continue
		}
		fd, err := unix.Openat(at, entry.Name(), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		inner := os.NewFile(uintptr(fd), entry.Name())
		_, err = giveContents(inner, uid)
		if err := errors.Join(err, inner.Close()); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
