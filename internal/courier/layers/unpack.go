package layers

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"triagebox/internal/dirstack"
	"triagebox/internal/policy"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	maxLinkHops    = 40
	maxPathLength  = 4096
)

// unpacker applies layers to a directory. It resolves links in a tree of its own, as a sandbox would see
// them, so that it never asks the kernel to follow one; os.Root is the second line of defence.
//
// Every file is readable by all, and has no setuid bit or capability.
type unpacker struct {
	root  *os.Root
	dirs  *dirstack.Stack
	top   *node
	layer int
	// written is set for what a sandbox wrote, which is not merged with what lies under it.
	written bool

	maxSize, maxFiles int64
	size, files       int64
	// Counts of what was seen: the first two are left out.
	devices, setuid, links int
}

type node struct {
	kind     byte // a tar type flag
	layer    int  // the last to touch it or something under it
	target   string
	modified time.Time
	children map[string]*node
}

func newUnpacker(dir string, maxSize policy.Size, maxFiles int64) (*unpacker, error) {
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	top := &node{kind: tar.TypeDir, children: map[string]*node{}}
	return &unpacker{root: root, dirs: dirstack.New(root), top: top, maxSize: int64(maxSize), maxFiles: maxFiles}, nil
}

func (u *unpacker) Close() error {
	u.dirs.Close()
	return u.root.Close()
}

// apply unpacks the next layer over the earlier ones.
func (u *unpacker) apply(layer io.Reader) error {
	u.layer++
	archive := tar.NewReader(layer)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := u.entry(header, archive); err != nil {
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
}

func (u *unpacker) entry(h *tar.Header, content io.Reader) error {
	name, err := cleanName(h.Name)
	if err != nil || name == "." || h.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	if err := u.count(); err != nil {
		return err
	}
	dirName, base := path.Split(name)
	dir, dirPath, err := u.resolve(dirName)
	if err != nil {
		return err
	}
	if hidden, ok := strings.CutPrefix(base, whiteoutPrefix); ok && u.written {
		return u.markDeleted(dir, dirPath, hidden)
	}
	if base == opaqueMarker {
		return u.hideChildren(dir, dirPath)
	}
	if hidden, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		return u.hide(dir, dirPath, hidden)
	}

	name = path.Join(dirPath, base)
	old := dir.children[base]
	if old != nil && old.kind == tar.TypeDir && h.Typeflag == tar.TypeDir {
		old.layer, old.modified = u.layer, h.ModTime
		return nil
	}
	if old != nil {
		delete(dir.children, base)
		if err := u.in(name, (*os.Root).RemoveAll); err != nil {
			return err
		}
	}
	made, err := u.create(name, h, content)
	if err != nil {
		return err
	}
	made.layer = u.layer
	dir.children[base] = made
	return nil
}

// cleanName makes an entry's name relative to the image's root. No honest builder writes "..".
func cleanName(name string) (string, error) {
	if len(name) > maxPathLength {
		return "", errors.New("the path is too long")
	}
	if slices.Contains(strings.Split(name, "/"), "..") {
		return "", errors.New(`the path holds "..", so the image is damaged or hostile`)
	}
	return path.Clean("./" + name), nil
}

func (u *unpacker) count() error {
	if u.files++; u.files > u.maxFiles {
		return overLimit(fmt.Sprintf("the image has more than %d files: raise --max-files if that is expected", u.maxFiles))
	}
	return nil
}

// resolve finds a directory as a process whose root is the image would, and makes it if it is missing.
// The path that it returns has no link in it.
func (u *unpacker) resolve(name string) (*node, string, error) {
	nodes, names := []*node{u.top}, []string{"."}
	todo := strings.Split(name, "/")
	for hops := 0; len(todo) > 0; {
		part, dir := todo[0], nodes[len(nodes)-1]
		todo = todo[1:]
		next := dir.children[part]
		switch {
		case part == "" || part == ".":
			continue
		case part == "..":
			keep := max(len(nodes)-1, 1)
			nodes, names = nodes[:keep], names[:keep]
			continue
		case next == nil:
			var err error
			if next, err = u.mkdir(path.Join(path.Join(names...), part)); err != nil {
				return nil, "", err
			}
			if err := u.count(); err != nil {
				return nil, "", err
			}
			dir.children[part] = next
		case next.kind == tar.TypeSymlink:
			if hops++; hops > maxLinkHops {
				return nil, "", errors.New("its links form a loop")
			}
			if path.IsAbs(next.target) {
				nodes, names = nodes[:1], names[:1]
			}
			todo = append(strings.Split(next.target, "/"), todo...)
			continue
		case next.kind != tar.TypeDir:
			return nil, "", fmt.Errorf("%q is not a directory", part)
		}
		next.layer = u.layer
		nodes, names = append(nodes, next), append(names, part)
	}
	return nodes[len(nodes)-1], path.Join(names...), nil
}

// hide applies a whiteout, which removes only what earlier layers made.
func (u *unpacker) hide(dir *node, dirPath, base string) error {
	n := dir.children[base]
	if n == nil {
		return nil
	}
	if n.layer == u.layer {
		return u.hideChildren(n, path.Join(dirPath, base))
	}
	delete(dir.children, base)
	return u.in(path.Join(dirPath, base), (*os.Root).RemoveAll)
}

func (u *unpacker) hideChildren(dir *node, dirPath string) error {
	for base := range dir.children {
		if err := u.hide(dir, dirPath, base); err != nil {
			return err
		}
	}
	return nil
}
