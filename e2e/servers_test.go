//go:build servers

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"triagebox/e2e/tinymodel"
	"triagebox/internal/testenv"
)

// What the tiny models always say. llama.cpp's grammar holds them to the order of the schema's keys.
const (
	submitsAtOnce = `{"name": "submit_advisory", "arguments": {"confidence": "low", "summary": "From the tiny model.", "verdict": "needs_review"}}`
	readsForEver  = `{"name": "run_command", "arguments": {"command": "yes some more words | head -c 6000"}}`
)

// modelServer is a real server with one tiny model.
type modelServer struct {
	t        *testing.T
	dir, url string
	ollama   bool
}

func startModelServer(t *testing.T, program, call string, window int) *modelServer {
	testenv.Program(t, program)
	if links, _ := net.Interfaces(); len(links) == 0 || hasLinkOut(links) {
		t.Fatal("a server may call home, so run `make test-servers`, which gives the test a network of its own")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	host, port, _ := net.SplitHostPort(free.Addr().String())
	s := &modelServer{t: t, dir: t.TempDir(), url: "http://" + free.Addr().String(), ollama: program == "ollama"}
	model := s.write("tiny.gguf", tinymodel.GGUF(s.template("llama.jinja"), pieces(call)...))
	if !s.ollama {
		s.serve("/health", exec.Command(program, "--offline", "--host", host, "--port", port, "--model", model, "--jinja",
			"--ctx-size", fmt.Sprint(window), "--parallel", "1", "--threads", "1"))
		return s
	}
	ollama := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "OLLAMA_HOST=" + s.url, "OLLAMA_NO_CLOUD=1", fmt.Sprint("OLLAMA_CONTEXT_LENGTH=", window)}
		return cmd
	}
	s.serve("/api/version", ollama("serve"))
	file := s.write("Modelfile", fmt.Appendf(nil, "FROM %s\nPARAMETER num_thread 1\nTEMPLATE \"\"\"%s\"\"\"\n", model, s.template("ollama.tmpl")))
	if out, err := ollama("create", "tiny", "-f", file).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return s
}

// pieces cuts a call into tokens, which a server wants short.
func pieces(call string) []string {
	all := []string{"<tool_call>"}
	for piece := range slices.Chunk([]byte("\n"+call+"\n"), 24) {
		all = append(all, string(piece))
	}
	return append(all, "</tool_call>")
}

func hasLinkOut(links []net.Interface) bool {
	for _, link := range links {
		if link.Flags&net.FlagUp != 0 && link.Flags&net.FlagLoopback == 0 {
			return true
		}
	}
	return false
}

func (s *modelServer) template(name string) string {
	data, err := os.ReadFile(filepath.Join(testenv.Dir(), "e2e/testdata/servers", name))
	must(s.t, err)
	return string(data)
}

func (s *modelServer) write(name string, data []byte) string {
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), data, 0o600))
	return filepath.Join(s.dir, name)
}

func (s *modelServer) log() string {
	data, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(data)
}

// serve returns once the path answers. When the test ends, the server's log must show no trouble with a request.
func (s *modelServer) serve(ready string, cmd *exec.Cmd) {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	must(s.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	must(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Ollama's runner is in the group too
		_ = cmd.Wait()
		lacks(s.t, s.log(), "parse grammar", "parsing grammar", "roles must alternate")
		if log := s.log(); s.t.Failed() {
			s.t.Log(log[max(len(log)-3000, 0):])
		}
	})
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if response, err := http.Get(s.url + ready); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return
		}
	}
	s.t.Fatalf("the server did not start:\n%s", s.log())
}

// eachAPI gives the test a host whose policy assumes that window.
func (s *modelServer) eachAPI(window int, test func(*testing.T, *host)) {
	for _, api := range []string{"anthropic", "chat", "responses"} {
		s.t.Run(api, func(t *testing.T) {
			inference := fmt.Sprintf("api = 'openai'\nurl = '%s/v1'\noutput_limit_field = 'max_tokens'\n[agent]\nopenai_api = %q", s.url, api)
			if api == "anthropic" {
				inference = fmt.Sprintf("api = 'anthropic'\nurl = %q\n[agent]", s.url)
			}
			test(t, newHost(t, fmt.Sprintf("[inference]\nmodels = ['tiny']\nmax_output_tokens = 500\n%s\ncontext_window = %d\nmax_turns = 6", inference, window)))
		})
	}
}

func eachServer(t *testing.T, call string, window int, test func(*modelServer)) {
	for _, program := range []string{"llama-server", "ollama"} {
		t.Run(program, func(t *testing.T) { test(startModelServer(t, program, call, window)) })
	}
}

func TestRealServersPassDoctorAndTriage(t *testing.T) {
	const window = 20_480
	eachServer(t, submitsAtOnce, window, func(s *modelServer) {
		s.eachAPI(window, func(t *testing.T, h *host) {
			contains(t, h.modelCheck(), "ok ", "submitted when it was told to", "it read all")
			got := h.triage()
			got.expect(t, 0, "verdict: needs_review", "model usage: 1 requests")
			contains(t, got.advisory().Summary, "From the tiny model.")
		})
	})
}

func TestRealServersWithAWindowSmallerThanThePolicys(t *testing.T) {
	eachServer(t, readsForEver, 18_432, func(s *modelServer) {
		s.eachAPI(32_000, func(t *testing.T, h *host) {
			contains(t, h.modelCheck(), "FAILED", "set agent.context_window = 18432")
			before := strings.Count(s.log(), "truncating input")
			got := h.triage()
			got.expect(t, 0, "The server's window is 18432 tokens", "used all 6 turns")
			if cuts := strings.Count(s.log(), "truncating input") - before; cuts > strings.Count(got.read("audit.jsonl"), "silently dropped") {
				t.Errorf("the server cut %d prompts, and the gate did not notice them all", cuts)
			}
		})
	})
}

func TestRealServersWithAWindowTooSmallForAnyTriage(t *testing.T) {
	eachServer(t, submitsAtOnce, 4096, func(s *modelServer) {
		s.eachAPI(32_000, func(t *testing.T, h *host) {
			contains(t, h.modelCheck(), "FAILED", "OLLAMA_CONTEXT_LENGTH", "--ctx-size")
			got := h.triage()
			if got.expect(t, 1, "too small for a triage", "OLLAMA_CONTEXT_LENGTH"); got.has("advisory.json") {
				t.Error("a prompt that was cut gave an advisory")
			}
		})
	})
}

// Without this, a quiet log would show nothing.
func TestRealServersLogDoesShowAGrammarError(t *testing.T) {
	s := startModelServer(t, "llama-server", submitsAtOnce, 4096)
	response, err := http.Post(s.url+"/v1/chat/completions", "application/json", strings.NewReader(`{"max_tokens":9,"messages":[{"role":"user","content":"hi"}],
		"tools":[{"type":"function","function":{"name":"t","parameters":{"type":"object","properties":{"s":{"type":"string","maxLength":2000}}}}}]}`))
	must(t, err)
	must(t, response.Body.Close())
	if !strings.Contains(s.log(), "parse grammar") {
		t.Skip("this build of llama.cpp takes a long repetition")
	}
	s.write("log", nil)
}
