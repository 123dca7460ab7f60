package images

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"triagebox/internal/host/image"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/courier/layers/layertest"
	"triagebox/internal/policy"
	"triagebox/internal/testenv"
)

func TestEveryKindOfFileGivesTheSameImage(t *testing.T) {
	archive := saved(t, map[string]v1.Image{"tools:1": sampleImage(t)})
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	ok(w.Write(ok(os.ReadFile(archive))))
	must(t, w.Close())
	must(t, os.WriteFile(archive+".gz", zipped.Bytes(), 0o600))
	second := ok(tarball.LayerFromOpener(ok(sampleImage(t).Layers())[1].Uncompressed))
	mixed := saved(t, map[string]v1.Image{"tools:1": ok(mutate.AppendLayers(imageOf(t, runtime.GOARCH, "a=first b=2"), second))})
	layoutArchive := filepath.Join(t.TempDir(), "tools.tar")
	must(t, exec.Command(testenv.Program(t, "tar"), "-cf", layoutArchive, "-C", laidOut(t), ".").Run())

	for _, source := range []string{archive, archive + ".gz", mixed, piped(t, archive), laidOut(t), layoutArchive} {
		s := image.NewStore(t.TempDir())
		verified := 0
		_, err := Import(t.Context(), s, source, Options{Progress: func(p Progress) {
			if p.Verified {
				verified++
			}
		}})
		must(t, err)
		wantSample(t, s, "docker.io/library/tools:1")
		wantStored(t, s, 1)
		if verified != 2 {
			t.Errorf("%s: progress told of %d layers", source, verified)
		}
	}
}

func TestRegistryWithPrivateCAAndDockerCredentials(t *testing.T) {
	ref, caFile := served(t, func(w http.ResponseWriter, r *http.Request) bool {
		if user, password, _ := r.BasicAuth(); user == "ci" && password == "dummy" {
			return true
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return false
	})
	s, trusting := image.NewStore(t.TempDir()), Options{Connection: policy.Connection{CAFile: caFile}}
	_, err := Import(t.Context(), s, ref, Options{})
	wantError(t, err, "ca_file")
	_, err = Import(t.Context(), s, ref, trusting)
	wantError(t, err, "docker login")

	host, _, _ := strings.Cut(ref, "/")
	login := fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ci:dummy")))
	must(t, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte(login), 0o600))
	_, err = Import(t.Context(), s, ref+"0", trusting)
	wantError(t, err, "check the name and the tag")
	ok(Import(t.Context(), s, ref, trusting))
	wantSample(t, s, ref)
}

func TestChangedContentIsRefused(t *testing.T) {
	for old, want := range map[string]string{"second": "layer 2 of 2: it has digest", "original": "the configuration has digest", "s390x": "the manifest has digest"} {
		dir, archive := laidOut(t), saved(t, map[string]v1.Image{"tools:1": sampleImage(t)})
		for _, file := range append(ok(filepath.Glob(filepath.Join(dir, "blobs/sha256/*"))), archive) {
			must(t, os.WriteFile(file, bytes.ReplaceAll(ok(os.ReadFile(file)), []byte(old), bytes.ToUpper([]byte(old))), 0o600))
		}
		sources := []string{dir, archive}
		if old == "s390x" {
			sources = sources[:1] // an archive has no index
		}
		for _, source := range sources {
			s := image.NewStore(t.TempDir())
			_, err := Import(t.Context(), s, source, Options{})
			wantError(t, err, want)
			wantStored(t, s, 0)
		}
	}
}

