package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/testenv"
)

// layerIn makes a layer's directory. An empty file stands for a deleted one.
func layerIn(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	root := filepath.Join(dir, rootfs.LayerFiles)
	for name, content := range files {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if content == "" {
			must(t, unix.Mknod(path, unix.S_IFCHR, 0))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	must(t, filepath.WalkDir(root, func(path string, _ os.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, rootfs.LayerUID, rootfs.LayerUID))
	}))
	return dir
}

func testLayers(t *testing.T, r testRuntime) { testLayersIn(t, r, t.TempDir()) }

// ramfs has no mapped mounts, as no filesystem has under an overlay before Linux 5.19.
func TestLayersWhereOwnersCantBeMapped(t *testing.T) {
	testenv.Root(t)
	dir := t.TempDir()
	must(t, unix.Mount("ramfs", dir, "ramfs", 0, ""))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	testLayersIn(t, onRunc(), dir)
}

func testLayersIn(t *testing.T, r testRuntime, dir string) {
	spec, host := workspace(t), newHost(t, r.config(t))
	spec.Fetched = layerIn(t, dir+"/fetched", map[string]string{
		"work/main.c": "shadow\n", "work/deps/x": "dependency\n", "work/deps/big": strings.Repeat("x", 20<<20), "home/cache": "cold\n",
	})
	spec.Built = layerIn(t, dir+"/built", map[string]string{"work/out": "binary\n", "work/lib/a.c": "", "home/cache": "warm\n"})
	look := shell("cd /work; cat main.c deps/x out lib/a.c ~/cache 2>/dev/null; wc -c <deps/big; ls /src")
	const rest = "warm\n20971520\nlib\nmain.c\n"

	s := openSandbox(t, host, spec)
	expect(t, s, look, "pristine\ndependency\nbinary\n"+rest)
	expect(t, s, shell("cd /work && echo changed >deps/x && chmod 700 out && rm -r deps && echo changed >>~/cache && stat -c %U out ~/cache"), "triage\ntriage\n")
	spec.SkipBuild = true
	expect(t, openSandbox(t, host, spec), look, "pristine\ndependency\na\n"+rest)
}
