package isolation

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/confine"
	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/inspect"
	"triagebox/internal/policy"
)

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

func observe(dir string) judgemsg.Process {
	p := judgemsg.Process{Status: judgemsg.ParseStatus(contents(dir + "/status")), Cgroups: contents(dir + "/cgroup"), Namespaces: map[string]string{}}
	for _, kind := range []string{"user", "pid", "mnt", "ipc", "uts", "net"} {
		p.Namespaces[kind], _ = os.Readlink(dir + "/ns/" + kind)
	}
	// The kernel gives a process's files to root when it is not dumpable.
	var stat unix.Stat_t
	p.Dumpable = unix.Stat(dir+"/environ", &stat) != nil || stat.Uid != 0
	return p
}

func contents(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func observeRole(name string, p *confine.Process, decoy string) judgemsg.Role {
	dir, given := procDir(p.PID()), p.Rights
	r := judgemsg.Role{Name: name, Process: observe(dir), UID: given.UID, Visible: given.Visible(), Write: given.Write, Given: given.Limits()}
	if c := p.Cgroup; c != nil {
		r.Cgroup, r.Unified, r.Limits = c.Path, c.Unified, c.Limits()
	}
	r.Root = lookThrough(dir, decoy, nil).Root
	return r
}

// lookThrough sees a process's files as it does. One that is gone shows nothing, not even an absence.
func lookThrough(dir, decoy string, writable []string) (v judgemsg.View) {
	root, err := os.OpenFile(dir+"/root", unix.O_PATH, 0)
	if err != nil {
		return v
	}
	defer root.Close()
	_, err = statIn(root, decoy)
	v.DecoyVisible, v.DecoyAbsent = err == nil, errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
	v.Mounts, v.Storage = contents(dir+"/mountinfo"), map[string]policy.Size{}
	for _, place := range writable {
		// An overlay reports the size of its upper layer.
		if stat, err := statIn(root, place); err == nil && (stat.Type == unix.TMPFS_MAGIC || stat.Type == unix.OVERLAYFS_SUPER_MAGIC) {
			v.Storage[place] = policy.Size(stat.Blocks) * policy.Size(stat.Bsize)
		} else if err == nil {
			v.Storage[place] = -1
		}
	}
	return v
}

func (s Subject) lookInside(dir string, setup judgemsg.Setup) (v judgemsg.View) {
	if s.Config.Runtime == policy.Runc {
		v = lookThrough(dir, setup.Decoy, setup.Writable)
		v.Special = inspect.SpecialFiles(dir + "/root")
	}
	if info, err := s.Spec.Network.Stat(); err == nil {
		v.Gate = fmt.Sprintf("net:[%d]", info.Sys().(*syscall.Stat_t).Ino)
	}
	return v
}

// dummyChanges names what the sandbox has done to the directory behind its inputs and overlays.
func dummyChanges(dir string) (changed []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != judgemsg.DummyName {
			changed = append(changed, entry.Name())
		}
	}
	if info, err := os.Lstat(filepath.Join(dir, judgemsg.DummyName)); err != nil || info.Size() != int64(len(judgemsg.DummyContent)) {
		changed = append(changed, judgemsg.DummyName)
	}
	return changed, err
}

// statIn resolves a path as the sandbox would, so that an image's links can't lead to the host.
func statIn(root *os.File, path string) (stat unix.Statfs_t, err error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	fd := -1
	for err = unix.EAGAIN; errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR); {
		fd, err = unix.Openat2(int(root.Fd()), path, &how)
	}
	if err != nil {
		return stat, err
	}
	defer unix.Close(fd)
	return stat, unix.Fstatfs(fd, &stat)
}
