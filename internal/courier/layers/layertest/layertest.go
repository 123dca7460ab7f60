// Package layertest writes layers and lists trees in one short notation, for tests.
package layertest

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"pgregory.net/rapid"
)

// Built is the time of every entry.
var Built = time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Tar writes entries of the forms "dir/", "file=content", "link->target", "hard=>target" and "!device".
// All belong to a stranger, and are private and setuid.
func Tar(t rapid.TB, entries ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		h, content := tar.Header{Name: entry, Typeflag: tar.TypeDir, Mode: 0o6700, Uid: 4242, ModTime: Built}, ""
		if name, target, ok := strings.Cut(entry, "->"); ok {
			h.Typeflag, h.Name, h.Linkname = tar.TypeSymlink, name, target
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			h.Typeflag, h.Name, h.Linkname = tar.TypeLink, name, target
		} else if name, ok := strings.CutPrefix(entry, "!"); ok {
			h.Typeflag, h.Name, h.Devmajor, h.Devminor = tar.TypeChar, name, 1, 3
		} else if !strings.HasSuffix(entry, "/") {
			h.Name, content, _ = strings.Cut(entry, "=")
			h.Typeflag, h.Size = tar.TypeReg, int64(len(content))
		}
		must(t, w.WriteHeader(&h))
		_, err := w.Write([]byte(content))
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

// Tree lists a directory in the notation of Tar.
func Tree(t rapid.TB, dir string) string {
	var entries []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		switch d.Type() {
		case fs.ModeDir:
			name += "/"
		case fs.ModeSymlink:
			target, _ := os.Readlink(filepath.Join(dir, name))
			name += "->" + target
		case 0:
			content, _ := os.ReadFile(filepath.Join(dir, name))
			name += "=" + string(content)
		default:
			name = "!" + name
		}
		entries = append(entries, name)
		return nil
	}))
	return strings.Join(entries, " ")
}
