package isolation

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/inspect"
	"triagebox/internal/policy"
)

// process is what /proc says of a process. What couldn't be read is empty.
type process struct {
	dir        string
	status     status
	namespaces map[string]string // by kind
	cgroups    string
	// dumpable processes can be traced and read by others of their user.
	dumpable bool
}

func namespaceKinds() []string { return []string{"user", "pid", "mnt", "ipc", "uts", "net"} }

func observe(pid int) process { return observeDir("/proc/" + strconv.Itoa(pid)) }

// observeSelf asks about this thread: others may be visiting a sandbox's namespaces.
func observeSelf() process { return observeDir("/proc/thread-self") }

func observeDir(dir string) process {
	p := process{dir: dir, status: parseStatus(contents(dir + "/status")), cgroups: contents(dir + "/cgroup"), namespaces: map[string]string{}}
	for _, kind := range namespaceKinds() {
		p.namespaces[kind], _ = os.Readlink(dir + "/ns/" + kind)
	}
	// The kernel gives a process's files to root when it is not dumpable.
	var stat unix.Stat_t
	p.dumpable = unix.Stat(dir+"/environ", &stat) != nil || stat.Uid != 0
	return p
}

// running says whether the process is still there, other than as a zombie.
func (p process) running() bool {
	namespace, err := os.Readlink(p.dir + "/ns/mnt")
	return err == nil && namespace == p.namespaces["mnt"]
}

func contents(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// status is /proc/PID/status, by field.
type status map[string]string

func parseStatus(text string) status {
	s := status{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			s[name] = strings.TrimSpace(value)
		}
	}
	return s
}

// ids returns the real, effective, saved and filesystem ids of the user and the group, and the further groups.
func (s status) ids() []string {
	if s["Uid"] == "" || s["Gid"] == "" {
		return nil
	}
	return strings.Fields(s["Uid"] + " " + s["Gid"] + " " + s["Groups"])
}

func (s status) uid() string { return at(s.ids(), 0) }

// view is the host's own look through the step's root. Only on a shared kernel is that the job's root.
type view struct {
	mounts       string
	special      []inspect.Special
	environment  []string
	decoyVisible bool
	decoyChecked bool
	storage      map[string]volume // by writable place
	gate         string            // the network namespace that the sandbox was given
}

// volume is the filesystem behind a writable place.
type volume struct {
	inMemory bool
	size     policy.Size
}

func lookInside(pid int, s Subject, p plan) (v view) {
	if s.Spec.Network != nil {
		if info, err := s.Spec.Network.Stat(); err == nil {
			v.gate = "net:[" + strconv.FormatUint(info.Sys().(*syscall.Stat_t).Ino, 10) + "]"
		}
	}
	dir := "/proc/" + strconv.Itoa(pid)
	v.environment = strings.Split(contents(dir+"/environ")+contents(dir+"/cmdline"), "\x00")
	root, err := os.OpenFile(dir+"/root", unix.O_PATH, 0)
	if err != nil || s.Config.Runtime != policy.Runc {
		_ = root.Close()
		return v
	}
	defer root.Close()
	v.mounts, v.special = contents(dir+"/mountinfo"), inspect.SpecialFiles(filepath.Join(dir, "root"))
	_, err = statIn(root, p.decoy)
	v.decoyVisible, v.decoyChecked = err == nil, errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
	v.storage = map[string]volume{}
	for _, place := range p.writable {
		if stat, err := statIn(root, place); err == nil {
			// An overlay reports the size of its upper layer.
			inMemory := stat.Type == unix.TMPFS_MAGIC || stat.Type == unix.OVERLAYFS_SUPER_MAGIC
			v.storage[place] = volume{inMemory, policy.Size(stat.Blocks) * policy.Size(stat.Bsize)}
		}
	}
	return v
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
