package rootfs

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/inside"
)

// Hostname is that of every sandbox.
const Hostname = "triagebox"

// rootDir is a sandbox's root while it is still writable. An image's symbolic links resolve as they will
// in the sandbox, so none leads to the host.
type rootDir struct{ *os.File }

func (r rootDir) open(name string, flags int) (*os.File, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	if flags&unix.O_CREAT != 0 {
		how.Mode = 0o644
	}
	for {
		fd, err := unix.Openat2(int(r.Fd()), name, &how)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		}
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) { // EAGAIN: a mount elsewhere raced with ".."
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

// makeDir opens a directory, making it and its parents where they are missing.
func (r rootDir) makeDir(name string) (*os.File, error) {
	dir, err := r.open(name, unix.O_PATH|unix.O_DIRECTORY)
	if !errors.Is(err, fs.ErrNotExist) || name == "/" {
		return dir, err
	}
	parent, err := r.makeDir(path.Dir(name))
	if err != nil {
		return nil, err
	}
	defer CloseAll(parent)
	_ = unix.Unlinkat(int(parent.Fd()), path.Base(name), 0) // a dangling link, if anything
	if err := unix.Mkdirat(int(parent.Fd()), path.Base(name), 0o755); err != nil {
		return nil, &fs.PathError{Op: "mkdir", Path: name, Err: err}
	}
	return r.open(name, unix.O_PATH|unix.O_DIRECTORY)
}

// writeFile puts a file in place of whatever file or link has the name. A script can be run.
func (r rootDir) writeFile(name, content string) error {
	parent, err := r.makeDir(path.Dir(name))
	if err != nil {
		return err
	}
	defer CloseAll(parent)
	_ = unix.Unlinkat(int(parent.Fd()), path.Base(name), 0) // O_EXCL reports what remains
	defer holdForks()()
	file, err := r.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(content); err == nil && strings.HasPrefix(content, "#!") {
		err = file.Chmod(0o755)
	}
	return errors.Join(err, file.Close())
}

// makeFile makes an empty file to mount on.
func (r rootDir) makeFile(name string) (*os.File, error) {
	if err := r.writeFile(name, ""); err != nil {
		return nil, err
	}
	return r.open(name, unix.O_PATH|unix.O_NOFOLLOW)
}

// attach mounts source at target, without the mounts below source. It returns the target with the
// image's links resolved.
func (r rootDir) attach(source, target string, writable bool) (string, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return "", os.NewSyscallError("open_tree", err)
	}
	clone := os.NewFile(uintptr(fd), source)
	defer CloseAll(clone)
	flags := uint64(unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV)
	if !writable {
		flags |= unix.MOUNT_ATTR_RDONLY
	}
	if err := setMountFlags(fd, "", unix.AT_EMPTY_PATH, flags); err != nil {
		return "", err
	}
	makePoint := r.makeDir
	if info, err := clone.Stat(); err != nil || !info.IsDir() {
		makePoint = r.makeFile
	}
	point, err := makePoint(target)
	if err != nil {
		return "", err
	}
	defer CloseAll(point)
	resolved, err := os.Readlink(FDPath(point))
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(resolved, Root), os.NewSyscallError("move_mount", unix.MoveMount(fd, "", int(point.Fd()), "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH))
}

// addBusybox fills an empty root with the built-in image. Another image keeps its own tools, and gets
// busybox's in Applets, and where scripts expect a shell and env if it has none there.
func (r rootDir) addBusybox(empty bool) error {
	applets, err := busyboxApplets()
	if err != nil {
		return err
	}
	if empty {
		return errors.Join(unix.Symlinkat("usr/bin", int(r.Fd()), "bin"), r.linkBusybox("/usr/bin", append([]string{"busybox"}, applets...)...))
	}
	// An odd image may have no place for these.
	if _ = r.linkBusybox("/usr/bin", "env"); r.read("/bin/sh", "") == "" && r.writeFile("/etc/profile", profile) == nil {
		_ = r.writeFile("/bin/sh", "#!"+Applets+"/ash\nexec ash -l \"$@\"\n")
	}
	return errors.Join(r.writeFile(Applets+"/sh", "#!"+Applets+"/ash\nexec /bin/sh \"$@\"\n"), r.linkBusybox(Applets, applets...))
}

//go:embed profile.sh
var profile string

// linkBusybox leaves alone a name that is taken.
func (r rootDir) linkBusybox(dir string, names ...string) error {
	parent, err := r.makeDir(dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	for _, name := range names {
		if err := unix.Symlinkat(InitProgram, int(parent.Fd()), name); err != nil && !errors.Is(err, fs.ErrExist) {
			return &fs.PathError{Op: "link", Path: path.Join(dir, name), Err: err}
		}
	}
	return nil
}

// addSystemFiles names the user and the host, and points the resolver at the gate.
func (r rootDir) addSystemFiles() error {
	id := strconv.Itoa(inside.UID)
	for name, content := range map[string]string{
		"/etc/passwd":      withAccount(r.read("/etc/passwd", "root:x:0:0:root:/:/bin/false\nnobody:x:65534:65534:nobody:/:/bin/false\n"), inside.User+":x:"+id+":"+id+"::"+inside.Home+":/bin/sh"),
		"/etc/group":       withAccount(r.read("/etc/group", "root:x:0:\nnogroup:x:65534:\n"), inside.User+":x:"+id+":"),
		"/etc/hostname":    Hostname + "\n",
		"/etc/hosts":       "127.0.0.1\tlocalhost " + Hostname + "\n::1\tlocalhost\n",
		"/etc/resolv.conf": "nameserver " + inside.GateIPv4 + "\noptions timeout:1 attempts:1\n",
	} {
		if err := r.writeFile(name, content); err != nil {
			return fmt.Errorf("add to the image: %w", err)
		}
	}
	for _, name := range []string{"/proc", "/dev", "/sys"} {
		dir, err := r.makeDir(name)
		if err != nil {
			return fmt.Errorf("add to the image: %w", err)
		}
		CloseAll(dir)
	}
	return nil
}

// read returns the start of one of the image's files, or fallback.
func (r rootDir) read(name, fallback string) string {
	file, err := r.open(name, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return fallback
	}
	defer CloseAll(file)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return fallback
	}
	data, err := io.ReadAll(io.LimitReader(file, 1<<20))
	if err != nil {
		return fallback
	}
	return string(data)
}

// withAccount adds an entry to a passwd or group file, in place of any with its name or id. Members are
// dropped from groups, since a runtime would try to give the user groups that aren't mapped.
func withAccount(database, entry string) string {
	ours := strings.Split(entry, ":")
	var out strings.Builder
	for line := range strings.Lines(database) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) != len(ours) || fields[0] == ours[0] || fields[2] == ours[2] {
			continue
		}
		if len(fields) == 4 {
			fields[3] = ""
		}
		out.WriteString(strings.Join(fields, ":") + "\n")
	}
	return out.String() + entry + "\n"
}

// holdForks is for the time that a file is open for writing. Another goroutine's child would keep it open
// until its exec, and till then the file can't be run, nor its mount made read-only.
func holdForks() (release func()) {
	syscall.ForkLock.RLock()
	return syscall.ForkLock.RUnlock
}
