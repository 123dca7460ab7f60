// Package cgroup limits a group of processes, on cgroup v1 and v2. Only root can make a group.
//
// A job has one for each sandbox and each helper, named JOB.PART, so that none is charged for another.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/policy"
	"triagebox/internal/thread"
)

const (
	// Root is where the hierarchies are mounted.
	Root   = "/sys/fs/cgroup"
	prefix = "triagebox-"
	// leaf holds the processes on cgroup v2. With it, the cgroup passes its controllers on,
	// and the kernel then refuses to turn them off above us, as systemd tries to when it reloads.
	leaf = "steps"
)

// Group is a cgroup at the top of each hierarchy.
type Group struct {
	// Path starts the path that /proc/PID/cgroup shows for every member.
	Path string
	// Unified says that this is cgroup v2.
	Unified bool
	// On cgroup v2 these are one directory.
	memory, cpu, pids string
}

func find(name string) (*Group, error) {
	if name == "" || strings.ContainsAny(name, "/\x00\n*?[\\") {
		return nil, fmt.Errorf("%q can't name a cgroup", name)
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(Root, &stat); err != nil {
		return nil, fmt.Errorf("no cgroups at %s: %w: mount cgroup2 there", Root, err)
	}
	in := func(hierarchy string) string { return filepath.Join(Root, hierarchy, prefix+name) }
	if stat.Type == unix.CGROUP2_SUPER_MAGIC {
		return &Group{Path: "/" + prefix + name, Unified: true, memory: in(""), cpu: in(""), pids: in("")}, nil
	}
	return &Group{Path: "/" + prefix + name, memory: in("memory"), cpu: in("cpu"), pids: in("pids")}, nil
}

// New makes the cgroup triagebox-NAME, with the limits' Memory, Swap, CPUs and PIDs.
func New(name string, limits policy.Limits) (*Group, error) {
	c, err := find(name)
	if err != nil {
		return nil, err
	}
	if c.Unified {
		if err := enableControllers(Root); err != nil {
			return nil, err
		}
	}
	for i, dir := range c.dirs() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			err = fmt.Errorf("make the cgroup: %w: the memory, cpu and pids controllers must be mounted and writable under %s", err, Root)
			return nil, errors.Join(err, removeDirs(c.dirs()[:i], func() {}))
		}
	}
	if err = c.setLimits(limits); err == nil && c.Unified {
		if err = enableControllers(c.pids); err == nil {
			err = os.Mkdir(c.Dir(), 0o755)
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	return c, nil
}

func (c *Group) dirs() []string { return slices.Compact([]string{c.memory, c.cpu, c.pids}) }

// Dir is the directory that lists the processes.
func (c *Group) Dir() string {
	if c.Unified {
		return filepath.Join(c.pids, leaf)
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

// Start starts cmd inside the cgroup, from a thread on which prepare has run. Moving a process into a
// cgroup waits for an RCU grace period, tens of milliseconds; being born there doesn't.
func (c *Group) Start(cmd *exec.Cmd, prepare func() error) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// Descriptors that we inherited ourselves would otherwise pass on to the runtime.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	// The files are opened first, since prepare may put them out of reach.
	var files []*os.File
	unified, taskLists := c.Dir(), []string(nil)
	if !c.Unified {
		// systemd signals a service's processes by one of these two further hierarchies, so cmd leaves those too.
		unified, taskLists = Root+"/unified", append(c.dirs(), Root+"/systemd")
	}
	if dir, err := os.Open(unified); err == nil {
		defer dir.Close()
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = c.Unified || unix.Access(unified+"/cgroup.procs", unix.W_OK) == nil, int(dir.Fd())
	} else if c.Unified {
		return err
	}
	for _, dir := range taskLists {
		if tasks, err := os.OpenFile(filepath.Join(dir, "tasks"), os.O_WRONLY, 0); err == nil {
			defer tasks.Close()
			files = append(files, tasks)
		} else if dir != Root+"/systemd" {
			return err
		}
	}
	return thread.Disposable(func() error {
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

// Remove ends any process in the cgroup and removes it. It is safe to repeat.
func (c *Group) Remove() error {
	return removeDirs(slices.Compact(append(c.dirs()[:len(c.dirs())-1], c.Dir(), c.pids)), c.Kill)
}

// RemoveJob removes the cgroups JOB and JOB.PART, as after a crash. It is safe to repeat.
func RemoveJob(job string) error {
	c, err := find(job)
	if err != nil {
		return err
	}
	for _, dir := range c.dirs() {
		parts, _ := filepath.Glob(dir + ".*") // find has refused what would make a bad pattern
		for _, part := range parts {
			err = errors.Join(err, RemoveJob(strings.TrimPrefix(filepath.Base(part), prefix)))
		}
	}
	return errors.Join(err, c.Remove())
}

// removeDirs retries, since a cgroup stays busy until its killed processes have finished exiting.
func removeDirs(dirs []string, kill func()) error {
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
