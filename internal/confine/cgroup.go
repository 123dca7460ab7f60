package confine

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"triagebox/internal/cgroup"
	"triagebox/internal/flock"
	"triagebox/internal/policy"
)

const cgroupMark = ".confined-"

// Limits are those of its cgroup.
func (r Rights) Limits() policy.Limits {
	return policy.Limits{Memory: r.Memory, CPUs: r.CPUs, PIDs: r.PIDs}
}

// makeCgroup also locks the cgroup for as long as we live, so an unlocked one is left over.
func (p *Process) makeCgroup(c Command) (err error) {
	for range 3 { // Sweep may take one before it is locked
		name := cmp.Or(c.Job, "host") + cgroupMark + c.Args[0] + "-" + strings.ToLower(rand.Text()[:8])
		if p.Cgroup, err = cgroup.New(name, p.Rights.Limits()); err != nil {
			continue
		}
		if p.held, err = flock.Open(p.Cgroup.Dir(), flock.Exclusive); err == nil {
			if _, err = os.Stat(p.Cgroup.Dir()); err == nil {
				return nil
			}
		}
		_ = p.removeCgroup()
	}
	return err
}

func (p *Process) removeCgroup() error {
	if p.Cgroup == nil {
		return nil
	}
	defer p.held.Close()
	return p.Cgroup.Remove()
}

// Sweep ends the roles whose parent has died, and removes their cgroups.
func Sweep() (err error) {
	const pattern = "/triagebox-*" + cgroupMark + "*"
	v1, _ := filepath.Glob(cgroup.Root + "/pids" + pattern)
	v2, _ := filepath.Glob(cgroup.Root + pattern + "/steps")
	for _, dir := range append(v1, v2...) {
		if held, _ := flock.Open(dir, flock.Exclusive|flock.NoWait); held != nil {
			name := strings.TrimPrefix(filepath.Base(strings.TrimSuffix(dir, "/steps")), "triagebox-")
			err = errors.Join(err, cgroup.RemoveJob(name), held.Close())
		}
	}
	return err
}
