package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/e2e/testmodel"
	"triagebox/internal/audit"
	"triagebox/internal/testenv"
)

// preset is a small project whose flaw goes through one dependency: it joins a name to a directory unchecked.
type preset struct {
	toolchain string
	registry  http.Handler
	files     map[string]string
	// flaw is the whole line of the file path that fix replaces.
	path, flaw, fix string
	reproducer      string
	// cited is a file of the dependency, whose first line is quote.
	cited, quote string
}

// confirm takes the project from one line of policy to a confirmed flaw, with a tested fix.
func (p preset) confirm(h *host) {
	t := h.t
	t.Helper()
	h.source = filepath.Dir(h.file(p.toolchain+"/secret", "top-secret\n"))
	h.file(p.toolchain+"/pages/index", "welcome\n")
	for name, content := range p.files {
		h.file(p.toolchain+"/"+name, content)
	}
	before, _, _ := strings.Cut(p.files[p.path], p.flaw)
	line := strings.Count(before, "\n") + 1
	m := h.useMirror(p.toolchain, p.registry)
	h.configure(fmt.Sprintf("sandbox.toolchain = %q", p.toolchain), testmodel.Start(t, testmodel.Use("submit_advisory", table{
		"verdict": "confirmed", "confidence": "high", "summary": "Any file can be read.",
		"locations":  []table{{"path": p.path, "line": line, "quote": p.flaw}, {"path": p.cited, "line": 1, "quote": p.quote}},
		"fix":        fmt.Sprintf("--- a/%[1]s\n+++ b/%[1]s\n@@ -%[2]d +%[2]d @@\n-%s\n+%s\n", p.path, line, p.flaw, p.fix),
		"reproducer": table{"command": p.reproducer, "sign": "top-secret"},
	})).Policy("anthropic"))

	got := h.triage()
	got.expect(t, 0, "fetch: made in", "verdict: confirmed")
	lacks(t, got.log, "fetch: refused")
	got.recorded(audit.Fetch, audit.Allow, "GET /registry/mirror/")
	contains(t, got.read("advisory.json"), `"dependency": true`)
	asked := len(m.requests())
	delete(h.settings, "inference")
	h.configure()
	h.run("doctor", "--source", h.source).expect(t, 0, "its tests pass", "fetch: cached")
	if len(m.requests()) != asked {
		t.Errorf("the same lock files were fetched again: %v", m.requests())
	}
}

func zipped(t *testing.T, files map[string]string) string {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range files {
		w, err := archive.Create(name)
		must(t, err)
		_, err = w.Write([]byte(content))
		must(t, err)
	}
	must(t, archive.Close())
	return out.String()
}

// mountGo shows this machine's Go where the stock image has its own.
func (h *host) mountGo() {
	goroot, err := exec.Command(testenv.Program(h.t, "go"), "env", "GOROOT").Output()
	must(h.t, err)
	h.configure(fmt.Sprintf("[[sandbox.mounts]]\nsource = %q\ntarget = '/usr/local/go'", strings.TrimSpace(string(goroot))))
}

// The reproducer also shows that the compiler's cache is warm.
func TestPresetGo(t *testing.T) {
	t.Parallel()
	const module, code = "module example.com/join\n", "package join\n\nfunc Path(dir, name string) string { return dir + \"/\" + name }\n"
	h := newHost(t)
	h.mountGo()
	const at = "example.com/join@v1.0.0/"
	archive := zipped(t, map[string]string{at + "go.mod": module, at + "join.go": code})
	const flaw = `	data, _ := os.ReadFile(join.Path("pages", os.Args[1]))`
	preset{
		toolchain: "go",
		registry:  served{"/example.com/join/@v/v1.0.0.info": `{"Version":"v1.0.0"}`, "/example.com/join/@v/v1.0.0.mod": module, "/example.com/join/@v/v1.0.0.zip": archive},
		files: map[string]string{
			"go.mod":  "module app\n\ngo 1.22\n\nrequire example.com/join v1.0.0\n",
			"go.sum":  fmt.Sprintf("example.com/join v1.0.0 %s\nexample.com/join v1.0.0/go.mod %s\n", goHash(at+"go.mod", module, at+"join.go", code), goHash("go.mod", module)),
			"main.go": "package main\n\nimport (\n\t\"os\"\n\t\"path\"\n\n\t\"example.com/join\"\n)\n\nfunc main() {\n" + flaw + "\n\tos.Stdout.Write(data)\n}\n\nvar _ = path.Base\n",
		},
		path: "main.go", flaw: flaw, fix: strings.Replace(flaw, "os.Args[1]", "path.Base(os.Args[1])", 1),
		reproducer: `test -z "$(go build -n net/http/httptest 2>&1 | grep compile)" && go run . ../secret`,
		cited:      "/home/triage/go/pkg/mod/" + at + "join.go", quote: "package join",
	}.confirm(h)
}

// goHash is go.sum's digest of files, which are pairs of a name and its content, in order.
func goHash(files ...string) string {
	list := sha256.New()
	for file := range slices.Chunk(files, 2) {
		fmt.Fprintf(list, "%x  %s\n", sha256.Sum256([]byte(file[1])), file[0])
	}
	return "h1:" + base64.StdEncoding.EncodeToString(list.Sum(nil))
}
