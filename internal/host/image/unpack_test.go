package image

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var built = time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tarOf writes entries of the forms "dir/", "file=content", "link->target", "hard=>target" and "!device".
// All belong to a stranger, and are private and setuid.
func tarOf(t rapid.TB, entries ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		h, content := tar.Header{Name: entry, Typeflag: tar.TypeDir, Mode: 0o6700, Uid: 4242, ModTime: built}, ""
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

// tree lists a directory in the notation of tarOf.
func tree(t rapid.TB, dir string) string {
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

// unpackBeside unpacks layers next to a file that they must not touch. OUTSIDE stands for its directory.
func unpackBeside(t rapid.TB, dir string, layers ...string) (string, error) {
	outside := filepath.Join(dir, "outside")
	must(t, os.Mkdir(outside, 0o755))
	must(t, os.WriteFile(filepath.Join(outside, "victim"), []byte("safe"), 0o600))
	root := filepath.Join(dir, "root")
	u, err := newUnpacker(root, Options{MaxSize: 100, MaxFiles: 60})
	must(t, err)
	defer u.Close()
	for _, layer := range layers {
		if err == nil {
			err = u.apply(bytes.NewReader(tarOf(t, strings.Fields(strings.ReplaceAll(layer, "OUTSIDE", outside))...)))
		}
	}
	if err == nil {
		err = u.stamp(u.top, ".")
	}
	info, statErr := os.Stat(filepath.Join(outside, "victim"))
	siblings, _ := os.ReadDir(dir)
	if got := tree(t, outside); statErr != nil || got != "victim=safe" || info.Mode() != 0o600 || info.Sys().(*syscall.Stat_t).Nlink != 1 || len(siblings) != 2 {
		t.Fatalf("the layers reached outside: %q, %v", got, siblings)
	}
	return root, err
}

func TestLayers(t *testing.T) {
	for _, c := range []struct{ name, layers, want string }{
		{"replace", "a=1 b/c=2 d->a | a/ b=3 d=4", "a/ b=3 d=4"},
		{"merge", "./a/ ./a/b=1 | a/ /a/c=2", "a/ a/b=1 a/c=2"},
		{"whiteout", "a/b=1 c=2 d=3 | .wh.a .wh.c .wh.none", "d=3"},
		{"whiteout spares its own layer", "a/old=1 | a/new=2 .wh.a", "a/ a/new=2"},
		{"opaque", "a/b=1 c=2 | a/.wh..wh..opq a/d=3", "a/ a/d=3 c=2"},
		{"opaque comes last", "a/b/old=1 | a/b/new=2 a/.wh..wh..opq", "a/ a/b/ a/b/new=2"},
		{"whiteout of a parent", "a/b=1 | a/.wh... a/.wh.. a/.wh.", "a/ a/b=1"},
		{"merged usr", "usr/lib/ lib->usr/lib run/ var/run->/run | lib/x=1 var/run/y=2", "lib->usr/lib run/ run/y=2 usr/ usr/lib/ usr/lib/x=1 var/ var/run->/run"},
		{"hard link outlives its original", "a=1 b=>a | a=2", "a=2 b=1"},
		{"devices", "dev/null=1 | !dev/null dev/zero=>dev/null", "dev/"},
		{"write through a climbing link", "up->../outside up/victim=x", "outside/ outside/victim=x up->../outside"},
		{"write onto a link", "v->../outside/victim | v=x", "v=x"},
		{"whiteout through a link", "up->../outside | up/.wh.victim up/.wh..wh..opq", "outside/ up->../outside"},
		{"hard link to a link", "v->../outside/victim w=>v", "v->../outside/victim w->../outside/victim"},
	} {
		root, err := unpackBeside(t, t.TempDir(), strings.Split(c.layers, "|")...)
		if got := tree(t, root); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestRefusedLayers(t *testing.T) {
	for layer, want := range map[string]string{
		"../outside/victim=x":              `holds ".."`,
		"a/../../outside/new=x":            `holds ".."`,
		"v=>../outside/victim":             `holds ".."`,
		"v=>OUTSIDE/victim":                "no file in the image",
		"up->OUTSIDE v=>up/victim":         "no file in the image",
		"a->b b->a a/c=1":                  "loop",
		"a=1 a/b=2":                        "not a directory",
		"a=" + strings.Repeat("x", 101):    "--max-size",
		strings.Repeat("deep/", 61):        "--max-files",
		strings.Repeat("long/", 900) + "a": "too long",
	} {
		if _, err := unpackBeside(t, t.TempDir(), layer); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", layer, err, want)
		}
	}
}

func TestFilesAreOursReadableAndNeverSetuid(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	root, err := unpackBeside(t, t.TempDir(), "./ bin/ bin/su=1 implied/file=2")
	must(t, err)
	modes := map[string]fs.FileMode{}
	for _, name := range []string{".", "bin", "bin/su", "implied"} {
		info, err := os.Stat(filepath.Join(root, name))
		must(t, err)
		modes[name] = info.Mode()
		if uid := info.Sys().(*syscall.Stat_t).Uid; int(uid) != os.Geteuid() {
			t.Errorf("%s belongs to %d", name, uid)
		}
		if strings.HasPrefix(name, "bin") && !info.ModTime().Equal(built) {
			t.Errorf("%s lost its time", name)
		}
	}
	if dir := fs.ModeDir | 0o755; !maps.Equal(modes, map[string]fs.FileMode{".": dir, "bin": dir, "implied": dir, "bin/su": 0o755}) {
		t.Errorf("got %v", modes)
	}
}

func TestNoLayerReachesOutside(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "a/b", "b/a", "a/victim", "b/victim", "a/b/victim", "a/.wh.victim", "b/.wh..wh..opq", ".wh.a"})
	kind := rapid.SampledFrom([]string{"/", "=x", "->..", "->../outside", "->../../outside", "->OUTSIDE", "->OUTSIDE/victim", "->/", "->b", "=>a", "=>a/victim"})
	layer := rapid.Custom(func(t *rapid.T) (entries string) {
		for range rapid.IntRange(1, 4).Draw(t, "entries") {
			entries += " " + name.Draw(t, "name") + kind.Draw(t, "kind")
		}
		return entries
	})
	accepted := 0
	for seed := range 300 {
		if _, err := unpackBeside(t, t.TempDir(), rapid.SliceOfN(layer, 1, 3).Example(seed)...); err == nil {
			accepted++
		}
	}
	if accepted < 50 {
		t.Errorf("only %d images were unpacked to the end", accepted)
	}
}
