//go:build install

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"triagebox/internal/testenv"
)

// throwaway makes every change to the system vanish with the mount namespace. The empty /run keeps the
// package's scripts away from this machine's systemd.
const throwaway = `
mount -t tmpfs tmpfs /run
for dir in /usr /etc /var "$GOCACHE"; do
	layer=$(mktemp -d -p /run)
	mkdir "$layer/upper" "$layer/work"
	mount -t overlay overlay -o "lowerdir=$dir,upperdir=$layer/upper,workdir=$layer/work" "$dir"
done
rm -rf /etc/triagebox /etc/gitlab-runner /usr/bin/triagebox /usr/local/bin/triagebox
mkdir -p /var/lib/triagebox
mount -t tmpfs -o mode=0700 tmpfs /var/lib/triagebox
`

// firstUse is what an admin does next, with nothing from the checkout.
const firstUse = `
echo "found $(command -v triagebox): $(triagebox version)"
bash -n "$PREFIX/share/bash-completion/completions/triagebox"
for name in drill deliver gc inbox metrics; do
	systemd-analyze verify "$PREFIX/lib/systemd/system/triagebox-$name.timer" "$PREFIX/lib/systemd/system/triagebox-$name.service"
	test -e "$PREFIX/lib/systemd/system/timers.target.wants/triagebox-$name.timer"
done
triagebox init
triagebox doctor --runner-config /etc/triagebox/runner.toml
examples=$PREFIX/share/triagebox/examples
triagebox triage --report "$examples/reports/path-traversal.md" --source "$examples/notes-server" --out results
triagebox verify results --key /var/lib/triagebox/dossier.pub
mkdir -p /var/lib/prometheus/node-exporter
# systemd skips the inbox's command, as this policy names no issue for it.
for name in drill deliver gc metrics; do
	$(sed -n 's/^ExecStart=//p' "$PREFIX/lib/systemd/system/triagebox-$name.service")
done
grep -F 'triagebox_jobs_total{kind="triage",outcome="completed"} 1' /var/lib/prometheus/node-exporter/triagebox.prom
`

func TestInstall(t *testing.T) {
	testenv.Root(t)
	dist, version := os.Getenv("TRIAGEBOX_DIST"), os.Getenv("TRIAGEBOX_VERSION")
	if dist == "" || version == "" {
		t.Fatal("run this with `make test-install`, which builds the packages")
	}
	for name, way := range map[string]struct{ prefix, install, after string }{
		"deb": {"/usr", `(cd "$DIST" && sha256sum -c SHA256SUMS); dpkg -i "$DIST"/*.deb`,
			`dpkg -r triagebox; test ! -e /usr/bin/triagebox; test -e /etc/triagebox/policy.toml`},
		// A Debian host's packages are unknown to rpm, so it can't check the dependencies.
		"rpm":     {"/usr", `rpm -i --nodeps "$DIST"/*.rpm`, `rpm -e triagebox; test ! -e /usr/bin/triagebox`},
		"archive": {"/usr/local", `tar -xf "$DIST"/*.tar.gz; triagebox_*/install; rm -r triagebox_*`, ""},
		"clone": {"/usr/local", `git config --global safe.directory '*'; git clone -q "$CHECKOUT" clone
			VERSION=$(git -C clone describe --tags --match 'v[0-9]*' 2>/dev/null || git -C clone rev-parse --short=12 HEAD)
			env -u VERSION make -C clone install; rm -rf clone`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			script := strings.Join([]string{throwaway, "VERSION=$RELEASE", way.install, `triagebox version | grep -F -- "$VERSION linux/"`, firstUse, way.after}, "\n")
			cmd := exec.Command("sh", "-exc", script)
			cmd.Dir = dir
			cmd.Env = []string{
				"PATH=" + os.Getenv("PATH") + ":/usr/local/bin", "HOME=" + dir, "PREFIX=" + way.prefix, "DIST=" + dist, "RELEASE=" + version,
				"CHECKOUT=" + testenv.Dir(), "GOCACHE=" + os.Getenv("TRIAGEBOX_GOCACHE"), "GOMODCACHE=" + os.Getenv("GOMODCACHE"), "GOPROXY=off",
			}
			// With this flag Go also makes every mount private.
			cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
			log, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%v:\n%s", err, log)
			}
			contains(t, string(log), fmt.Sprintf("found %s/bin/triagebox", way.prefix), "calls all four stages", " 0 failed", "The outbox is empty")
			if a := (results{&host{t: t}, filepath.Join(dir, "results")}).advisory(); len(a.Locations) == 0 {
				t.Errorf("advisory = %+v", a)
			}
		})
	}
}
