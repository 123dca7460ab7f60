package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmodel"
	"triagebox/internal/admin/doctor"
	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
	"triagebox/templates"
)

// console is a command on a pseudo-terminal.
type console struct {
	*process
	keyboard, line *os.File
}

func (h *host) onConsole(args ...string) *console {
	h.t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(h.t, err)
	must(h.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(h.t, err)
	line, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(h.t, err)
	h.t.Cleanup(func() { line.Close(); keyboard.Close() })

	screen, cmd := newOutput(), h.command(args...)
	cmd.Stdin, cmd.Stdout = line, line
	go func() { _, _ = io.Copy(screen, keyboard) }()
	return &console{start(h.t, cmd, screen), keyboard, line}
}

func (c *console) answer(prompt, keys string) {
	c.t.Helper()
	c.out.await(c.t, prompt, nil) // the screen may lag behind the command's end
	_, err := c.keyboard.WriteString(keys)
	must(c.t, err)
}

// echoes reports whether the terminal is as a shell needs it.
func (c *console) echoes() bool {
	state, err := unix.IoctlGetTermios(int(c.line.Fd()), unix.TCGETS)
	return err == nil && state.Lflag&unix.ECHO != 0
}

func (h *host) doctor(code int, args ...string) (failed []string, checks []doctor.Check) {
	h.t.Helper()
	result := h.run(append([]string{"doctor", "--json"}, args...)...)
	result.expect(h.t, code)
	var report doctor.Report
	must(h.t, json.Unmarshal([]byte(result.log), &report))
	for _, c := range report.Checks {
		if c.Status == doctor.Failed {
			failed = append(failed, c.ID)
		}
		if c.Status != doctor.OK && c.Fix == "" {
			h.t.Errorf("no fix: %s", c)
		}
	}
	if report.Version != 1 || report.OK != (code == 0) {
		h.t.Errorf("report = %+v", report)
	}
	return failed, report.Checks
}

// templateJob makes the job that GitLab would make of the CI template.
func (s *site) templateJob() *ciJob {
	s.t.Helper()
	var pipeline struct {
		Variables map[string]struct{ Value string }
		Triage    struct {
			Script    []string
			Artifacts struct {
				Paths    []string
				When     string
				ExpireIn string `yaml:"expire_in"`
			}
		}
	}
	must(s.t, yaml.Unmarshal(templates.Must("triage.gitlab-ci.yml"), &pipeline))
	j, a := s.job(pipeline.Triage.Script...), pipeline.Triage.Artifacts
	j.artifacts = []ciArtifact{{Paths: a.Paths, When: a.When, ExpireIn: a.ExpireIn, Type: "archive"}}
	for name, variable := range pipeline.Variables {
		j.set(name, variable.Value)
	}
	return j
}

func TestFromPromptsToATriagedReport(t *testing.T) {
	const key = "sk-typed-at-a-prompt"
	s := newSite(t)
	// The checkout's binary may belong to a user, and doctor refuses to have root run such a one.
	installed := filepath.Join(t.TempDir(), "triagebox")
	must(t, exec.Command("install", "-m", "755", s.binary, installed).Run())
	s.binary = installed
	s.app.Configure(testgitlab.Settings{Visibility: "private", BuildsAccessLevel: "enabled"})
	model := testmodel.Start(t, testmodel.Use("list_files", nil), testmodel.Say("Done."), testmodel.Say("Done."),
		testmodel.Use("submit_advisory", `{"verdict":"needs_review","confidence":"low","summary":"A person should look."}`))

	c := s.onConsole("init", "--ca-file", s.gl.CAFile, "--state-dir", s.stateDir)
	c.answer("(y/N): ", "y\r")
	c.answer("GitLab's address", s.gl.URL+"/\r")
	c.answer("runs the triage", "app\r")
	c.answer("Try again: give the project's full path", s.app.WebURL+"\r")
	c.answer("[team/app]: ", "security/reportz\x7fs\r")
	c.answer("Label", "\r")
	c.answer("code under triage", "\r")
	c.answer("Model provider", "Anthropic\r")
	c.answer("[https://api.anthropic.com]", model.BaseURL("anthropic")+"\r")
	// Both secrets are pasted before their prompts appear.
	c.answer("The model's name", testmodel.Name+"\r"+s.gl.Bot.Token+"\n"+key+"\r")
	c.answer("TRIGGER_TOKEN", "")
	c.wait().expect(t, 0, "gitlab-runner register --url "+s.gl.URL)
	lacks(t, c.out.String(), key, s.gl.Bot.Token)
	if !c.echoes() {
		t.Error("the terminal was left raw")
	}
	p, err := policyfile.Load(s.policyPath)
	must(t, err)
	runnerPath := filepath.Join(s.dir, "runner.toml")
	for _, path := range append(p.TokenFiles(), s.policyPath, runnerPath) {
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}

	_, checks := s.doctor(0, "--runner-config", runnerPath)
	for _, id := range []string{"kernel", "cgroups", "runtime", "iptables", "permissions", "runner", "gitlab", "tracker", "job_logs", "model"} {
		if !slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.ID == id && c.Status == doctor.OK }) {
			t.Errorf("%s did not pass: %v", id, checks)
		}
	}
	if got := model.Requests()[0].Header.Get("x-api-key"); got != key || s.notes() != "" {
		t.Errorf("the model got the key %q, and the issue has %q", got, s.notes())
	}

	s.templateJob().set("TRIAGE_REPORT_ID", s.issue.ID).run().expect(t, success, "advisory posted")
	contains(t, s.notes(), "A person should look")
}

