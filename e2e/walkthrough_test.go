//go:build toolchains

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"triagebox/internal/testenv"
)

// The manual's commands run as they stand, except that this machine's Go takes the place of the stock image.
func TestPresetWalkthrough(t *testing.T) {
	h := newHost(t)
	root := filepath.Join(h.dir, "go.tar")
	pack := exec.Command("sh", "-ec", `cd "$(go env GOROOT)"; tar -chf "$0" --transform 's,^,usr/local/go/,' VERSION go.env bin lib pkg src`, root)
	if out, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	image := h.saveImage(func() (io.ReadCloser, error) { return os.Open(root) }, "PATH=/go/bin:/usr/local/go/bin:/usr/bin:/bin", "GOPATH=/go")
	must(t, os.Remove(h.policyPath))
	must(t, os.Symlink(example(""), filepath.Join(h.dir, "examples")))

	page, err := os.ReadFile(filepath.Join(testenv.Dir(), "docs", "walkthrough.md"))
	must(t, err)
	var steps []string
	for _, fence := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		steps = append(steps, fence[1])
	}
	steps[0], steps[1] = steps[1], steps[0] // the test's state directory is in the policy
	script := strings.NewReplacer(
		"sudo triagebox init", fmt.Sprintf("%s --policy %s init --state-dir %s", h.binary, h.policyPath, h.stateDir),
		"sudo triagebox", h.binary+" --policy "+h.policyPath, "import golang:1", "import "+image+" --name golang:1", "/var/lib/triagebox", h.stateDir,
	).Replace(strings.Join(steps, ""))
	cmd := exec.Command("sh", "-ec", script+"test -s results/fix.patch")
	cmd.Dir = h.dir
	start(t, cmd, newOutput()).wait().expect(t, 0, "its environment is built, and its tests pass", "build: cached", "replay on", "verdict: confirmed")
}
