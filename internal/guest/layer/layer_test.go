package layer

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"triagebox/internal/guest/guestmsg"
)

func sh(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestALayerHoldsOnlyWhatChanged(t *testing.T) {
	dirs := map[string]string{"work": t.TempDir()}
	sh(t, dirs["work"], "mkdir -p same gone/deep swapped; touch same/a edited chmod gone/deep/a swapped/a removed")
	before := list(dirs)
	sh(t, dirs["work"], "echo x >edited; chmod +x chmod; rm -r gone swapped removed; touch swapped; ln -s /etc link; mkfifo pipe; mkdir -m 0 shut")
	var out bytes.Buffer
	if err := pack(&out, before, list(dirs)); err != nil {
		t.Fatal(err)
	}
	var names []string
	for archive := tar.NewReader(&out); ; {
		header, err := archive.Next()
		if err != nil {
			break
		}
		names = append(names, strings.TrimPrefix(header.Name, "work/"))
	}
	if got := strings.Join(names, " "); got != "work chmod edited link shut swapped .wh.gone .wh.removed" {
		t.Errorf("got %s", got)
	}
}

func TestLockFilesAreTheSelectedRegularFilesPointedAtTheGate(t *testing.T) {
	source, work := t.TempDir(), t.TempDir()
	sh(t, source, "mkdir web dir.lock; echo https://m.example/npm/a https://f.example/a >web/a.lock; echo private | tee main.c dir.lock/x; ln -s main.c link.lock")
	var locks bytes.Buffer
	if err := Locks(os.DirFS(source), strings.NewReader(`{"Paths":["**/*.lock"]}`), &locks); err != nil {
		t.Fatal(err)
	}
	registries := []guestmsg.Registry{{Kind: "npm", URL: "https://m.example/npm", Gate: "gate"}, {Kind: "http", URL: "https://f.example", Gate: "gate"}}
	if err := writeLocks(work, json.NewDecoder(&locks), registries); err != nil {
		t.Fatal(err)
	}
	sh(t, work, `test "$(grep -r . .)" = "./web/a.lock:gate/a https://f.example/a"`)
}
