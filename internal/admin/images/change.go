package images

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
	"triagebox/internal/host/image"
)

// Remove drops a name, or every name of a digest, and deletes files that no name is left for.
// It refuses while a job uses the image.
func Remove(s *image.Store, name string) error {
	missing := fmt.Errorf("there is no image %q: `triagebox image list` shows the names", name)
	err := change(s, func(images []image.Image) error {
		i := slices.IndexFunc(images, func(img image.Image) bool { return img.AnswersTo(name) })
		if i < 0 {
			return missing
		}
		if locked(s.Content(images[i].Digest)) {
			return fmt.Errorf("image %q is in use by a running job: remove it when the job has ended", name)
		}
		return save(s, slices.DeleteFunc(images, func(img image.Image) bool { return img.AnswersTo(name) }))
	})
	if errors.Is(err, fs.ErrNotExist) {
		return missing
	}
	if err != nil {
		return err
	}
	return Sweep(s)
}

// Sweep deletes what killed imports left, and replaced images that no job uses any more.
// It is safe beside running jobs and imports.
func Sweep(s *image.Store) error {
	var trash *os.File
	err := change(s, func(images []image.Image) error {
		var err error
		if trash, err = tempDir(s); err != nil {
			return err
		}
		for _, parent := range []string{image.ContentDir, image.ScratchDir} {
			entries, err := os.ReadDir(filepath.Join(s.Dir, parent))
			if err != nil {
				return err
			}
			for _, entry := range entries {
				dir := filepath.Join(s.Dir, parent, entry.Name())
				if slices.ContainsFunc(images, func(img image.Image) bool { return s.Content(img.Digest) == dir }) || locked(dir) {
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
func change(s *image.Store, edit func([]image.Image) error) error {
	guard, err := flock.Open(s.Dir, flock.Exclusive)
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
func newScratch(s *image.Store) (dir *os.File, err error) {
	if err := os.MkdirAll(filepath.Dir(s.Dir), 0o755); err != nil {
		return nil, err
	}
	// The files of an image are readable by all, so this mode is what keeps a private image private.
	for _, sub := range []string{image.ContentDir, image.ScratchDir} {
		if err := os.MkdirAll(filepath.Join(s.Dir, sub), 0o700); err != nil {
			return nil, err
		}
	}
	err = change(s, func([]image.Image) error {
		dir, err = tempDir(s)
		return err
	})
	return dir, err
}

func tempDir(s *image.Store) (*os.File, error) {
	dir, err := os.MkdirTemp(filepath.Join(s.Dir, image.ScratchDir), "")
	if err != nil {
		return nil, err
	}
	return flock.Open(dir, flock.Shared)
}

// publish moves a built image into place, unless its digest is there already, and gives it its name.
func publish(s *image.Store, img *image.Image, built string) error {
	return change(s, func(images []image.Image) error {
		dir := s.Content(img.Digest)
		if built != "" {
			if err := os.Rename(built, dir); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
			if err := durable.Sync(dir, ".."); err != nil { // or the name could outlast the files
				return err
			}
		}
		var d image.Details
		if err := image.ReadJSON(filepath.Join(dir, image.DetailsFile), &d); err != nil {
			return err
		}
		img.Size = d.Size
		images = append(slices.DeleteFunc(images, func(old image.Image) bool { return old.AnswersTo(img.Name) }), *img)
		slices.SortFunc(images, func(a, b image.Image) int { return strings.Compare(a.Name, b.Name) })
		return save(s, images)
	})
}

func save(s *image.Store, images []image.Image) error {
	return writeJSON(filepath.Join(s.Dir, image.NamesFile), image.Catalogue{Version: image.FormatVersion, Images: images})
}

func locked(dir string) bool {
	f, err := flock.Open(dir, flock.Exclusive|flock.NoWait)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	flock.Release(f)
	return false
}

func writeJSON[T image.Catalogue | image.Details](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, data, nil)
}
