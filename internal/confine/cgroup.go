package confine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/flock"
)

const cgroupRoot, cgroupPrefix = "/sys/fs/cgroup", "triagebox-confined-"

// cgroup is one process's. Its parent holds a lock on the last directory, so an unlocked one is left over.
type cgroup struct {
	dirs []string // memory, cpu and pids, which are one on cgroup v2
	held *os.File
}

func findCgroup(name string) *cgroup {
	if _, err := os.Stat(cgroupRoot + "/cgroup.controllers"); err == nil {
		return &cgroup{dirs: []string{filepath.Join(cgroupRoot, name)}}
	}
	return &cgroup{dirs: []string{cgroupRoot + "/memory/" + name, cgroupRoot + "/cpu/" + name, cgroupRoot + "/pids/" + name}}
}

func newCgroup(role, job string, r Rights) (c *cgroup, err error) {
	for range 3 { // Sweep may take one before it is locked
		c = findCgroup(strings.TrimSuffix(cgroupPrefix+role+"-"+strings.ToLower(rand.Text()[:8])+"-"+job, "-"))
		if err = c.create(r); err == nil {
			return c, nil
		}
		_ = c.remove()
	}
	return nil, fmt.Errorf("%w: the memory, cpu and pids controllers must be mounted and writable under %s", err, cgroupRoot)
}

func (c *cgroup) create(r Rights) (err error) {
	for _, dir := range slices.Backward(c.dirs) {
		if err = os.Mkdir(dir, 0o755); err == nil && c.held == nil {
			c.held, err = flock.Open(dir, flock.Exclusive)
		}
		if err != nil {
			return err
		}
	}
	set := func(dir int, file string, value int64) error {
		return os.WriteFile(filepath.Join(c.dirs[dir], file), []byte(strconv.FormatInt(value, 10)), 0)
	}
	quota := int64(r.CPUs * 100_000)
	if len(c.dirs) == 1 {
		_ = os.WriteFile(cgroupRoot+"/cgroup.subtree_control", []byte("+cpu +memory +pids"), 0)
		return errors.Join(set(0, "memory.max", int64(r.Memory)), set(0, "cpu.max", quota), set(0, "pids.max", r.PIDs))
	}
	return errors.Join(set(0, "memory.limit_in_bytes", int64(r.Memory)), set(1, "cpu.cfs_quota_us", quota), set(2, "pids.max", r.PIDs))
}

func (c *cgroup) start(cmd *exec.Cmd) error {
	if len(c.dirs) == 1 {
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(c.held.Fd())
		return cmd.Start()
	}
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // the main thread never ends
			defer runtime.UnlockOSThread()
			done <- c.start(cmd)
			return
		}
		for _, dir := range c.dirs {
			if err := os.WriteFile(dir+"/tasks", []byte("0"), 0); err != nil {
				done <- err
				return
			}
		}
		done <- cmd.Start()
	}()
	return <-done
}

func (c *cgroup) ranOutOfMemory() bool {
	return c != nil && slices.ContainsFunc([]string{"memory.events", "memory.oom_control"}, func(file string) bool {
		data, _ := os.ReadFile(filepath.Join(c.dirs[0], file))
		return strings.Contains(string(data), "\noom_kill ") && !strings.Contains(string(data), "\noom_kill 0")
	})
}

func (c *cgroup) remove() error {
	if c == nil {
		return nil
	}
	defer c.held.Close()
	deadline := time.Now().Add(10 * time.Second)
	for _, dir := range c.dirs {
		for err := unix.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist); err = unix.Rmdir(dir) {
			if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
				return fmt.Errorf("remove the cgroup %s: %w", dir, err)
			}
			members, _ := os.ReadFile(dir + "/cgroup.procs")
			for field := range strings.FieldsSeq(string(members)) {
				if pid, _ := strconv.Atoi(field); pid > 0 && pid != os.Getpid() {
					_ = unix.Kill(pid, unix.SIGKILL)
				}
			}
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

// Sweep ends the roles whose parent has died, and removes their cgroups.
func Sweep() (err error) {
	pattern := findCgroup(cgroupPrefix + "*").dirs
	found, _ := filepath.Glob(pattern[len(pattern)-1])
	for _, dir := range found {
		c := findCgroup(filepath.Base(dir))
		if c.held, _ = flock.Open(dir, flock.Exclusive|flock.NoWait); c.held != nil {
			err = errors.Join(err, c.remove())
		}
	}
	return err
}
