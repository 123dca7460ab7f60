package vminit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
)

const (
	newRoot    = "/newroot"
	storageDir = "/storage"
	harmless   = unix.MS_NOSUID | unix.MS_NODEV
)

// placement is a mount that waits, detached, for its place in the new root.
type placement struct {
	tree   int
	target string
}

// enterRoot assembles the sandbox's files and makes them our own root, which steps inherit.
func (m *machine) enterRoot(b guestmsg.Boot) (err error) {
	if err := mountDisks(); err != nil {
		return err
	}
	if err := mount("tmpfs", storageDir, "tmpfs", harmless, fmt.Sprintf("mode=0711,size=%d,nr_inodes=%d", b.Disk, b.Inodes)); err != nil {
		return err
	}
	if m.storage, err = os.Open(storageDir); err != nil {
		return err
	}
	var places []placement
	for i, mount := range b.Mounts {
		made, err := detach(mount, fmt.Sprint(i))
		if err != nil {
			return fmt.Errorf("prepare %s: %w", mount.Targets[0], err)
		}
		places = append(places, made...)
	}
	// An overlay without an upper directory needs two layers.
	if err := os.Mkdir("/empty", 0o755); err != nil {
		return err
	}
	if err := mount("overlay", newRoot, "overlay", harmless|unix.MS_RDONLY, "lowerdir="+strings.Join(append(b.Layers, "/empty"), ":")); err != nil {
		return err
	}
	if err := errors.Join(unix.Chdir(newRoot), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), unix.Chdir("/")); err != nil {
		return fmt.Errorf("enter the new root: %w", err)
	}

	// From here on, the image's links resolve as they will for a step.
	if err := errors.Join(mount("proc", "/proc", "proc", harmless|unix.MS_NOEXEC, "hidepid=2"), makeDevices()); err != nil {
		return err
	}
	slices.SortFunc(places, func(a, b placement) int { return cmp.Compare(a.target, b.target) }) // parents first
	for _, p := range places {
		if err := p.attach(); err != nil {
			return fmt.Errorf("mount %s: %w", p.target, err)
		}
	}
	return nil
}

func mountDisks() error {
	devices, _ := filepath.Glob("/sys/block/vd*")
	for _, device := range devices {
		serial, err := os.ReadFile(device + "/serial")
		if err != nil {
			return err
		}
		if err := mount("/dev/"+filepath.Base(device), filepath.Join(guestmsg.DisksDir, string(serial)), "squashfs", harmless|unix.MS_RDONLY, ""); err != nil {
			return err
		}
	}
	return nil
}

func detach(m guestmsg.Mount, name string) ([]placement, error) {
	source, attributes := m.Source, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV}
	if m.Writable {
		var err error
		if source, err = makeWritable(m, name); err != nil {
			return nil, err
		}
	} else {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	var places []placement
	for _, target := range m.Targets {
		tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
		if err != nil {
			return nil, os.NewSyscallError("open_tree", err)
		}
		if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &attributes); err != nil {
			return nil, os.NewSyscallError("mount_setattr", err)
		}
		places = append(places, placement{tree, target})
	}
	return places, nil
}

// makeWritable returns a directory of the user's in the storage, laid over the source if there is one.
func makeWritable(m guestmsg.Mount, name string) (string, error) {
	upper, mode := filepath.Join(storageDir, name), fs.FileMode(0o755)
	if m.Source == "" && m.Targets[0] != inside.Home {
		mode = fs.ModeSticky | 0o777
	}
	if err := errors.Join(os.Mkdir(upper, mode), os.Chown(upper, inside.UID, inside.UID)); err != nil || m.Source == "" {
		return upper, err
	}
	if err := os.Mkdir(upper+".work", 0o700); err != nil {
		return "", err
	}
	merged := "/merged/" + name
	return merged, mount("overlay", merged, "overlay", harmless, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%[2]s.work,redirect_dir=on", m.Source, upper))
}

// attach makes the mount point only where it lies in an earlier, writable mount. The root has the others.
func (p placement) attach() error {
	defer unix.Close(p.tree)
	var stat unix.Stat_t
	if err := unix.Fstat(p.tree, &stat); err != nil {
		return err
	}
	if _, err := os.Stat(p.target); err != nil {
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			err = os.MkdirAll(p.target, 0o755)
		} else {
			err = errors.Join(os.MkdirAll(filepath.Dir(p.target), 0o755), os.WriteFile(p.target, nil, 0o644))
		}
		if err != nil {
			return err
		}
	}
	return unix.MoveMount(p.tree, "", unix.AT_FDCWD, p.target, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
}

// makeDevices gives steps the devices of a container: no disk, and no port to the host.
func makeDevices() error {
	if err := mount("tmpfs", "/dev", "tmpfs", unix.MS_NOSUID|unix.MS_NOEXEC, "mode=0755,size=64k"); err != nil {
		return err
	}
	errs := []error{mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0600,max=64")}
	for name, number := range map[string][2]uint32{"null": {1, 3}, "zero": {1, 5}, "full": {1, 7}, "random": {1, 8}, "urandom": {1, 9}, "tty": {5, 0}} {
		errs = append(errs, unix.Mknod("/dev/"+name, unix.S_IFCHR|0o666, int(unix.Mkdev(number[0], number[1]))))
	}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2", "ptmx": "pts/ptmx",
	} {
		errs = append(errs, os.Symlink(target, "/dev/"+name))
	}
	return errors.Join(errs...)
}
