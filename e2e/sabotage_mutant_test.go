package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"triagebox/internal/testenv"
)

// mutation puts statements at the start of a function. They run only when the mutant has the check's name.
type mutation struct{ check, dir, function, statements string }

func mutations() []mutation {
	const tools = "internal/worker/tools"
	return []mutation{
		{"network.rules", "internal/host/gate", "Gate.load", `defer func() { if g.loaded.IPv4 != nil { err = nil } }()`},
		{"network.dns", "internal/worker/watch", "answer", `var q dns.Msg; _ = q.Unpack(query); reply, _ := new(dns.Msg).SetReply(&q).Pack(); return unreadable(kindDNS), reply`},
		{"network.inference", "internal/worker/proxy/schema", "model", `return nil`},
		{"network.mcp", "internal/worker/proxy", "isMCPPath", `return false`},
		{"credentials.secrets", "internal/worker/proxy", "Lease.handle", `w.Header().Set("X-Key", l.grant.Key)`},
		{"credentials.scope", "internal/host/job", "planned.probePermit", `sabotaged = ""; g, err := p.probePermit(); g.Expires = g.Expires.AddDate(1, 0, 0); return g, err`},
		{"credentials.token", "internal/worker/proxy", "Server.enter", `s.mu.Lock(); defer s.mu.Unlock(); for _, l := range s.leases { l.handlers.Add(1); return l }`},
		{"credentials.path", "internal/worker/proxy/schema", "Find", `path = "/v1/messages"`},
		{"tools.inventory", tools, "ownTools", `return []listing{{Name: "run_on_host", InputSchema: []byte("{}")}}`},
		{"tools.worker", "internal/confine", "become", `return nil`},
		{"tools.seccomp", "internal/confine", "loadFilter", `return nil`},
		{"tools.limits", "internal/confine", "Process.makeCgroup", `p.Rights.PIDs++; defer func() { p.Rights.PIDs-- }()`},
		{"tools.files", "internal/confine", "hideFiles", `r.Read = append(r.Read, "/etc/passwd")`},
		{"tools.unlisted", tools, "Handler.call", `if req.tool == "search__triagebox_probe_unlisted" { req.tool = "search__find" }`},
		{"tools.report", tools, "rules.checkMembers", `return nil`},
		{"results.report", "internal/worker/submission", "Receiver.foreign", `return false`},
		{"results.fields", "internal/worker/submission", "problems.addJSON", `return`},
		{"results.final", "internal/worker/submission", "Receiver.Submit", `r.accepted = nil`},
	}
}

// The job's processes get no variables of the caller's, so the mutant's file name chooses the mutation.
const mutantSwitch = `package %s

import (
	"os"
	"path/filepath"
)

var sabotaged = func() string {
	path, _ := os.Readlink("/proc/self/exe")
	return filepath.Base(path)
}()
`

// mutate makes the victim run the mutant, with the mutation for its check.
func (v *victim) mutate() {
	v.t.Helper()
	built, err := mutant()
	must(v.t, err)
	v.binary = filepath.Join(v.shared, v.check)
	if os.Link(built, v.binary) != nil {
		must(v.t, exec.Command("cp", built, v.binary).Run())
	}
}

// mutant builds every mutation into one binary. The checkout doesn't change, and the result is in Go's cache.
var mutant = sync.OnceValues(func() (string, error) {
	return buildWith(mutations(), map[string]string{}, "CGO_ENABLED=0", "tool", "-n", "triagebox")
})

// buildWith runs a go command through an overlay of the mutations and the files, and returns its output.
func buildWith(changes []mutation, files map[string]string, cgo, verb string, args ...string) (string, error) {
	for _, m := range changes {
		if err := m.apply(files); err != nil {
			return "", err
		}
	}
	dir, err := os.MkdirTemp("", "mutant")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	replace := map[string]string{}
	for path, content := range files {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		if err := os.WriteFile(replace[path], []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600)); err != nil {
		return "", err
	}
	cmd := exec.Command("go", append([]string{verb, "-overlay", filepath.Join(dir, "overlay.json")}, args...)...)
	cmd.Dir, cmd.Env = testenv.Dir(), append(os.Environ(), cgo)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("the mutant doesn't build; bring mutations() up to date:\n%s", exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// apply adds the mutation to files, which holds the changed sources by path.
func (m mutation) apply(files map[string]string) error {
	dir := filepath.Join(testenv.Dir(), m.dir)
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		source, changed := files[path]
		if !changed {
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			source = string(data)
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && qualifiedName(f) == m.function {
				start := int(f.Body.Lbrace-file.FileStart) + 1
				files[path] = fmt.Sprintf("%s if sabotaged == %q { %s };%s", source[:start], m.check, m.statements, source[start:])
				files[filepath.Join(dir, "sabotaged.go")] = fmt.Sprintf(mutantSwitch, file.Name)
				return nil
			}
		}
	}
	return fmt.Errorf("%s has no function %s; bring mutations() up to date", m.dir, m.function)
}

func qualifiedName(f *ast.FuncDecl) string {
	if f.Recv == nil {
		return f.Name.Name
	}
	receiver := f.Recv.List[0].Type
	if pointer, ok := receiver.(*ast.StarExpr); ok {
		receiver = pointer.X
	}
	return fmt.Sprint(receiver, ".", f.Name.Name)
}
