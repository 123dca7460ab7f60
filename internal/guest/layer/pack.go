package layer

import (
	"archive/tar"
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// deleted starts the name of an entry that says that a file is gone.
const deleted = ".wh."

// listing holds files by their names in the layer.
type listing map[string]state

// state changes whenever a file does.
type state struct {
	path              string
	mode              fs.FileMode
	size              int64
	modified, changed int64
}

// list leaves out sockets and the like, which no layer holds.
func list(dirs map[string]string) listing {
	files := listing{}
	for part, dir := range dirs {
		_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 || strings.HasPrefix(entry.Name(), deleted) {
				return nil //nolint:nilerr // a server's file may go at any time
			}
			if info, err := entry.Info(); err == nil {
				if mode := info.Mode(); mode&0o400 == 0 || mode.IsDir() && mode&0o100 == 0 {
					_ = os.Chmod(name, mode|0o500) // reading it reports a failure
				}
				stat, _ := info.Sys().(*syscall.Stat_t)
				files[part+name[len(dir):]] = state{name, info.Mode(), info.Size(), info.ModTime().UnixNano(), stat.Ctim.Nano()}
			}
			return nil
		})
	}
	return files
}

// pack writes the difference between two listings.
func pack(stdout io.Writer, before, after listing) error {
	out := bufio.NewWriterSize(stdout, 256<<10)
	archive := tar.NewWriter(out)
	for _, name := range slices.Sorted(maps.Keys(after)) { // parents first
		if top := !strings.Contains(name, "/"); top || after[name] != before[name] {
			if err := add(archive, name, after[name]); err != nil {
				return fmt.Errorf("can't keep %s: %w", after[name].path, err)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[name]; !kept && after[path.Dir(name)].mode.IsDir() {
			if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: path.Join(path.Dir(name), deleted+path.Base(name))}); err != nil {
				return err
			}
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return out.Flush()
}

func add(archive *tar.Writer, name string, s state) (err error) {
	// Only PAX keeps the fractions of a second, by which make tells old from new.
	header := &tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: int64(s.mode.Perm()), ModTime: time.Unix(0, s.modified), Format: tar.FormatPAX}
	if s.mode&fs.ModeSymlink != 0 {
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(s.path); err != nil {
			return err
		}
	}
	if !s.mode.IsRegular() {
		return archive.WriteHeader(header)
	}
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, s.size
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, s.size)
	return err
}
