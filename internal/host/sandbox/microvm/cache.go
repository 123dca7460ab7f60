package microvm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/flock"
	"triagebox/internal/host/sandbox/rootfs"
)

// maxUnused is how long the cache keeps a file that no job has asked for.
const maxUnused = 30 * 24 * time.Hour

// mediaCache holds files that jobs share, each named KEY.VERSION. Any of them may be deleted at any time:
// a running guest has its own descriptor, and the next job makes the file again.
type mediaCache struct{ dir string }

func newMediaCache(stateDir string) mediaCache {
	return mediaCache{filepath.Join(Dir(stateDir), "cache")}
}

func cacheKey(kind string, identity ...string) string {
	return fmt.Sprintf("%s-%.12x", kind, sha256.Sum256(fmt.Appendf(nil, "%q", identity)))
}

func imageKey(digest string) string { return cacheKey(imageDisk, digest) }

// unnamed returns a file that goes with its last descriptor, so that a crash leaves nothing.
func (c mediaCache) unnamed() (*os.File, error) {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(c.dir, unix.O_TMPFILE|os.O_RDWR, 0o600)
}

// open returns that version of a file, and builds it in place of older ones if need be. Jobs that ask at
// the same time wait for one build.
func (c mediaCache) open(ctx context.Context, key, version string, build func(*os.File) error) (*os.File, error) {
	name := filepath.Join(c.dir, cacheKey(key+".version", version))
	if file, err := os.Open(name); err == nil {
		_ = os.Chtimes(name, time.Time{}, time.Now()) // at worst it is pruned early
		return file, nil
	}
	file, err := c.unnamed()
	if err != nil {
		return nil, err
	}
	defer rootfs.CloseAll(file)
	lock, err := flock.Wait(ctx, c.dir, flock.Exclusive)
	if err != nil {
		return nil, err
	}
	defer rootfs.CloseAll(lock)
	if built, err := os.Open(name); err == nil {
		return built, nil
	}
	if err := c.prune(func(other string) bool { return other == key }); err != nil {
		return nil, err
	}
	if err := build(file); err != nil {
		return nil, err
	}
	if err := errors.Join(file.Chmod(0o444), file.Sync()); err != nil {
		return nil, err
	}
	if err := unix.Linkat(unix.AT_FDCWD, rootfs.FDPath(file), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW); err != nil {
		return nil, fmt.Errorf("add %s to the cache: %w", name, err)
	}
	return forMonitor(file)
}

// forMonitor returns a descriptor that can't write, and that the monitor's user may open again.
func forMonitor(file *os.File) (*os.File, error) {
	if err := file.Chmod(0o444); err != nil {
		return nil, err
	}
	return os.Open(rootfs.FDPath(file))
}

// prune removes the files whose keys match, and those that have long gone unused.
func (c mediaCache) prune(match func(key string) bool) error {
	entries, err := os.ReadDir(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		key, _, _ := strings.Cut(entry.Name(), ".")
		if info, gone := entry.Info(); gone == nil && (match(key) || time.Since(info.ModTime()) > maxUnused) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(c.dir, entry.Name())))
		}
	}
	return err
}

// Prune deletes the cached disks of images other than these, and whatever has long gone unused.
func Prune(stateDir string, imageDigests []string) error {
	return newMediaCache(stateDir).prune(func(key string) bool {
		return strings.HasPrefix(key, imageDisk+"-") && !slices.ContainsFunc(imageDigests, func(digest string) bool { return imageKey(digest) == key })
	})
}
