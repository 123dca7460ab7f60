package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Paths in a stage's own mount namespace. A runtime sets up its container as a mapped user, who can't
// pass through the state directory, so the stage covers a directory that every host has and anyone may
// enter. No other namespace sees it.
const (
	stageDir     = "/dev/shm"
	stageRoot    = stageDir + "/root"    // the sandbox's whole tree, with every mount in place
	stageStorage = stageDir + "/storage" // all that steps can write
	stageNetwork = stageDir + "/network"
	stageEmpty   = stageDir + "/empty"
)

// stage is a mount namespace that holds one sandbox's files. Only descriptors keep it alive, so it leaves
// nothing to unmount or remove, even after a crash.
type stage struct {
	namespace *os.File
	dir       *os.File // stageDir
	storage   *os.File // stageStorage
	mounts    []stagedMount
	networked bool
}

// stagedMount is a mount below stageRoot.
type stagedMount struct {
	target   string
	writable bool
}

func newStage(config Config, spec Spec) (*stage, error) {
	s := &stage{networked: spec.Network != nil}
	if err := onDisposableThread(func() error { return s.build(config, spec) }); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *stage) build(config Config, spec Spec) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace: %w: triagebox needs root with CAP_SYS_ADMIN", err)
	}
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	var err error
	if s.namespace, err = os.Open("/proc/thread-self/ns/mnt"); err != nil {
		return err
	}
	// Sources are opened before the stage can cover any of them.
	tree, err := openTree(config.HostUID, spec)
	defer tree.close()
	if err != nil {
		return err
	}
	if s.dir, err = mountTmpfs(stageDir, "mode=0711"); err != nil {
		return err
	}
	if s.storage, err = mountTmpfs(stageStorage, fmt.Sprintf("mode=0711,size=%d,nr_inodes=%d", int64(config.Limits.Disk), config.Limits.Inodes)); err != nil {
		return err
	}
	if s.networked {
		if err := os.WriteFile(stageNetwork, nil, 0o600); err != nil {
			return err
		}
		if err := mount(fdPath(spec.Network), stageNetwork, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	if err := tree.assemble(); err != nil {
		return err
	}
	s.mounts = tree.mounts
	// A runtime that can't write to cgroups stays in the job's, where it was born.
	return setMountFlags(unix.AT_FDCWD, cgroupRoot, unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY)
}

// enter moves a disposable thread into the stage.
func (s *stage) enter() error {
	if err := unix.Setns(int(s.namespace.Fd()), unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("enter the sandbox's mount namespace: %w", err)
	}
	return nil
}

// outside names a path under stageDir for a thread that hasn't entered the stage.
func (s *stage) outside(path string) string {
	return filepath.Join(fdPath(s.dir), path[len(stageDir):])
}

func (s *stage) close() { closeAll(s.storage, s.dir, s.namespace) }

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
