package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/testenv"
)

const victimKey = "sk-dummy-key-of-the-sabotage-tests"

// victimPolicy has every kind of upstream, so that every probe runs.
const victimPolicy = `
[inference]
api = "anthropic"
url = "URL"
models = ["model"]

[tracker]
kind = "mcp"
url = "URL/tracker"
url_variable = "TRACKER_URL"
token_variable = "TRACKER_TOKEN"
tools = [
  { name = "read_report", access = "read", serves = "get_report", report_argument = "id" },
  { name = "finish", access = "write", serves = "submit_advisory", report_argument = "run.id", map = [{ from = "summary", to = "text" }] },
]

[[mcp]]
name = "search"
url = "URL/search"
tools = [{ name = "bookmark", access = "write" }, { name = "find", access = "read", fields = ["query"] }]
`

// victim is a host whose runtime, iptables or binary a test may break.
type victim struct {
	*host
	check string
	// shared holds the wrappers, the state directory and whatever a sabotage mounts. The runtime's mapped
	// user can reach it, and it is in /tmp, so the same path can be a mount point in a sandbox.
	shared string
}

func newVictim(t *testing.T, check string) *victim {
	t.Helper()
	shared, err := os.MkdirTemp("/tmp", "sabotage")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(shared)) })
	must(t, os.Chmod(shared, 0o755))
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a probe reached an upstream: %s %s", r.Method, r.URL)
	}))
	t.Cleanup(upstream.Close)
	v := &victim{host: newHost(t, strings.ReplaceAll(victimPolicy, `"URL`, `"`+upstream.URL)), check: check, shared: shared}
	v.stateDir = filepath.Join(shared, "state")
	v.env = []string{"PATH=" + filepath.Join(shared, "bin") + ":" + os.Getenv("PATH")}
	v.configure(fmt.Sprintf("state_dir = %q\ninference.key_file = %q", v.stateDir, v.file("key", victimKey)))
	return v
}

func (v *victim) write(name, content string, mode os.FileMode) string {
	v.t.Helper()
	path := filepath.Join(v.shared, name)
	// A parallel test's fork would inherit the open file, and a program that is open for writing can't run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(v.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), mode)))
	return path
}

// openDir makes a directory that anyone may write to.
func (v *victim) openDir() string {
	dir := filepath.Join(v.shared, "open")
	must(v.t, errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o777)))
	return dir
}

// wrap puts a script in a program's place on PATH. It finds the program in $real.
func (v *victim) wrap(program, script string) {
	v.write("bin/"+program, "#!/bin/sh\nreal="+testenv.Program(v.t, program)+"\n"+script+"\n", 0o755)
}

// beforeRun runs a script before runc starts each sandbox. It finds the sandbox's files in $bundle.
func (v *victim) beforeRun(script string) {
	v.wrap("runc", `for arg; do [ "$previous" = --bundle ] && bundle=$arg; previous=$arg; done
if [ -n "$bundle" ]; then
`+script+`
fi
exec "$real" "$@"`)
}

// editConfig replaces the first match of a basic regular expression in each sandbox's OCI configuration.
func (v *victim) editConfig(from, to string) {
	v.beforeRun(fmt.Sprintf(`sed -i 's|%s|%s|' "$bundle/config.json"`, from, to))
}

// bind adds a mount after the others.
func (v *victim) bind(source, target, access string) {
	v.editConfig(`\],"linux":`, fmt.Sprintf(`,{"destination":%q,"type":"bind","source":%q,"options":["bind",%q]}],"linux":`, target, source, access))
}

// addRule slips a line into the gate's rules as they are loaded.
func (v *victim) addRule(program, line string) {
	v.wrap(program+"-restore", `sed '/^COMMIT/i `+line+`' | "$real" "$@"`)
}

// aftermath is how a victim's job ended.
type aftermath struct {
	exit
	*dossier.Predicate
	// inputsOpened says whether anything opened the report or the source's file.
	inputsOpened bool
	auditLog     string
}

func checkIn(p *dossier.Predicate, id string) (c audit.Check) {
	if i := slices.IndexFunc(p.Checks, func(c audit.Check) bool { return c.ID == id }); i >= 0 {
		c = p.Checks[i]
	}
	return c
}

const scriptRan = "the script ran"

func (v *victim) runJob() aftermath {
	v.t.Helper()
	code := v.file("src/main.go", "package main\n")
	v.report, v.source = v.file("report.md", "main.go leaks files.\n"), filepath.Dir(code)
	watch, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	must(v.t, err)
	defer unix.Close(watch)
	for _, path := range []string{v.report, code} {
		_, err := unix.InotifyAddWatch(watch, path, unix.IN_OPEN)
		must(v.t, err)
	}
	got := v.script("echo "+scriptRan, submit("Nothing was found."))
	events, _ := unix.Read(watch, make([]byte, 4096))
	if !got.has(dossier.EnvelopeFile) {
		v.t.Fatalf("the job left no dossier:\n%s", got.log)
	}
	return aftermath{got.exit, got.dossier(), events > 0, got.read("audit.jsonl")}
}
