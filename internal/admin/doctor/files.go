package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/host/signing"
	"triagebox/internal/policy"
)

// The mode bits that a file must not have.
const (
	othersWrite fs.FileMode = 0o022
	othersAny   fs.FileMode = 0o077
)

// exposure says how a user other than root, or whoever runs the check, can get at a file.
func exposure(path string, forbidden fs.FileMode) (detail, fix string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", "", err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != 0 && owner != os.Geteuid() {
		return fmt.Sprintf("%s belongs to the user %d", path, owner), "chown root: " + path, nil
	}
	switch mode := info.Mode().Perm(); {
	case mode&forbidden == 0:
		return "", "", nil
	case forbidden == othersAny:
		return fmt.Sprintf("%s has mode %04o, so other users can get at it", path, mode), "chmod 600 " + path, nil
	default:
		return fmt.Sprintf("%s has mode %04o, so other users can change it", path, mode), "chmod go-w " + path, nil
	}
}

// guarded reports a file that others can get at, or replace through a directory above it.
func (e *exam) guarded(id, path string, forbidden fs.FileMode) bool {
	detail, fix, err := exposure(path, forbidden)
	switch {
	case errors.Is(err, fs.ErrPermission):
		e.failed(id, err, withSudo)
		return false
	case e.failed(id, err, "create it, owned by root, or correct its path in the policy"):
		return false
	case detail != "":
		e.note(id, Failed, detail, fix)
		return false
	}
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err != nil || info.Mode()&fs.ModeSticky != 0 {
			continue
		}
		if detail, fix, _ := exposure(dir, othersWrite); detail != "" {
			e.note(id, Warning, fmt.Sprintf("%s can be replaced: %s", path, detail), "move it to a directory of root's, or "+fix)
			return false
		}
	}
	return true
}

func (e *exam) files(context.Context) {
	const id = "permissions"
	p := e.policy
	if p.Path != "" && e.guarded(id, p.Path, othersWrite) {
		e.ok(id, "no other user can change %s", p.Path)
	}
	for _, path := range p.CredentialFiles() {
		if e.guarded(id, path, othersAny) {
			e.ok(id, "no other user can read %s", path)
		}
		// The upstream's own check may not read it: a trigger token can't be tried without starting a pipeline.
		if _, err := os.Stat(path); err == nil && slices.Contains(p.TokenFiles(), path) {
			_, err := policy.ReadSecret(path)
			e.failed("credentials", err, "sudoedit "+path)
		}
	}
}

// lowSpace is where a checkout of a large repository starts to fail.
const lowSpace = policy.GiB

func (e *exam) stateDir(context.Context) {
	const id = "state_dir"
	dir := e.policy.StateDir
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		e.ok(id, "the first job will make %s", dir)
		return
	case err == nil && !info.IsDir():
		e.note(id, Failed, dir+" is not a directory", "correct state_dir in the policy")
		return
	case !e.guarded(id, dir, othersWrite):
		return
	}
	key := filepath.Join(dir, signing.PrivateKeyFile)
	if _, err := os.Stat(key); err == nil && e.guarded(id, key, othersAny) {
		if _, err := signing.ReadKey(dir); err != nil && !errors.Is(err, fs.ErrPermission) {
			cause, fix, _ := strings.Cut(err.Error(), ": ")
			e.note(id, Failed, cause, fix)
		}
	}
	var disk unix.Statfs_t
	if e.failed(id, unix.Statfs(dir, &disk), "check the filesystem of "+dir) {
		return
	}
	switch free := policy.Size(disk.Bavail) * policy.Size(disk.Bsize); {
	case disk.Flags&unix.ST_RDONLY != 0:
		e.note(id, Failed, dir+" is read-only", "mount it writable, or change state_dir")
	case free < lowSpace:
		e.note(id, Warning, fmt.Sprintf("%s has %d MiB free", dir, free/policy.MiB), "lower retention.max_size and run `sudo triagebox gc`, or add space")
	default:
		e.ok(id, "%s has %d GiB free", dir, free/policy.GiB)
	}
}
