package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/thread"
)

// Enter confines this process as its parent asked, and returns the socket to that parent.
func Enter() (*os.File, error) {
	var r Rights
	if err := json.Unmarshal([]byte(os.Getenv(envRights)), &r); err != nil {
		return nil, errors.New("only triagebox itself starts this process")
	}
	unix.Umask(0o022)
	debug.SetMemoryLimit(int64(r.Memory) / 4 * 3)
	if os.Geteuid() == 0 {
		if os.Getpid() != 1 || r.UID <= 0 {
			return nil, errors.New("this process was started without namespaces or a uid of its own")
		}
		if err := hideFiles(r); err != nil {
			return nil, fmt.Errorf("can't hide the host's files: %w", err)
		}
		if err := become(r.UID); err != nil {
			return nil, fmt.Errorf("can't become uid %d: %w", r.UID, err)
		}
	}
	if err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), loadFilter(r)); err != nil {
		return nil, fmt.Errorf("can't load the seccomp filter: %w", err)
	}
	return File(-1), nil
}

func become(uid int) error {
	return errors.Join(syscall.Setgroups(nil), syscall.Setgid(uid), syscall.Setuid(uid))
}

// File returns the role's copy of Command.Files[i]. Call it once for each.
func File(i int) *os.File {
	fd := fdParent + 1 + i
	unix.CloseOnExec(fd)
	_ = unix.SetNonblock(fd, true) // using a descriptor that is not open gives the error
	return os.NewFile(uintptr(fd), "inherited")
}

// networkFiles are where distributions keep the resolver's settings and the trusted certificates.
func networkFiles() []string {
	return []string{
		"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf",
		"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/pki/tls/certs",
		"/etc/pki/ca-trust/extracted", "/etc/ca-certificates/extracted", "/var/lib/ca-certificates",
	}
}

// A view is a path of the host that stays visible, with the attributes of its mount.
type view struct {
	path       string
	attributes uint64
	tree       int
}

func (r Rights) views() (views []view) {
	add := func(attributes uint64, paths ...string) {
		for _, path := range paths {
			views = append(views, view{path: path, attributes: attributes | unix.MOUNT_ATTR_NOSUID})
		}
	}
	const readOnly = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV
	add(readOnly, r.Read...)
	if r.Network {
		add(readOnly, networkFiles()...)
	}
	if r.Programs {
		add(unix.MOUNT_ATTR_RDONLY, "/dev/null", "/dev/urandom")
	}
	if r.Write != "" {
		add(unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOEXEC, r.Write)
	}
	// A directory must be mounted before what lies under it.
	slices.SortStableFunc(views, func(a, b view) int { return len(a.path) - len(b.path) })
	return views
}

// Visible lists the host's paths that the role sees, where the host has them.
func (r Rights) Visible() (paths []string) {
	for _, v := range r.views() {
		paths = append(paths, v.path)
	}
	return paths
}

// hideFiles swaps the root for an empty one, and then mounts the views there, so no link can lead a
// mount back into the host's tree.
func hideFiles(r Rights) error {
	if err := thread.StopPropagation(); err != nil {
		return err
	}
	var views []view
	for _, v := range r.views() {
		var err error
		v.tree, err = unix.OpenTree(unix.AT_FDCWD, v.path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err == nil {
			defer unix.Close(v.tree) // each is needed until the function ends
			views = append(views, v)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return &fs.PathError{Op: "open", Path: v.path, Err: err}
		}
	}
	const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	for _, step := range []func() error{
		func() error { return unix.Mount("tmpfs", "/proc", "tmpfs", flags, "mode=755") }, // any directory would do
		func() error { return unix.Chdir("/proc") },
		func() error { return unix.PivotRoot(".", ".") },
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	for _, v := range views {
		if err := v.mount(); err != nil {
			return &fs.PathError{Op: "mount", Path: v.path, Err: err}
		}
	}
	return unix.Mount("", "/", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|flags, "")
}

func (v view) mount() error {
	var stat unix.Stat_t
	if err := unix.Fstat(v.tree, &stat); err != nil {
		return err
	}
	// A place to mount on may be there already, under another view. If it can't be made, the move says so.
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		_ = os.MkdirAll(v.path, 0o755)
	} else if os.MkdirAll(filepath.Dir(v.path), 0o755) == nil {
		_ = unix.Mknod(v.path, unix.S_IFREG, 0)
	}
	if err := unix.MountSetattr(v.tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: v.attributes}); err != nil {
		return err
	}
	return unix.MoveMount(v.tree, "", unix.AT_FDCWD, v.path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
