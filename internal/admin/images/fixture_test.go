package images

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"

	"triagebox/internal/host/image"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/courier/layers/layertest"
)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func imageOf(t *testing.T, arch string, layers ...string) v1.Image {
	config := &v1.ConfigFile{OS: "linux", Architecture: arch, Config: v1.Config{Env: []string{"GREETING=original", "broken"}}}
	img := ok(mutate.ConfigFile(empty.Image, config))
	for _, layer := range layers {
		img = ok(mutate.AppendLayers(img, static.NewLayer(layertest.Tar(t, strings.Fields(layer)...), types.OCIUncompressedLayer)))
	}
	return img
}

func sampleImage(t *testing.T) v1.Image {
	return imageOf(t, runtime.GOARCH, "a=first b=2", ".wh.b c=second")
}

func bothPlatforms(t *testing.T) v1.ImageIndex {
	here := v1.Platform{OS: "linux", Architecture: runtime.GOARCH}
	return mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: imageOf(t, "s390x", "a=other"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "s390x"}}},
		mutate.IndexAddendum{Add: sampleImage(t), Descriptor: v1.Descriptor{Platform: &here}})
}

func saved(t *testing.T, images map[string]v1.Image) string {
	tagged := map[name.Tag]v1.Image{}
	for tag, img := range images {
		tagged[ok(name.NewTag(tag))] = img
	}
	file := filepath.Join(t.TempDir(), "saved.tar")
	must(t, tarball.MultiWriteToFile(file, tagged))
	return file
}

// piped names a pipe that holds a small file.
func piped(t *testing.T, file string) string {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { r.Close() })
	ok(w.Write(ok(os.ReadFile(file))))
	must(t, w.Close())
	return fmt.Sprint("/dev/fd/", r.Fd())
}

func laidOut(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "tools")
	must(t, ok(layout.Write(dir, empty.Index)).AppendIndex(bothPlatforms(t),
		layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "1"})))
	return dir
}

// served pushes the sample to a TLS registry, and then puts guard in front of it.
func served(t *testing.T, guard func(http.ResponseWriter, *http.Request) bool) (ref, caFile string) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	must(t, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte("{}"), 0o600))
	var pushed atomic.Bool
	quiet := log.New(io.Discard, "", 0)
	inner := registry.New(registry.Logger(quiet))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !pushed.Load() || guard(w, r) {
			inner.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	ref = server.Listener.Addr().String() + "/team/tools:1"
	must(t, remote.WriteIndex(ok(name.ParseReference(ref)), bothPlatforms(t), remote.WithTransport(server.Client().Transport)))
	pushed.Store(true)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return ref, caFile
}

func wantSample(t *testing.T, s *image.Store, name string) {
	t.Helper()
	lease, err := s.Use(name)
	must(t, err)
	defer lease.Close()
	if got := layertest.Tree(t, lease.Root); got != "a=first c=second" || !slices.Equal(lease.Env, []string{"GREETING=original"}) ||
		lease.Digest != ok(sampleImage(t).ConfigName()).String() {
		t.Errorf("%s: got %q in %+v", name, got, lease)
	}
}

func wantStored(t *testing.T, s *image.Store, want int) {
	t.Helper()
	if dirs := ok(filepath.Glob(filepath.Join(s.Dir, "*", "*"))); len(dirs) != want {
		t.Errorf("want %d directories in the store, got %v", want, dirs)
	}
}
