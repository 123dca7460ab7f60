package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// jobProcess is a process of one of the host's jobs.
type jobProcess struct {
	pid     int
	command string
}

// processes finds the supervisors and workers by their argument, and the couriers and
// sandboxes by their cgroup. A namespace lasts only through a process or a mount.
func (h *host) processes() (found []jobProcess) {
	var jobs []string
	for _, r := range h.kept() {
		jobs = append(jobs, filepath.Base(r.dir))
	}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		command, _ := os.ReadFile(dir + "/cmdline")
		cgroup, _ := os.ReadFile(dir + "/cgroup")
		inJob := slices.ContainsFunc(jobs, func(name string) bool { return strings.Contains(string(cgroup), name) })
		if len(command) > 0 && (inJob || strings.Contains(string(command), h.stateDir+"/jobs/")) {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			found = append(found, jobProcess{pid, strings.ReplaceAll(string(command), "\x00", " ")})
		}
	}
	return found
}

// pidOf returns the one process of this host's jobs whose command line starts with the text.
func (h *host) pidOf(command string) int {
	h.t.Helper()
	all := h.processes()
	i := slices.IndexFunc(all, func(p jobProcess) bool { return strings.HasPrefix(p.command, command) })
	if i < 0 {
		h.t.Fatalf("no %q among %v", command, all)
	}
	return all[i].pid
}

// ended waits for a process to end, and reports whether it did.
func ended(pid int, within time.Duration) bool {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return true
	}
	defer unix.Close(fd)
	for {
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(within.Milliseconds())); err == nil {
			return n > 0
		}
	}
}

// assertClean fails the test if a job left a process, mount, cgroup or workspace.
func (h *host) assertClean() {
	h.t.Helper()
	for _, p := range h.processes() {
		if !ended(p.pid, 5*time.Second) { // one that was killed may still be on its way out
			h.t.Errorf("a process is left: %v", p)
			_ = unix.Kill(p.pid, unix.SIGKILL)
		}
	}
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), h.stateDir+"/") {
		h.t.Errorf("a mount is left:\n%s", mounts)
	}
	left, _ := filepath.Glob(filepath.Join(h.stateDir, "jobs", "*"))
	for _, r := range h.kept() {
		for _, pattern := range []string{"/sys/fs/cgroup/*", "/sys/fs/cgroup/*/*"} {
			cgroups, _ := filepath.Glob(pattern + filepath.Base(r.dir) + "*")
			left = append(left, cgroups...)
		}
	}
	if len(left) > 0 {
		h.t.Errorf("left behind: %v", left)
		_ = h.command("gc").Run()
	}
}
