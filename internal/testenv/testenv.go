// Package testenv gives tests what they need of the machine, or skips them and says why.
// Under `make test` a skip is a failure.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
)

// Root skips a test that needs namespaces, mounts or cgroups.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		skip(t, "it needs root")
	}
}

// Program returns the path of an installed program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		skip(t, "it needs "+name)
	}
	return path
}

// OnDisk fails the test if a power cut would spoil the file.
func OnDisk(t testing.TB, name string) {
	t.Helper()
	f, err := os.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var pages unix.Cachestat_t
	if err := unix.Cachestat(uint(f.Fd()), &unix.CachestatRange{}, &pages, 0); err != nil {
		t.Skipf("this kernel can't count a file's unwritten pages: %v", err)
	}
	if pages.Dirty+pages.Writeback > 0 {
		t.Errorf("a power cut would spoil %s: %+v", name, pages)
	}
}

func skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("TRIAGEBOX_NO_SKIP") != "" {
		t.Fatal("this test can't run: " + why)
	}
	t.Skip(why + "; `make test` runs it")
}

// Dir is the root of the checkout.
func Dir() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Dir(filepath.Dir(filepath.Dir(file)))
}

// Binary returns the path of the real binary: the one that TRIAGEBOX_BINARY names, else a fresh build.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("TRIAGEBOX_BINARY"); path != "" {
		return path, nil
	}
	// `go tool -n` links into the build cache, so packages share one build and nothing is left to remove.
	cmd := exec.Command("go", "tool", "-n", "triagebox")
	cmd.Dir = Dir()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("can't build triagebox: %s", exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
})

// Policy loads a policy from text. The version and a temporary state directory are added when missing.
func Policy(t testing.TB, doc string) *policy.Policy {
	t.Helper()
	dir := t.TempDir()
	if !strings.Contains("\n"+doc, "\nstate_dir") {
		doc = fmt.Sprintf("state_dir = %q\n%s", filepath.Join(dir, "state"), doc)
	}
	if !strings.Contains("\n"+doc, "\nversion") {
		doc = "version = 1\n" + doc
	}
	p, err := policyfile.Parse([]byte(doc), filepath.Join(dir, "policy.toml"))
	if err != nil {
		t.Fatal(err)
	}
	return p
}
