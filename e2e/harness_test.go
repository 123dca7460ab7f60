package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/testenv"
)

// host is a runner host: the binary, a policy and a state directory of its own.
type host struct {
	t                         *testing.T
	binary                    string
	dir, stateDir, policyPath string
	// env is added to every command's environment, and wins.
	env []string
	// source and report are what triage is given. They start as the example's.
	source, report string
	settings       table
}

type table = map[string]any

// newHost merges the fragments into one policy. When the test ends, it checks that no job left anything.
func newHost(t *testing.T, fragments ...string) *host {
	t.Helper()
	testenv.Root(t)
	for _, program := range []string{"runc", "iptables", "busybox", "git"} {
		testenv.Program(t, program)
	}
	dir := t.TempDir()
	h := &host{
		t: t, binary: testenv.Binary(t), dir: dir,
		stateDir: filepath.Join(dir, "state"), policyPath: filepath.Join(dir, "policy.toml"),
		source: example("notes-server"), report: example("reports/path-traversal.md"), settings: table{},
	}
	h.configure(append([]string{fmt.Sprintf("version = 1\nstate_dir = %q", h.stateDir)}, fragments...)...)
	t.Cleanup(h.assertClean)
	return h
}

func example(name string) string { return filepath.Join(testenv.Dir(), "examples", name) }

// configure merges TOML fragments into the policy. A later key replaces an earlier one.
func (h *host) configure(fragments ...string) {
	h.t.Helper()
	for _, fragment := range fragments {
		var more table
		must(h.t, toml.Unmarshal([]byte(fragment), &more))
		merge(h.settings, more)
	}
	data, err := toml.Marshal(h.settings)
	must(h.t, err)
	must(h.t, os.WriteFile(h.policyPath, data, 0o600))
}

func merge(into, from table) {
	for key, value := range from {
		old, wasTable := into[key].(table)
		if more, isTable := value.(table); wasTable && isTable {
			merge(old, more)
		} else {
			into[key] = value
		}
	}
}

// file writes a file that only root can read, and returns its path.
func (h *host) file(name, content string) string {
	h.t.Helper()
	path := filepath.Join(h.dir, name)
	must(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(h.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// command passes on nothing of the test's environment but PATH.
func (h *host) command(args ...string) *exec.Cmd {
	cmd := exec.Command(h.binary, append([]string{"--policy", h.policyPath}, args...)...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + h.dir}, h.env...)
	cmd.Dir = h.dir
	return cmd
}

// run runs one triagebox command to its end.
func (h *host) run(args ...string) exit {
	h.t.Helper()
	return start(h.t, h.command(args...), newOutput()).wait()
}

// local is a finished `triagebox triage`.
type local struct {
	exit
	results
}

// startTriage starts a local job. Without a command it runs the built-in agent.
func (h *host) startTriage(command ...string) (*process, results) {
	h.t.Helper()
	out := results{h, h.t.TempDir()}
	args := append([]string{"triage", "--report", h.report, "--source", h.source, "--out", out.dir, "--"}, command...)
	return start(h.t, h.command(args...), newOutput()), out
}

func (h *host) triage(command ...string) local {
	h.t.Helper()
	p, out := h.startTriage(command...)
	return local{p.wait(), out}
}

// script triages with the lines as the sandbox's script. It stops at the first that fails.
func (h *host) script(lines ...string) local {
	h.t.Helper()
	return h.triage("sh", "-ec", strings.Join(lines, "\n"))
}

// callTool is a shell command that calls one of the gate's tools, with nothing but busybox.
func callTool(name, arguments string) string {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, arguments)
	return `wget -q -O- --header "Authorization: Bearer $TRIAGE_TOKEN" --header 'Content-Type: application/json' ` +
		`--header 'Accept: application/json, text/event-stream' --post-data ` + guestmsg.Quote(body) + ` "$TRIAGE_MCP_URL"; echo`
}

// submit is a shell command that submits the smallest advisory.
func submit(summary string) string {
	arguments, _ := json.Marshal(map[string]string{"verdict": "needs_review", "confidence": "low", "summary": summary})
	return callTool("submit_advisory", string(arguments))
}

// askModel is a shell command that makes one Messages call through the gate.
const askModel = `wget -q -O- --header "x-api-key: $ANTHROPIC_AUTH_TOKEN" --header 'Content-Type: application/json' ` +
	`--header 'anthropic-version: 2023-06-01' "$ANTHROPIC_BASE_URL/v1/messages" ` +
	`--post-data '{"model":"scripted","max_tokens":16,"messages":[{"role":"user","content":"hello"}]}'; echo`

// hang is a shell command that says "hanging" and then waits to be stopped.
const hang = `printf 'hang%s\n' ing; sleep 600`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// contains fails the test for each part that the text lacks.
func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// lacks fails the test for each part that the text holds.
func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q must not be in:\n%s", part, text)
		}
	}
}
