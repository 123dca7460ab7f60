package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"triagebox/internal/policy"
)

// checkTargets keeps a spec's mounts apart. The policy has kept its own off what every sandbox has.
func checkTargets(spec Spec) error {
	var seen []string
	for _, m := range slices.Concat(spec.ReadOnly, spec.Overlays) {
		for _, target := range append([]string{m.Target}, m.Aliases...) {
			if !path.IsAbs(target) || path.Clean(target) != target {
				return fmt.Errorf("the target %q is not a clean absolute path", target)
			}
			if taken := policy.Overlap(target, seen...); taken != "" {
				return fmt.Errorf("the target %s collides with %s: choose another", target, taken)
			}
			seen = append(seen, target)
		}
	}
	return nil
}

// PolicyMounts are checked again whenever a sandbox has opened them.
func PolicyMounts(p *policy.Policy) (mounts []Mount) {
	for _, m := range p.Sandbox.Mounts {
		mounts = append(mounts, Mount{Source: m.Source, Target: m.Target, Check: func(opened string) error { return checkSource(p, m.Source, opened) }})
	}
	return mounts
}

// CheckMounts refuses a policy whose mounts would show a sandbox a socket, a device, the state directory,
// a credential or the policy itself.
func CheckMounts(p *policy.Policy) (refused error) {
	for _, m := range p.Sandbox.Mounts {
		if resolved, err := filepath.EvalSymlinks(m.Source); err != nil {
			refused = errors.Join(refused, fmt.Errorf("sandbox.mounts: the source can't be read: %w: create it or remove the mount", err))
		} else if err := checkSource(p, m.Source, resolved); err != nil {
			refused = errors.Join(refused, err)
		} else if special := findSpecial(resolved); special != "" {
			refused = errors.Join(refused, fmt.Errorf("sandbox.mounts: %s is a socket, device or FIFO: mount only ordinary files", special))
		}
	}
	return refused
}

func checkSource(p *policy.Policy, source, resolved string) error {
	for _, secret := range append(p.CredentialFiles(), p.StateDir, p.Path) {
		if secret != "" && exposes(resolved, resolveExisting(secret)) {
			return fmt.Errorf("sandbox.mounts: %s would show the sandbox %s, which must stay on the host: mount a directory apart from it", source, secret)
		}
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(resolved, &stat); err != nil {
		return fmt.Errorf("sandbox.mounts: %s: %w", source, err)
	}
	kernel := []int64{unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC, unix.DEVPTS_SUPER_MAGIC, unix.DEBUGFS_MAGIC, unix.NSFS_MAGIC}
	if slices.Contains(kernel, stat.Type) {
		return fmt.Errorf("sandbox.mounts: %s is one of the kernel's filesystems: mount only ordinary files", source)
	}
	return nil
}

// exposes says whether either path is the other or one of its parents. It compares files as well as
// names, to see through bind mounts and hard links.
func exposes(source, secret string) bool {
	return policy.Overlap(source, secret) != "" || isAncestor(source, secret) || isAncestor(secret, source)
}

func isAncestor(dir, name string) bool {
	want, err := os.Stat(dir)
	for ; err == nil && name != filepath.Dir(name); name = filepath.Dir(name) {
		if info, err := os.Stat(name); err == nil && os.SameFile(want, info) {
			return true
		}
	}
	return false
}

// resolveExisting follows the links in as much of a path as exists.
func resolveExisting(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(resolveExisting(parent), filepath.Base(name))
	}
	return name
}

// scanLimit keeps a large cache from slowing every job. The scan is there to tell the admin of a mistake:
// a special file that it misses, or that appears later, is dead in the sandbox, which sees an overlay.
const scanLimit = 5000

// findSpecial returns the first socket, device or FIFO, looking at the shallowest entries first.
func findSpecial(root string) string {
	const special = fs.ModeSocket | fs.ModeDevice | fs.ModeNamedPipe
	if info, err := os.Stat(root); err == nil && info.Mode()&special != 0 {
		return root
	}
	for queue, seen := []string{root}, 0; len(queue) > 0 && seen < scanLimit; queue = queue[1:] {
		entries, _ := os.ReadDir(queue[0]) // root may be a file
		seen += len(entries)
		for _, entry := range entries {
			if name := filepath.Join(queue[0], entry.Name()); entry.Type()&special != 0 {
				return name
			} else if entry.IsDir() {
				queue = append(queue, name)
			}
		}
	}
	return ""
}
