package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/policy"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupPrefix = "triagebox-"
	// cgroupLeaf holds the processes on cgroup v2. With it, the job's cgroup passes its controllers on,
	// and the kernel then refuses to turn them off above us, as systemd tries to when it reloads.
	cgroupLeaf = "steps"
)

// cgroup is a job's cgroup, at the top of each hierarchy. Limits sit here rather than on a step, because
// what one step wrote stays in memory for the next.
type cgroup struct {
	unified bool
	// On cgroup v2 these are one directory.
	memory, cpu, pids string
}

func findCgroup(name string) (*cgroup, error) {
	if name == "" || strings.ContainsAny(name, "/\x00\n") {
		return nil, fmt.Errorf("%q can't name a job's cgroup", name)
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(cgroupRoot, &stat); err != nil {
		return nil, fmt.Errorf("no cgroups at %s: %w: mount cgroup2 there", cgroupRoot, err)
	}
	in := func(hierarchy string) string { return filepath.Join(cgroupRoot, hierarchy, cgroupPrefix+name) }
	if stat.Type == unix.CGROUP2_SUPER_MAGIC {
		return &cgroup{unified: true, memory: in(""), cpu: in(""), pids: in("")}, nil
	}
	return &cgroup{memory: in("memory"), cpu: in("cpu"), pids: in("pids")}, nil
}

func newCgroup(name string, limits policy.Limits) (*cgroup, error) {
	c, err := findCgroup(name)
	if err != nil {
		return nil, err
	}
	if c.unified {
		if err := enableControllers(cgroupRoot); err != nil {
			return nil, err
		}
	}
	for i, dir := range c.dirs() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			err = fmt.Errorf("make the job's cgroup: %w: the memory, cpu and pids controllers must be mounted and writable under %s", err, cgroupRoot)
			return nil, errors.Join(err, removeCgroupDirs(c.dirs()[:i], func() {}))
		}
	}
	if err = c.setLimits(limits); err == nil && c.unified {
		if err = enableControllers(c.pids); err == nil {
			err = os.Mkdir(c.leaf(), 0o755)
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.remove())
	}
	return c, nil
}

func (c *cgroup) dirs() []string { return slices.Compact([]string{c.memory, c.cpu, c.pids}) }

// leaf is the directory that lists the job's processes.
func (c *cgroup) leaf() string {
	if c.unified {
		return filepath.Join(c.pids, cgroupLeaf)
	}
	return c.pids
}

func enableControllers(dir string) error {
	enabled := strings.Fields(readControl(dir, "cgroup.subtree_control"))
	for _, name := range []string{"cpu", "memory", "pids"} {
		if slices.Contains(enabled, name) {
			continue
		}
		if err := writeControl(dir, "cgroup.subtree_control", "+"+name); err != nil {
			return fmt.Errorf("enable the %s controller: %w: boot with cgroup_enable=%[1]s, or in a container, move its processes out of the top cgroup", name, err)
		}
	}
	return nil
}

// start starts cmd inside the cgroup, from a thread on which prepare has run. Moving a process into a
// cgroup waits for an RCU grace period, tens of milliseconds; being born there doesn't.
func (c *cgroup) start(cmd *exec.Cmd, prepare func() error) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// Descriptors that we inherited ourselves would otherwise pass on to the runtime.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	// The files are opened first, since prepare may put them out of reach.
	var files []*os.File
	defer func() { closeAll(files...) }()
	if c.unified {
		leaf, err := os.Open(c.leaf())
		if err != nil {
			return err
		}
		defer closeAll(leaf)
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(leaf.Fd())
	} else {
		for _, dir := range c.dirs() {
			tasks, err := os.OpenFile(filepath.Join(dir, "tasks"), os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			files = append(files, tasks)
		}
	}
	return onDisposableThread(func() error {
		if err := prepare(); err != nil {
			return err
		}
		for _, tasks := range files {
			if _, err := tasks.WriteString("0"); err != nil { // this thread alone
				return err
			}
		}
		return cmd.Start()
	})
}

// processes lists the members that this PID namespace can see.
func (c *cgroup) processes() []int {
	var pids []int
	for field := range strings.FieldsSeq(readControl(c.leaf(), "cgroup.procs")) {
		// On cgroup v1 we are listed too, until the thread in start has gone.
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// hold takes hold of the members that match. It looks again afterwards, so that a reused pid is never
// mistaken for one.
func (c *cgroup) hold(match func(pid int) bool) []*process {
	var held []*process
	for _, pid := range c.processes() {
		if p, err := holdProcess(pid); err == nil {
			held = append(held, p)
		}
	}
	members := c.processes()
	return slices.DeleteFunc(held, func(p *process) bool {
		if slices.Contains(members, p.pid) && match(p.pid) {
			return false
		}
		p.release()
		return true
	})
}

func (c *cgroup) signal(signal syscall.Signal, match func(pid int) bool) {
	for _, p := range c.hold(match) {
		p.signal(signal)
		p.release()
	}
}

func (c *cgroup) kill() { c.signal(unix.SIGKILL, func(int) bool { return true }) }

func (c *cgroup) remove() error {
	return removeCgroupDirs(slices.Compact(append(c.dirs()[:len(c.dirs())-1], c.leaf(), c.pids)), c.kill)
}

// removeCgroupDirs retries, since a cgroup stays busy until its killed processes have finished exiting.
func removeCgroupDirs(dirs []string, kill func()) error {
	deadline := time.Now().Add(10 * time.Second)
	for _, dir := range dirs {
		for pause := 100 * time.Microsecond; ; pause = min(2*pause, 50*time.Millisecond) {
			err := unix.Rmdir(dir)
			if err == nil || errors.Is(err, fs.ErrNotExist) {
				break
			}
			if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
				return fmt.Errorf("remove the cgroup %s: %w", dir, err)
			}
			kill()
			time.Sleep(pause)
		}
	}
	return nil
}

// RemoveCgroups removes the cgroups of the job with this Config.Name, ending any process in them.
// It is safe to repeat.
func RemoveCgroups(name string) error {
	c, err := findCgroup(name)
	if err != nil {
		return err
	}
	return c.remove()
}

// readControl returns "" for a file that can't be read.
func readControl(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(data))
}

func writeControl(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}
