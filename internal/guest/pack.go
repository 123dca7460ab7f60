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
	"strings"

	"github.com/bmatcuk/doublestar/v4"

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
	p := packer{tree: root.FS(), tar: tar.NewWriter(out), notes: notes, seen: map[string]bool{}}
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

// IsResult reports whether a path of the archive belongs to the host's results. Case is ignored, as it
// is on the machines where many reviewers unpack the archive.
func IsResult(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return strings.EqualFold(strings.TrimRight(first, ". "), inside.ResultsDir)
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
	if len(matches) == 0 && !IsResult(pattern) {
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
	case IsResult(name):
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
