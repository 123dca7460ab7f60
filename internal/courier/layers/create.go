package layers

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"triagebox/internal/policy"
)

// in acts on name from the directory that holds it.
func (u *unpacker) in(name string, act func(dir *os.Root, base string) error) error {
	dir, base, err := u.dirs.Parent(name)
	if err != nil {
		return err
	}
	return act(dir, base)
}

func (u *unpacker) create(name string, h *tar.Header, content io.Reader) (*node, error) {
	switch h.Typeflag {
	case tar.TypeDir:
		n, err := u.mkdir(name)
		n.modified = h.ModTime
		return n, err
	case tar.TypeReg, tar.TypeGNUSparse:
		return &node{kind: tar.TypeReg}, u.write(name, h, content)
	case tar.TypeSymlink:
		u.links++
		return &node{kind: tar.TypeSymlink, target: h.Linkname}, u.in(name, func(dir *os.Root, base string) error {
			return dir.Symlink(h.Linkname, base)
		})
	case tar.TypeLink:
		return u.link(name, h.Linkname)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		u.devices++
		return &node{kind: tar.TypeChar}, nil
	default:
		return nil, fmt.Errorf("its type, %q, is unknown", h.Typeflag)
	}
}

func (u *unpacker) mkdir(name string) (*node, error) {
	n := &node{kind: tar.TypeDir, children: map[string]*node{}}
	if len(name) > maxPathLength {
		return n, errors.New("the path is too long")
	}
	return n, u.in(name, func(dir *os.Root, base string) error {
		if err := dir.Mkdir(base, 0o755); err != nil {
			return err
		}
		// Before Linux 6.6 dir.Chmod needs /proc, which a courier can't see.
		made, err := dir.Open(base)
		if err != nil {
			return err
		}
		return errors.Join(made.Chmod(0o755), made.Close()) // whatever the umask
	})
}

func (u *unpacker) write(name string, h *tar.Header, content io.Reader) error {
	if h.Size > u.maxSize-u.size {
		return tooLarge(u.maxSize)
	}
	u.size += h.Size
	if h.Mode&0o6000 != 0 {
		u.setuid++
	}
	mode := fs.FileMode(0o644)
	if h.Mode&0o111 != 0 {
		mode = 0o755
	}
	dir, base, err := u.dirs.Parent(name)
	if err != nil {
		return err
	}
	f, err := dir.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err := errors.Join(err, f.Chmod(mode), f.Close()); err != nil {
		return err
	}
	// Python's bytecode and make depend on these times.
	return dir.Chtimes(base, h.ModTime, h.ModTime)
}

func tooLarge(limit int64) error {
	return overLimit(fmt.Sprintf("the image unpacks to more than %s: raise --max-size if that is expected", policy.Size(limit)))
}

type overLimit string

func (e overLimit) Error() string { return string(e) }

func (u *unpacker) link(name, target string) (*node, error) {
	target, err := cleanName(target)
	if err != nil {
		return nil, err
	}
	dir, dirPath, err := u.resolve(path.Dir(target))
	if err != nil {
		return nil, err
	}
	original := dir.children[path.Base(target)]
	if original == nil || original.kind == tar.TypeDir {
		return nil, fmt.Errorf("it is a hard link to %.200q, which is no file in the image", target)
	}
	n := *original
	if n.kind == tar.TypeChar {
		return &n, nil
	}
	return &n, u.root.Link(path.Join(dirPath, path.Base(target)), name)
}

// stamp gives directories their times, which writing into them would have changed.
func (u *unpacker) stamp(dir *node, name string) error {
	for base, child := range dir.children {
		if child.kind == tar.TypeDir {
			if err := u.stamp(child, path.Join(name, base)); err != nil {
				return err
			}
		}
	}
	return u.in(name, func(parent *os.Root, base string) error { return parent.Chtimes(base, dir.modified, dir.modified) })
}
