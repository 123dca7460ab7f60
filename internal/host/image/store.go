// Package image keeps OCI images unpacked on the host, for sandboxes to share read-only.
//
// The store is a directory:
//
//	sha256/HEX/rootfs       the files, which never change
//	sha256/HEX/image.json   the environment and size
//	names.json              which name stands for which digest; replacing it is what publishes an image
//	tmp/                    imports under way, each locked by its process
//
// A job holds a shared lock on sha256/HEX, so the kernel says whether an image is in use, even after a crash.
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
	"time"

	"triagebox/internal/flock"
	"triagebox/internal/imagename"
)

// The store's layout.
const (
	FormatVersion = 1
	ContentDir    = "sha256"
	ScratchDir    = "tmp"
	RootDir       = "rootfs"
	DetailsFile   = "image.json"
	NamesFile     = "names.json"
)

var errDamaged = errors.New("is not whole")

// Store is the images of one state directory.
type Store struct{ Dir string }

// NewStore touches nothing on disk.
func NewStore(stateDir string) *Store { return &Store{filepath.Join(stateDir, "images")} }

// Image describes one name in the store.
type Image struct {
	Name string `json:"name"`
	// Digest is the image's id: the hash of its configuration, which lists the hash of each layer.
	// It is the same whether the image came from a registry or a file.
	Digest   string    `json:"digest"`
	Source   string    `json:"source"`
	Imported time.Time `json:"imported"`
	Size     int64     `json:"size"`
}

// Catalogue is the content of NamesFile.
type Catalogue struct {
	Version int     `json:"version"`
	Images  []Image `json:"images"`
}

// Details is the content of DetailsFile.
type Details struct {
	Version int      `json:"version"`
	Env     []string `json:"env"`
	Size    int64    `json:"size"`
}

// InUse keeps an image from being removed until it is closed or its process ends.
type InUse struct {
	Root, Digest string
	Env          []string
	lock         *os.File
}

// Close gives the image up.
func (l *InUse) Close() error { return l.lock.Close() }

// Use holds the image with that name or digest. It never pulls.
func (s *Store) Use(name string) (*InUse, error) {
	missing := fmt.Errorf("image %q is not on this host, and jobs never pull: run `sudo triagebox image import %s`", name, name)
	guard, err := flock.Open(s.Dir, flock.Shared)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing
	}
	if err != nil {
		return nil, err
	}
	defer guard.Close()
	images, err := s.List()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(images, func(img Image) bool { return img.AnswersTo(name) })
	if i < 0 {
		return nil, missing
	}
	dir := s.Content(images[i].Digest)
	var d Details
	if err := ReadJSON(filepath.Join(dir, DetailsFile), &d); err != nil {
		return nil, fmt.Errorf("image %q is damaged: remove it and import it again: %w", name, err)
	}
	held, err := flock.Open(dir, flock.Shared)
	if err != nil {
		return nil, err
	}
	return &InUse{Root: filepath.Join(dir, RootDir), Digest: images[i].Digest, Env: d.Env, lock: held}, nil
}

// List returns the images by name.
func (s *Store) List() ([]Image, error) {
	var c Catalogue
	file := filepath.Join(s.Dir, NamesFile)
	switch err := ReadJSON(file, &c); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, errDamaged), err == nil && c.Version == 0:
		return nil, fmt.Errorf("the list of images, %s, is damaged: restore it from a backup, or delete it and import each image again", file)
	case err != nil:
		return nil, fmt.Errorf("can't read the list of images: %w", err)
	case c.Version != FormatVersion:
		return nil, fmt.Errorf("%s was written by another release of triagebox (format %d)", s.Dir, c.Version)
	}
	return c.Images, nil
}

// AnswersTo takes a digest, or any spelling of its name.
func (img Image) AnswersTo(name string) bool {
	return img.Digest == name || imagename.Same(img.Name, name)
}

// Content is an image's directory.
func (s *Store) Content(digest string) string {
	return filepath.Join(s.Dir, ContentDir, filepath.Base(strings.TrimPrefix(digest, "sha256:")))
}

// ReadJSON reads one of the store's files.
func ReadJSON[T Catalogue | Details](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s %w: %w", path, errDamaged, err)
	}
	return nil
}
