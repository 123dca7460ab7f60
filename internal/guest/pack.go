package guest

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"triagebox/internal/dirstack"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
)

// Pack writes a tar stream of the selected regular files under dir, and says on notes what it left out.
func Pack(dir string, stdin io.Reader, stdout, notes io.Writer) error {
	var selection guestmsg.Selection
	if err := json.NewDecoder(stdin).Decode(&selection); err != nil {
		return fmt.Errorf("can't read the artifacts' paths: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	out := bufio.NewWriterSize(stdout, 64<<10)
	tree := deepFS{root.FS(), dirstack.New(root)}
	defer tree.dirs.Close()
	p := packer{tree: tree, tar: tar.NewWriter(out), notes: notes, seen: map[string]bool{}}
	for _, written := range selection.Exclude {
		pattern, ok := within(dir, written)
		if !ok || !doublestar.ValidatePattern(pattern) { // going on would upload what was meant to stay
			return fmt.Errorf("artifacts:exclude holds %q, which is not a pattern inside %s: check it and its variables", written, dir)
		}
		p.exclude = append(p.exclude, pattern)
	}
	for _, written := range selection.Paths {
		pattern, ok := within(dir, written)
		if !ok {
			fmt.Fprintf(notes, "%q: left out, since it is not inside %s\n", written, dir)
		} else if err := p.glob(pattern); err != nil {
			return fmt.Errorf("can't pack %s: %w", written, err)
		}
	}
	if err := p.tar.Close(); err != nil {
		return err
	}
	return out.Flush()
}

// within makes a pattern relative to dir.
func within(dir, pattern string) (string, bool) {
	if pattern == "" {
		return "", false
	}
	if path.IsAbs(pattern) {
		pattern, _ = filepath.Rel(dir, pattern)
	}
	return path.Clean(pattern), filepath.IsLocal(pattern)
}

// deepFS is quick in deep directories. It leaves paths that hold a link to the plain one.
type deepFS struct {
	plain fs.FS
	dirs  *dirstack.Stack
}

func (d deepFS) Open(name string) (fs.File, error) {
	if f, _, err := d.dirs.Open(name); err == nil {
		return f, nil
	}
	return d.plain.Open(name)
}

func (d deepFS) Lstat(name string) (fs.FileInfo, error) {
	if dir, base, err := d.dirs.Parent(name); err == nil {
		return dir.Lstat(base)
	}
	return fs.Lstat(d.plain, name)
}

func (d deepFS) ReadLink(name string) (string, error) { return fs.ReadLink(d.plain, name) }

func (d deepFS) Stat(name string) (fs.FileInfo, error) {
	if info, err := d.Lstat(name); err == nil && info.Mode()&fs.ModeSymlink == 0 {
		return info, nil
	}
	return fs.Stat(d.plain, name)
}

type packer struct {
	tree    fs.FS
	tar     *tar.Writer
	notes   io.Writer
	exclude []string
	seen    map[string]bool
}

func (p *packer) glob(pattern string) error {
	matches, err := doublestar.Glob(p.tree, pattern, doublestar.WithNoFollow())
	if err != nil {
		return err
	}
	if len(matches) == 0 && !inside.IsResult(pattern) {
		fmt.Fprintf(p.notes, "%s: no matching files\n", pattern)
	}
	for _, match := range matches {
		info, err := fs.Lstat(p.tree, match)
		switch {
		case err != nil:
			fmt.Fprintf(p.notes, "%s: left out: %v\n", match, err)
			continue
		case info.IsDir():
			err = fs.WalkDir(p.tree, match, p.add)
		default:
			err = p.add(match, fs.FileInfoToDirEntry(info), nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) add(name string, entry fs.DirEntry, err error) error {
	excluded := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) }
	if err != nil || entry.IsDir() || p.seen[name] || slices.ContainsFunc(p.exclude, excluded) {
		return err
	}
	p.seen[name] = true
	switch {
	case !utf8.ValidString(name):
		fmt.Fprintf(p.notes, "%q: left out, since its name is not UTF-8\n", name)
		return nil
	case inside.IsResult(name):
		fmt.Fprintf(p.notes, "%s: left out, since only the host writes to %s/\n", name, inside.ResultsDir)
		return nil
	case !entry.Type().IsRegular():
		fmt.Fprintf(p.notes, "%s: left out, since it is not a regular file\n", name)
		return nil
	}
	f, err := p.tree.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	header := tar.Header{Typeflag: tar.TypeReg, Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if err := p.tar.WriteHeader(&header); err != nil {
		return err
	}
	_, err = io.Copy(p.tar, f)
	return err
}
