//go:build runtimes || replay || toolchains

package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"triagebox/internal/policy"
	"triagebox/internal/testenv"
)

// importDebian imports what scripts/debian-image built, from a registry that is gone before any job runs.
func (h *host) importDebian(env ...string) (reference, digest string) {
	return h.importRoot("debian.tar", env...)
}

func (h *host) importRoot(archive string, env ...string) (reference, digest string) {
	t := h.t
	t.Helper()
	layer, err := tarball.LayerFromFile(filepath.Join(testenv.Dir(), ".cache", archive), tarball.WithCompressionLevel(gzip.NoCompression))
	if err != nil {
		t.Fatalf("%v: run `make .cache/%s`", err, archive)
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Env: env}})
	must(t, err)
	image, err = mutate.AppendLayers(image, layer)
	must(t, err)
	config, err := image.ConfigName()
	must(t, err)

	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/security/debian:1")
	must(t, err)
	must(t, remote.Write(tag, image))
	h.run("image", "import", tag.String()).expect(t, 0, "digest verified", config.String())
	return tag.String(), config.String()
}

// submitFromPython submits an advisory with Python's standard library. Debian has no wget.
const submitFromPython = `python3 - <<'END'
import json, os, ssl, sqlite3, urllib.request
product = sqlite3.connect("/tmp/db").execute("select 6 * 7").fetchone()[0]
advisory = {"verdict": "needs_review", "confidence": "low", "summary": f"Python makes it {product}, in {os.environ['FROM_IMAGE']}."}
call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "submit_advisory", "arguments": advisory}}
headers = {"Authorization": "Bearer " + os.environ["TRIAGE_TOKEN"], "Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
print(urllib.request.urlopen(urllib.request.Request(os.environ["TRIAGE_MCP_URL"], json.dumps(call).encode(), headers)).read())
END`

func TestDebianImage(t *testing.T) {
	s := newSite(t, `sandbox.variables = ["CONTESTED"]`)
	image, digest := s.importDebian("PATH=/opt/tools:/usr/bin:/bin", "FROM_IMAGE=two words", "CONTESTED=image")
	onDebian := func(script ...string) *ciJob {
		j := s.job(script...)
		j.response["image"] = table{"name": image}
		return j
	}
	onDebian("true").run().expect(t, scriptFailure, "sandbox.images")
	s.configure(fmt.Sprintf("sandbox.images = [%q]\ntracker.daily_cap = 10", image))
	s.job("test ! -e /etc/debian_version", submit("The default is still busybox.")).run().expect(t, success)

	s.run("image", "prepare-microvm", os.Getenv("TRIAGEBOX_GUEST_KERNEL")).expect(t, 0)
	for _, boundary := range []policy.Runtime{policy.MicroVM, policy.GVisor, policy.Runc} {
		emulate := boundary == policy.MicroVM && os.Getenv("TRIAGEBOX_KVM") == ""
		s.configure(fmt.Sprintf("[sandbox]\nruntime = %q\nemulate = %t", boundary, emulate))
		job := onDebian(
			`words=($FROM_IMAGE); [[ $BASH_VERSION ]]; echo "${#words[@]} words, $CONTESTED wins, $(whoami) on $(. /etc/os-release; echo $ID), $PATH"`,
			`diff <(echo same) <(echo same); [[ -z $(find /usr/bin -perm /6000) && -x /usr/bin/su ]]`,
			`touch /usr/bin/planted || true; grep -Eq '^\S+ / \S+ ro[, ]' /proc/mounts`,
			submitFromPython,
		).set("CONTESTED", "job")
		job.run().expect(t, success, "2 words, job wins, triage on debian", ":/opt/tools:/usr/bin:/bin", "cannot touch")
		results := job.results()
		contains(t, results.advisory().Summary, "Python makes it 42, in two words.")
		if d := results.dossier(); d.Image.Name != image || d.Image.Digest != digest || d.Runtime != string(boundary) {
			t.Errorf("the dossier names %+v on %s", d.Image, d.Runtime)
		}
	}

	running := onDebian(hang).runner().start().await("hanging")
	s.run("image", "remove", image).expect(t, 1, "in use")
	s.run("image", "list").expect(t, 0, digest)
	running.cancel().expect(t, canceled)
	disks := filepath.Join(s.stateDir, "microvm/cache/image-*")
	before, _ := filepath.Glob(disks)
	s.run("image", "remove", image).expect(t, 0)
	if after, _ := filepath.Glob(disks); len(before) != 1 || len(after) != 0 {
		t.Errorf("the microVM's disks were %v, and are %v", before, after)
	}
	onDebian("true").run().expect(t, scriptFailure, "jobs never pull")
}
