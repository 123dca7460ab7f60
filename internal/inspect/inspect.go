// Package inspect holds the observations that both the probe and the host make, so that the two compare.
package inspect

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Kernel tells one running kernel from another.
type Kernel struct {
	Release string `json:"release"`
	Boot    string `json:"boot"`
}

// Special is a socket or a device.
type Special struct {
	Path   string `json:"path"`
	Socket bool   `json:"socket"`
	Block  bool   `json:"block"`
	Major  uint32 `json:"major"`
	Minor  uint32 `json:"minor"`
}

// RunningKernel describes the caller's kernel.
func RunningKernel() Kernel {
	var name unix.Utsname
	_ = unix.Uname(&name)
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return Kernel{unix.ByteSliceToString(name.Release[:]), strings.TrimSpace(string(boot))}
}

// SpecialFiles lists the sockets and devices in root's /dev and /run. It follows no links.
func SpecialFiles(root string) (found []Special) {
	for _, dir := range []string{"dev", "run"} {
		_ = filepath.WalkDir(filepath.Join(root, dir), func(path string, _ fs.DirEntry, _ error) error {
			// A directory entry has the type of the mount point, not of what is mounted there.
			var stat unix.Stat_t
			_ = unix.Lstat(path, &stat)
			if kind := stat.Mode & unix.S_IFMT; kind == unix.S_IFSOCK || kind == unix.S_IFBLK || kind == unix.S_IFCHR {
				found = append(found, Special{
					Path: filepath.Join("/", strings.TrimPrefix(path, root)), Socket: kind == unix.S_IFSOCK, Block: kind == unix.S_IFBLK,
					Major: unix.Major(stat.Rdev), Minor: unix.Minor(stat.Rdev),
				})
			}
			return nil
		})
	}
	return found
}
