package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"triagebox/internal/durable"
	"triagebox/internal/flock"
)

// Remove drops a name, or every name of a digest, and deletes files that no name is left for.
// It refuses while a job uses the image.
func (s *Store) Remove(name string) error {
	missing := fmt.Errorf("there is no image %q: `triagebox image list` shows the names", name)
	err := s.change(func(images []Image) error {
		i := slices.IndexFunc(images, func(img Image) bool { return img.answersTo(name) })
		if i < 0 {
			return missing
		}
		if locked(s.content(images[i].Digest)) {
			return fmt.Errorf("image %q is in use by a running job: remove it when the job has ended", name)
		}
		return s.save(slices.DeleteFunc(images, func(img Image) bool { return img.answersTo(name) }))
	})
	if errors.Is(err, fs.ErrNotExist) {
		return missing
	}
	if err != nil {
		return err
	}
	return s.Sweep()
}

// Sweep deletes what killed imports left, and replaced images that no job uses any more.
// It is safe beside running jobs and imports.
func (s *Store) Sweep() error {
	var trash *os.File
	err := s.change(func(images []Image) error {
		var err error
		if trash, err = s.tempDir(); err != nil {
			return err
		}
		for _, parent := range []string{contentDir, scratchDir} {
			entries, err := os.ReadDir(filepath.Join(s.dir, parent))
			if err != nil {
				return err
			}
			for _, entry := range entries {
				dir := filepath.Join(s.dir, parent, entry.Name())
				if slices.ContainsFunc(images, func(img Image) bool { return s.content(img.Digest) == dir }) || locked(dir) {
					continue
				}
				if err := os.Rename(dir, filepath.Join(trash.Name(), entry.Name())); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if trash != nil {
		// Deleting is slow, so it happens after jobs have been let back in.
		return errors.Join(err, os.RemoveAll(trash.Name()), trash.Close())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// change runs edit while nobody else reads or changes the store.
func (s *Store) change(edit func([]Image) error) error {
	guard, err := flock.Open(s.dir, flock.Exclusive)
	if err != nil {
		return err
	}
	defer guard.Close()
	images, err := s.List()
	if err != nil {
		return err
	}
	return edit(images)
}

// newScratch returns a new directory that Sweep spares until it is closed.
func (s *Store) newScratch() (dir *os.File, err error) {
	if err := os.MkdirAll(filepath.Dir(s.dir), 0o755); err != nil {
		return nil, err
	}
	// The files of an image are readable by all, so this mode is what keeps a private image private.
	for _, sub := range []string{contentDir, scratchDir} {
		if err := os.MkdirAll(filepath.Join(s.dir, sub), 0o700); err != nil {
			return nil, err
		}
	}
	err = s.change(func([]Image) error {
		dir, err = s.tempDir()
		return err
	})
	return dir, err
}

func (s *Store) tempDir() (*os.File, error) {
	dir, err := os.MkdirTemp(filepath.Join(s.dir, scratchDir), "")
	if err != nil {
		return nil, err
	}
	return flock.Open(dir, flock.Shared)
}

// publish moves a built image into place, unless its digest is there already, and gives it its name.
func (s *Store) publish(img *Image, built string) error {
	return s.change(func(images []Image) error {
		dir := s.content(img.Digest)
		if built != "" {
			if err := os.Rename(built, dir); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
			if err := durable.SyncDir(filepath.Dir(dir)); err != nil { // or the name could outlast the files
				return err
			}
		}
		var d details
		if err := readJSON(filepath.Join(dir, detailsFile), &d); err != nil {
			return err
		}
		img.Size = d.Size
		images = append(slices.DeleteFunc(images, func(old Image) bool { return old.answersTo(img.Name) }), *img)
		slices.SortFunc(images, func(a, b Image) int { return strings.Compare(a.Name, b.Name) })
		return s.save(images)
	})
}

func (s *Store) save(images []Image) error {
	return writeJSON(filepath.Join(s.dir, namesFile), catalogue{formatVersion, images})
}

func locked(dir string) bool {
	f, err := flock.Open(dir, flock.Exclusive|flock.NoWait)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	flock.Release(f)
	return false
}

func writeJSON[T catalogue | details](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, data, nil)
}