func TestInitStopsWithoutWriting(t *testing.T) {
	h := newHost(t)
	before, _ := os.ReadFile(h.policyPath)
	for name, stop := range map[string]func(*console){
		"Enter":   func(c *console) { c.answer("(y/N): ", "\r") },
		"Ctrl-C":  func(c *console) { c.answer("(y/N): ", "y\r"); c.answer("GitLab's address", "\x03") },
		"SIGTERM": func(c *console) { c.answer("(y/N): ", ""); c.signal(syscall.SIGTERM) },
	} {
		c := h.onConsole("init")
		stop(c)
		c.wait().expect(t, 1, "nothing was written")
		after, _ := os.ReadFile(h.policyPath)
		if files, _ := os.ReadDir(h.dir); string(after) != string(before) || len(files) != 1 || !c.echoes() {
			t.Errorf("%s left %v, and echo = %v", name, files, c.echoes())
		}
	}
}

func TestRunnerTemplateStartsTheDriver(t *testing.T) {
	h := newHost(t)
	cmd := h.command("init", "--force", "--state-dir", h.stateDir, "--provider", "deepseek", "--model-key-from", "-")
	cmd.Stdin = strings.NewReader("sk-piped\n")
	start(t, cmd, newOutput()).wait().expect(t, 0)
	if key, err := policy.ReadSecret(filepath.Join(h.dir, "model.key")); key != "sk-piped" {
		t.Errorf("the key is %q, %v", key, err)
	}
	var config struct {
		Runners []struct {
			Custom struct {
				Exec string   `toml:"config_exec"`
				Args []string `toml:"config_args"`
			}
		}
	}
	data, err := os.ReadFile(filepath.Join(h.dir, "runner.toml"))
	must(t, err)
	must(t, toml.Unmarshal(data, &config))
	custom := config.Runners[0].Custom
	start(t, exec.Command(custom.Exec, custom.Args...), newOutput()).wait().expect(t, 0, h.stateDir+"/jobs/")
}

func TestDoctorNamesWhatTheHostLacks(t *testing.T) {
	h := newHost(t)
	h.configure(fmt.Sprintf("[sandbox]\nruntime_path = '/nowhere/runc'\nimages = ['absent:1']\nmounts = [{source = %q, target = '/opt/all'}]", h.dir))
	if failed, checks := h.doctor(1); !slices.Equal(failed, []string{"image", "mounts", "runtime"}) {
		t.Errorf("checks = %v", checks)
	}
	h.file("policy.toml", "version = 1\n[sandbox]\nmemroy = '1GiB'\n")
	h.run("doctor").expect(t, 1, `policy.toml:3: unknown key "sandbox.memroy"`, "fix: ", "ran a command in a sandbox")
}

func TestDoctorWithoutRoot(t *testing.T) {
	h := newHost(t)
	// The descriptor lets the user start a binary that lies in a directory of root's.
	binary, err := os.Open(h.binary)
	must(t, err)
	defer binary.Close()
	cmd := h.command("doctor")
	cmd.Path, cmd.ExtraFiles, cmd.Dir = "/proc/self/fd/3", []*os.File{binary}, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	start(t, cmd, newOutput()).wait().expect(t, 1, "can't read "+h.policyPath, "runc is installed, but was not tried", "sudo triagebox doctor", "ok       kernel")
}

func TestCITemplateServesEachWayToStart(t *testing.T) {
	s := newSite(t)
	webhook := s.templateJob().triggeredBy(s.issue.Event("open"))
	webhook.run().expect(t, success, "advisory posted")
	webhook.results().dossier()
	if got := webhook.api.Artifacts().Query.Get("expire_in"); got != "30 days" {
		t.Errorf("expire_in = %q", got)
	}
	trigger := func() *ciJob {
		return s.templateJob().triggeredBy([]byte(`{"ref":"main"}`)).set("TRIAGE_REPORT_ID", s.issue.ID)
	}
	trigger().run().expect(t, success, "nothing to do")
	trigger().set("TRIAGE_FORCE", "true").run().expect(t, success, "advisory posted")
	s.templateJob().set("TRIAGE_REPORT_ID", s.issue.ID).run().expect(t, success, "advisory posted")

	failing := s.templateJob().set("TRIAGE_REPORT_ID", s.issue.ID).set("TRIAGE_TARGET", "absent")
	failing.run().expect(t, scriptFailure, "absent")
	if outcome := failing.results().dossier().Outcome; outcome != "failed" {
		t.Errorf("a failed job's dossier says %q", outcome)
	}
}