func TestImportSaysWhatToDo(t *testing.T) {
	two := saved(t, map[string]v1.Image{"tools:1": sampleImage(t), "foreign:1": imageOf(t, "s390x", "a=1")})
	export := filepath.Join(t.TempDir(), "export.tar")
	must(t, os.WriteFile(export, layertest.Tar(t, "bin/sh=1"), 0o600))
	s := image.NewStore(t.TempDir())
	for _, c := range []struct{ source, name, want string }{
		{two, "", "with --name"},
		{two, "foreign:1", "--platform linux/"},
		{export, "", "docker save"},
		{t.TempDir(), "", "not an OCI layout"},
		{"missing.tar", "", "no such file"},
		{"Not A Reference", "", "no reference such as"},
		{laidOut(t), "builtin", "can't be an image's name"},
	} {
		_, err := Import(t.Context(), s, c.source, Options{Name: c.name})
		wantError(t, err, c.want)
	}
	ok(Import(t.Context(), s, two, Options{Name: "tools:1"}))
	wantSample(t, s, "tools:1")
}

func TestAnImageInUseStays(t *testing.T) {
	s := image.NewStore(t.TempDir())
	_, err := s.Use("tools:1")
	wantError(t, err, "triagebox image import tools:1")
	wantError(t, Remove(s, "tools:1"), "there is no image")
	must(t, Sweep(s))

	ok(Import(t.Context(), s, laidOut(t), Options{}))
	if alias := ok(Import(t.Context(), s, laidOut(t), Options{Name: "alias"})); !alias.Present || alias.Size == 0 {
		t.Errorf("got %+v", alias)
	}
	must(t, Remove(s, "alias:latest"))
	lease := ok(s.Use("tools:1"))
	wantError(t, Remove(s, "tools:1"), "in use")
	wantError(t, Remove(s, lease.Digest), "in use")

	ok(Import(t.Context(), s, saved(t, map[string]v1.Image{"tools:1": imageOf(t, runtime.GOARCH, "a=newer")}), Options{}))
	if got := layertest.Tree(t, lease.Root); got != "a=first c=second" || len(ok(s.List())) != 1 {
		t.Errorf("after replacing the name, the running job sees %q", got)
	}
	must(t, lease.Close())
	must(t, Sweep(s))
	wantStored(t, s, 1)
	must(t, Remove(s, "tools:1"))
	wantStored(t, s, 0)
}

func TestAKilledImportLeavesNothingUsable(t *testing.T) {
	secondLayer := ok(ok(sampleImage(t).Layers())[1].Digest()).Hex
	halfway := make(chan struct{})
	var stalled atomic.Bool
	ref, caFile := served(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, secondLayer) && !stalled.Swap(true) {
			close(halfway)
			<-r.Context().Done()
		}
		return true
	})
	state := t.TempDir()
	policyFile := filepath.Join(t.TempDir(), "policy.toml")
	must(t, os.WriteFile(policyFile, fmt.Appendf(nil, "version = 1\nstate_dir = %q\n[network]\nca_file = %q\n", state, caFile), 0o600))
	command := func(args ...string) *exec.Cmd {
		return exec.Command(testenv.Binary(t), append([]string{"--policy", policyFile, "image"}, args...)...)
	}

	cmd := command("import", ref)
	cmd.Stderr = t.Output()
	must(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-halfway:
	case err := <-ended:
		t.Fatal("the import ended early:", err)
	}
	s := image.NewStore(state)
	must(t, Sweep(s))
	if unpacked := ok(filepath.Glob(filepath.Join(s.Dir, image.ScratchDir, "*/courier/tree/a"))); len(unpacked) != 1 {
		t.Error("the first layer of a live import is not there")
	}
	must(t, cmd.Process.Kill())
	wantError(t, <-ended, "killed")
	for _, name := range []string{ref, ok(sampleImage(t).ConfigName()).String()} {
		_, err := s.Use(name)
		wantError(t, err, "not on this host")
	}

	for _, args := range [][]string{{"import", ref}, {"list"}, {"list", "--json"}, {"remove", ref}} {
		if out, err := command(args...).CombinedOutput(); err != nil || !bytes.Contains(out, []byte(ref)) {
			t.Fatalf("%v: %v: %s", args, err, out)
		}
	}
	wantStored(t, s, 0)
}
