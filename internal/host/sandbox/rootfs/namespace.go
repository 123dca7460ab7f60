package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"triagebox/internal/cgroup"
	"triagebox/internal/policy"
	"triagebox/internal/thread"
)

// Paths in a Namespace. A runtime sets up its container as a mapped user, who can't
// pass through the state directory, so Base covers a directory that every host has and anyone may
// enter. No other namespace sees it.
const (
	Base     = "/dev/shm"
	Root     = Base + "/root"    // the sandbox's whole tree, with every mount in place
	Storage  = Base + "/storage" // all that steps can write
	Network  = Base + "/network"
	emptyDir = Base + "/empty"
)

// Namespace is a mount namespace that holds one sandbox's files. Only descriptors keep it alive, so it leaves
// nothing to unmount or remove, even after a crash.
type Namespace struct {
	namespace *os.File
	dir       *os.File // Base
	// Storage is the directory of that name.
	Storage   *os.File
	Mounts    []Placed
	Networked bool
}

// Placed is a mount below Root.
type Placed struct {
	Target   string
	Writable bool
}

// Open assembles the files for a user whose uid on the host is owner.
func Open(owner int, limits policy.Limits, spec Spec) (*Namespace, error) {
	s := &Namespace{Networked: spec.Network != nil}
	if err := thread.Disposable(func() error { return s.build(owner, limits, spec) }); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Namespace) build(owner int, limits policy.Limits, spec Spec) error {
	if err := thread.PrivateMounts(); err != nil {
		return err
	}
	var err error
	if s.namespace, err = os.Open("/proc/thread-self/ns/mnt"); err != nil {
		return err
	}
	// Sources are opened before Base can cover any of them.
	tree, err := openTree(owner, spec)
	defer tree.close()
	if err != nil {
		return err
	}
	if s.dir, err = mountTmpfs(Base, "mode=0711"); err != nil {
		return err
	}
	if s.Storage, err = mountTmpfs(Storage, fmt.Sprintf("mode=0711,size=%d,nr_inodes=%d", int64(limits.Disk), limits.Inodes)); err != nil {
		return err
	}
	if s.Networked {
		if err := os.WriteFile(Network, nil, 0o600); err != nil {
			return err
		}
		if err := mount(FDPath(spec.Network), Network, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	if err := tree.assemble(); err != nil {
		return err
	}
	s.Mounts = tree.mounts
	// A runtime that can't write to cgroups stays in the sandbox's, where it was born.
	return setMountFlags(unix.AT_FDCWD, cgroup.Root, unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY)
}

// Enter moves a disposable thread into the namespace.
func (s *Namespace) Enter() error {
	if err := unix.Setns(int(s.namespace.Fd()), unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("enter the sandbox's mount namespace: %w", err)
	}
	return nil
}

// Outside names a path under Base for a thread that hasn't entered the namespace.
func (s *Namespace) Outside(path string) string {
	return filepath.Join(FDPath(s.dir), path[len(Base):])
}

// Close discards the storage, once no process uses it.
func (s *Namespace) Close() { CloseAll(s.Storage, s.dir, s.namespace) }

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", kind, target, err)
	}
	return nil
}

func mountTmpfs(target, options string) (*os.File, error) {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return nil, err
	}
	if err := mount("tmpfs", target, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return nil, err
	}
	return os.Open(target)
}

func setMountFlags(dirfd int, path string, how uint, flags uint64) error {
	err := unix.MountSetattr(dirfd, path, how, &unix.MountAttr{Attr_set: flags})
	if errors.Is(err, unix.ENOSYS) {
		return errors.New("this kernel has no mount_setattr: triagebox needs Linux 5.12 or later")
	}
	return os.NewSyscallError("mount_setattr", err)
}

// CloseAll closes files that hold nothing to flush. Some may be nil or closed already.
func CloseAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// FDPath names an open file in calls that take only paths, from any mount namespace.
func FDPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }
