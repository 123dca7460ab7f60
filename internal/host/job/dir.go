package job

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"triagebox/internal/flock"
)

// Dir is a job's directory on the host, and the handle through which its steps are asked for. The
// supervisor holds a lock on it for as long as it lives, so an unlocked one is left over.
type Dir string

const nameBytes = 8

// NewDir picks a random name, so that runners and GitLab instances can share a host. It creates nothing.
func NewDir(stateDir string) Dir {
	var name [nameBytes]byte
	_, _ = rand.Read(name[:])
	return Dir(filepath.Join(stateDir, "jobs", hex.EncodeToString(name[:])))
}

// ParseDir accepts only what NewDir could have made, since Remove deletes what is under it.
func ParseDir(path string) (Dir, error) {
	name, err := hex.DecodeString(filepath.Base(path))
	if err != nil || len(name) != nameBytes || !filepath.IsAbs(path) || filepath.Base(filepath.Dir(path)) != "jobs" {
		return "", fmt.Errorf("%q is not a job's directory", path)
	}
	return Dir(filepath.Clean(path)), nil
}

// Name is the job's random name.
func (d Dir) Name() string { return filepath.Base(string(d)) }

// Path names a file in the directory.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Results is the host's copy of the job's results, which outlives the directory.
func (d Dir) Results() string { return filepath.Join(d.stateDir(), "results", d.Name()) }

func (d Dir) stateDir() string { return filepath.Dir(filepath.Dir(string(d))) }

// Each job has a block of host uids to itself, from a range that systemd and useradd leave alone.
const (
	firstUID   = 0x7000_0000
	uidsPerJob = 4
)

func (d Dir) sandboxUID() int {
	name, _ := hex.DecodeString(d.Name())
	return firstUID + int(binary.BigEndian.Uint32(name)>>7)*uidsPerJob
}

func (d Dir) workerUID() int { return d.sandboxUID() + uidsPerJob - 1 }

// socketPath goes through the open directory, because a socket's path holds only 108 bytes.
func socketPath(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/socket", dir.Fd()) }

// lock takes the exclusive lock of a directory. Closing the file releases it.
func lock(dir string, wait bool) (*os.File, error) {
	if wait {
		return flock.Open(dir, flock.Exclusive)
	}
	return flock.Open(dir, flock.Exclusive|flock.NoWait)
}

// survey counts the live jobs, and hands each left-over directory to the caller, locked. It then calls
// next while no other process can start a job or survey.
func survey(stateDir string, next func(live int) error) (leftOver map[Dir]*os.File, err error) {
	jobs := filepath.Join(stateDir, "jobs")
	if err := os.MkdirAll(jobs, 0o700); err != nil {
		return nil, fmt.Errorf("can't make the state directory: %w; check state_dir in the policy", err)
	}
	all, err := lock(jobs, true)
	if err != nil {
		return nil, err
	}
	defer all.Close()
	names, err := all.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	live, leftOver := 0, map[Dir]*os.File{}
	for _, name := range names {
		d, err := ParseDir(filepath.Join(jobs, name))
		if err != nil {
			continue
		}
		if held, err := lock(string(d), false); err == nil {
			leftOver[d] = held
		} else if errors.Is(err, flock.ErrHeld) {
			live++
		}
	}
	return leftOver, next(live)
}
