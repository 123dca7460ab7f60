package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// saveImage writes an image of one layer, as docker save would, and returns its path.
func (h *host) saveImage(root func() (io.ReadCloser, error), env ...string) string {
	h.t.Helper()
	layer, err := tarball.LayerFromOpener(root, tarball.WithCompressionLevel(gzip.NoCompression))
	must(h.t, err)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Env: env}})
	must(h.t, err)
	image, err = mutate.AppendLayers(image, layer)
	must(h.t, err)
	path := filepath.Join(h.t.TempDir(), "image.tar")
	must(h.t, tarball.WriteToFile(path, name.MustParseReference("saved:1"), image))
	return path
}

func TestAMinimalImageKeepsBusyboxBehindItsOwnTools(t *testing.T) {
	t.Parallel()
	const tool = "#!/bin/sh\necho the image has its own\n"
	var root bytes.Buffer
	archive := tar.NewWriter(&root)
	must(t, archive.WriteHeader(&tar.Header{Name: "app/seq", Mode: 0o755, Size: int64(len(tool))}))
	_, _ = archive.Write([]byte(tool))
	must(t, archive.Close())

	h := newHost(t, "[sandbox]\nimage = 'minimal:1'\nbuild = 'seq 3 | tr a-z A-Z >out'")
	saved := h.saveImage(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(root.Bytes())), nil }, "PATH=/app")
	for _, name := range []string{"minimal:1", "spare:1"} {
		h.run("image", "import", saved, "--name", name).expect(t, 0)
	}
	h.script("cat out", "sh -c seq", submit("Seen.")).expect(t, 0, "THE IMAGE HAS ITS OWN", "the image has its own")

	lacks(t, h.run("image", "remove", "spare:1").log, "Warning")
	h.run("image", "remove", "minimal:1").expect(t, 0, `Warning: the policy uses the image "minimal:1"`)
}
