package layers

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"triagebox/internal/courier/layers/layertest"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unpackBeside unpacks layers next to a file that they must not touch. OUTSIDE stands for its directory.
func unpackBeside(t rapid.TB, dir string, layers ...string) (string, error) {
	outside := filepath.Join(dir, "outside")
	must(t, os.Mkdir(outside, 0o755))
	must(t, os.WriteFile(filepath.Join(outside, "victim"), []byte("safe"), 0o600))
	root := filepath.Join(dir, "root")
	u, err := newUnpacker(root, 100, 60)
	must(t, err)
	defer u.Close()
	for _, layer := range layers {
		if err == nil {
			err = u.apply(bytes.NewReader(layertest.Tar(t, strings.Fields(strings.ReplaceAll(layer, "OUTSIDE", outside))...)))
		}
	}
	if err == nil {
		err = u.stamp(u.top, ".")
	}
	info, statErr := os.Stat(filepath.Join(outside, "victim"))
	siblings, _ := os.ReadDir(dir)
	if got := layertest.Tree(t, outside); statErr != nil || got != "victim=safe" || info.Mode() != 0o600 || info.Sys().(*syscall.Stat_t).Nlink != 1 || len(siblings) != 2 {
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
		if got := layertest.Tree(t, root); err != nil || got != c.want {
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
		if strings.HasPrefix(name, "bin") && !info.ModTime().Equal(layertest.Built) {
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

func FuzzNoLayerReachesOutside(f *testing.F) {
	f.Add(layertest.Tar(f, "up->../outside", "up/victim=x", "a/b=1", "c=>a/b", "a/.wh.b"))
	f.Fuzz(func(t *testing.T, layer []byte) {
		dir := t.TempDir()
		u, err := newUnpacker(filepath.Join(dir, "root"), 1000, 60)
		must(t, err)
		defer u.Close()
		_ = u.apply(bytes.NewReader(layer))
		if beside, _ := os.ReadDir(dir); len(beside) != 1 {
			t.Errorf("the layer made %v", beside)
		}
	})
}

// BenchmarkDeepDirectories puts a file in each of many nested directories. The time for each level must hardly grow.
func BenchmarkDeepDirectories(b *testing.B) {
	for _, depth := range []int{190, 1900} {
		var entries []string
		for depth > len(entries) {
			entries = append(entries, strings.Repeat("d/", depth-len(entries))+"f=x")
		}
		layer := layertest.Tar(b, entries...)
		b.Run(strconv.Itoa(depth), func(b *testing.B) {
			for b.Loop() {
				u, err := newUnpacker(filepath.Join(b.TempDir(), "root"), 1<<20, 1<<20)
				must(b, err)
				must(b, errors.Join(u.apply(bytes.NewReader(layer)), u.stamp(u.top, "."), u.Close()))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*depth), "ns/level")
		})
	}
}
