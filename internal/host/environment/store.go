package environment

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/durable"
	"triagebox/internal/flock"
	"triagebox/internal/policy"
)

// The store is a directory that only root may enter, with one directory for each layer. A job holds a
// shared lock on a layer that it uses, and an exclusive one to make it. A layer is whole once it has its label.
const (
	storeDir  = "layers"
	labelFile = "label.json"
)

// label is what root knows of a layer.
type label struct {
	Step string `json:"step"`
	// Digest is that of the bytes that the step wrote.
	Digest string      `json:"digest"`
	Size   policy.Size `json:"size"`
	Job    string      `json:"job"`
	Made   time.Time   `json:"made"`
	// Saw lists what its sandbox had beside the image.
	Saw []string `json:"saw"`
}

func (l label) room() string { return fmt.Sprintf("%.1f MiB", float64(l.Size)/float64(policy.MiB)) }

type layer struct {
	label
	dir  string
	held *os.File
}

// key names a layer by all that goes into it.
func key(step string, inputs ...any) string {
	data, _ := json.Marshal(inputs) // they are plain data
	return fmt.Sprintf("%s-%x", step, sha256.Sum256(data))
}

// use returns a whole layer. If there is none, one of the jobs that ask calls fill, and the others wait.
func use(ctx context.Context, dir string, fill func(dir string) (label, error)) (*layer, error) {
	for l := (&layer{dir: dir}); ; {
		err := errors.Join(context.Cause(ctx), os.MkdirAll(dir, 0o700))
		if err == nil {
			l.held, err = current(flock.Wait(ctx, dir, flock.Shared))
		}
		if err == nil && l.read() {
			_ = os.Chtimes(dir, time.Time{}, time.Now()) // at worst gc takes it early
			return l, nil
		} else if err == nil {
			flock.Release(l.held)
			l.held, err = current(flock.Open(dir, flock.Exclusive|flock.NoWait))
		}
		if errors.Is(err, flock.ErrHeld) || errors.Is(err, fs.ErrNotExist) { // another job or gc came between
			continue
		} else if err != nil {
			return nil, err
		}
		if !l.read() {
			err = l.make(fill)
		}
		if flock.Release(l.held); err != nil {
			return nil, err
		}
	}
}

// current refuses the lock on a directory that was removed meanwhile.
func current(held *os.File, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	locked, _ := held.Stat()
	if named, _ := os.Stat(held.Name()); !os.SameFile(locked, named) {
		flock.Release(held)
		return nil, fs.ErrNotExist
	}
	return held, nil
}

func (l *layer) read() bool {
	data, err := os.ReadFile(filepath.Join(l.dir, labelFile))
	return err == nil && json.Unmarshal(data, &l.label) == nil
}

func (l *layer) make(fill func(dir string) (label, error)) error {
	left, err := os.ReadDir(l.dir) // by a job that was killed
	for _, entry := range left {
		err = errors.Join(err, os.RemoveAll(filepath.Join(l.dir, entry.Name())))
	}
	if err == nil {
		l.label, err = fill(l.dir)
	}
	if err == nil && l.Step != stepLocks { // which has synced its one file
		err = unix.Syncfs(int(l.held.Fd()))
	}
	if err == nil {
		data, _ := json.Marshal(l.label) // it is plain data
		err = durable.WriteFile(filepath.Join(l.dir, labelFile), data, nil)
	}
	if err != nil {
		_ = os.RemoveAll(l.dir) // or gc does
	}
	return err
}

// Collect keeps the most recently used layers that fit the policy's retention, and any that are in use.
func Collect(p *policy.Policy, now time.Time) (removed int, err error) {
	entries, _ := os.ReadDir(filepath.Join(p.StateDir, storeDir)) // there may be no store yet
	var used []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			used = append(used, info)
		}
	}
	slices.SortFunc(used, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total policy.Size
	for _, info := range used {
		l := layer{dir: filepath.Join(p.StateDir, storeDir, info.Name())}
		whole := l.read()
		if disks, _ := filepath.Glob(l.dir + "/microvm/*"); len(disks) > 0 {
			l.Size *= 2
		}
		if total += l.Size; whole && total <= p.Retention.MaxSize && now.Sub(info.ModTime()) <= p.Retention.MaxAge.Duration {
			continue
		}
		if held, busy := current(flock.Open(l.dir, flock.Exclusive|flock.NoWait)); busy == nil {
			// The label goes first, and for good, so that no crash leaves a part that passes for the whole.
			err = errors.Join(err, os.RemoveAll(filepath.Join(l.dir, labelFile)), held.Sync(), os.RemoveAll(l.dir))
			flock.Release(held)
			total, removed = total-l.Size, removed+1
		}
	}
	return removed, err
}
