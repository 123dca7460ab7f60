package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmcp"
	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/host/outbox"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
	"triagebox/templates"
)

type step = func(*exam, context.Context)

func newExam(t *testing.T, doc string) *exam {
	t.Helper()
	return &exam{policy: testenv.Policy(t, doc), Options: Options{Getenv: func(string) string { return "" }, Found: func(Check) {}}}
}

// expect runs the steps, and wants the worst status among their checks, with the text in a check that has it.
func expect(t *testing.T, e *exam, status Status, text string, steps ...step) {
	t.Helper()
	e.report, e.gitLabDown = Report{OK: true}, false
	for _, s := range steps {
		s(e, t.Context())
	}
	order, found := []Status{OK, Skipped, Warning, Failed}, false
	for _, c := range e.report.Checks {
		found = found || c.Status == status && strings.Contains(c.String(), text)
		if slices.Index(order, c.Status) > slices.Index(order, status) || (c.Fix == "") != (c.Status == OK) {
			t.Errorf("unexpected: %s", c)
		}
	}
	if !found || e.report.OK == (status == Failed) {
		t.Errorf("want %s with %q, got:\n%s", status, text, e.report.Checks)
	}
}

func write(t *testing.T, path, content string, mode os.FileMode) string {
	t.Helper()
	if os.WriteFile(path, []byte(content), mode) != nil || os.Chmod(path, mode) != nil {
		t.Fatal("can't write", path)
	}
	return path
}

func TestVersions(t *testing.T) {
	for version, want := range map[string]bool{"5.12.0": true, "5.14.0-70.el9": true, "6.1": true, "10.0-rc1": true, "5.4.0-150": false, "4.18.0": false, "": false} {
		if atLeast(version, 5, 12) != want {
			t.Errorf("%q: want %v", version, want)
		}
	}
}

func TestGitLab(t *testing.T) {
	gl := testgitlab.New(t)
	app := gl.Project("team/app")
	app.Commit(testgitlab.Files{".gitlab-ci.yml": "include:\n  - local: triage.gitlab-ci.yml\n"})
	e := newExam(t, gl.PolicyTOML("team/app")+gl.Project("security/reports").TrackerTOML())
	steps := []step{(*exam).gitLab, (*exam).tracker, (*exam).jobLogs}

	app.Configure(testgitlab.Settings{Visibility: "private", BuildsAccessLevel: "enabled"})
	expect(t, e, OK, "can read the issues of security/reports", steps...)
	app.Configure(testgitlab.Settings{Visibility: "public", BuildsAccessLevel: "enabled", PublicJobs: true})
	expect(t, e, Warning, "lets anyone read job logs", steps...)
	gl.Bot.SetRole(testgitlab.Guest)
	expect(t, e, Failed, "below Reporter", steps...)
	gl.Bot.SetScopes("read_api")
	expect(t, e, Failed, "api scope", steps...)
	gl.Bot.Revoke()
	expect(t, e, Failed, "refused the token", steps...)
	if n := gl.Count("GET", ""); n != len(gl.Requests()) {
		t.Errorf("only %d of %d requests were reads", n, len(gl.Requests()))
	}
	e.policy.GitLab.CAFile = ""
	expect(t, e, Failed, "private CA", steps...)
}

func TestOtherJobsInATriggersPipeline(t *testing.T) {
	gl := testgitlab.New(t)
	app := gl.Project("team/app")
	app.Configure(testgitlab.Settings{Visibility: "private", BuildsAccessLevel: "enabled"})
	app.Commit(testgitlab.Files{".gitlab-ci.yml": "include: triage.gitlab-ci.yml\ndeploy: {script: [make]}\n"})
	tracker := gl.Project("security/reports").TrackerTOML()
	expect(t, newExam(t, gl.PolicyTOML("team/app")+tracker), Warning, "the job deploy", (*exam).jobLogs)
	for _, unread := range []string{gl.PolicyTOML("team/*") + tracker, gl.PolicyTOML("team/app")} {
		expect(t, newExam(t, unread), Skipped, `under "Other jobs"`, (*exam).jobLogs)
	}
}

func TestTargets(t *testing.T) {
	testenv.Program(t, "git")
	gl := testgitlab.New(t)
	shop := gl.Project("products/shop")
	commit, deploy := shop.Commit(testgitlab.Files{"main.go": "package main\n"}), shop.DeployToken()
	e := newExam(t, gl.PolicyTOML("team/*")+fmt.Sprintf("[[targets]]\nname = 'shop'\nrepository = 'products/shop'\nref = 'main'\nusername = %q\ntoken_file = %q",
		deploy.Username, deploy.TokenFile))
	scratch := t.TempDir()
	e.Getenv = func(string) string { return scratch }
	target := &e.policy.Targets[0]

	expect(t, e, OK, commit[:12], (*exam).targets)
	target.Ref = "trunk"
	expect(t, e, Failed, "no branch, tag or commit", (*exam).targets)
	target.TokenFile = gl.Project("products/other").DeployToken().TokenFile
	expect(t, e, Failed, "denied access", (*exam).targets)
	target.TokenFile = ""
	expect(t, e, Skipped, "job token allowlist", (*exam).targets)
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestMCP(t *testing.T) {
	kit, search := testmcp.NewTracker(t, testmcp.Report{ID: "7"}, testmcp.Options{}), testmcp.NewSearch(t, testmcp.Options{})
	e := newExam(t, kit.Policy()+search.Policy())
	expect(t, e, Skipped, "--preserve-env=KIT_MCP_URL,KIT_TOKEN", (*exam).tracker)

	e.Getenv = func(name string) string { return kit.Variables()[name] }
	expect(t, e, OK, "close_report(", (*exam).tracker)
	expect(t, e, OK, "find(", (*exam).servers)
	e.policy.Tracker.Tools[0].Name, e.policy.MCP[0].Tools[0].Name = "misspelt", "misspelt"
	expect(t, e, Failed, "the tool misspelt", (*exam).tracker)
	expect(t, e, Failed, "the tool misspelt", (*exam).servers)
	kit.Expire()
	search.Expire()
	expect(t, e, Failed, "trigger the report again", (*exam).tracker)
	expect(t, e, Failed, "token_file", (*exam).servers)
	if called := append(kit.Called(), search.Called()...); len(called) > 0 {
		t.Errorf("called %v", called)
	}
}

func TestFiles(t *testing.T) {
	e := newExam(t, "[inference]\napi = 'openai'\nurl = 'http://localhost/v1'\nmodels = ['m']\nkey_file = 'key'")
	p, key := e.policy, e.policy.Inference.KeyFile
	dir := filepath.Dir(key)
	if os.Chmod(dir, 0o700) != nil || os.Mkdir(p.StateDir, 0o700) != nil {
		t.Fatal("can't make the directories")
	}
	write(t, p.Path, "", 0o644)
	expect(t, e, Failed, "create it", (*exam).files)
	write(t, key, "", 0o600)
	expect(t, e, Failed, "is empty", (*exam).files)
	write(t, key, "k", 0o640)
	expect(t, e, Failed, "chmod 600 "+key, (*exam).files)
	write(t, key, "k", 0o600)
	expect(t, e, OK, "no other user can read", (*exam).files)
	_ = os.Chmod(dir, 0o777)
	expect(t, e, Warning, "can be replaced", (*exam).files)
	write(t, p.Path, "", 0o664)
	expect(t, e, Failed, "chmod go-w "+p.Path, (*exam).files)
	_, _ = os.Chmod(dir, 0o700), os.Chmod(p.StateDir, 0o777)
	expect(t, e, Failed, "chmod go-w "+p.StateDir, (*exam).stateDir)
	_ = os.Chmod(p.StateDir, 0o755)
	write(t, filepath.Join(p.StateDir, "dossier.key"), "", 0o644)
	expect(t, e, Failed, "dossier.key has mode 0644", (*exam).stateDir)
}

func TestOutbox(t *testing.T) {
	e := newExam(t, "[tracker]\nkind = 'file'\ndir = '.'")
	expect(t, e, OK, "nothing waits", (*exam).outbox)
	entry, err := outbox.Open(e.policy).Put(tracker.Delivery{ReportID: "17", Verdict: "likely"})
	if err != nil {
		t.Fatal(err)
	}
	entry.Close()
	expect(t, e, Warning, "report 17", (*exam).outbox)
}

func TestRunner(t *testing.T) {
	e := newExam(t, "[gitlab]\nurl = 'https://gitlab.example.com'")
	write(t, e.policy.Path, "", 0o600)
	e.self = write(t, filepath.Join(t.TempDir(), "triagebox"), "", 0o755)
	older, loose := write(t, e.self+"-older", "", 0o755), write(t, e.self+"-loose", "", 0o777)
	good := "concurrent = 4\n" + strings.NewReplacer("/usr/bin/triagebox", e.self, "/etc/triagebox/policy.toml", e.policy.Path,
		"[[runners]]", "[[runners]]\nexecutor = 'docker'\n[[runners]]\nurl = 'https://gitlab.example.com/'\ntoken = 'glrt-secret'",
	).Replace(string(templates.Must("runner.toml")))
	for _, c := range []struct {
		old, new string
		status   Status
		text     string
	}{
		{"", "", OK, "all four stages"},
		{"\n", "\r\n", OK, "all four stages"},
		{`"--policy", "`, `"--policy=`, OK, "all four stages"},
		{`"custom"`, `"shell"`, Failed, `set executor = "custom"`},
		{e.self, older, Warning, "not the binary that made these checks"},
		{e.self, loose, Failed, "chmod go-w " + loose},
		{"cleanup_exec", "# cleanup_exec", Failed, "set cleanup_exec"},
		{`["prepare",`, `["run",`, Failed, `set prepare_args = ["prepare"`},
		{`["config", "--policy", "`, `["config", "--policy", "/other`, Failed, "config_args"},
		{"policy.toml", "other.toml", Failed, "no runner in"},
		{"graceful_kill_timeout = 30", "", Warning, "graceful_kill_timeout"},
		{"graceful_kill_timeout = 30", "graceful_kill_timeout = 10", Warning, "graceful_kill_timeout"},
		{"output_limit = 8192", "", Warning, "set output_limit = 7168"},
		{"output_limit = 8192", "output_limit = 7168", OK, "all four stages"},
		{"output_limit", "prepare_timeout = '1m'\noutput_limit", Warning, "recorded as cancelled"},
		{"concurrent = 4", "concurrent = 9", Warning, "set limit = 8"},
		{"example.com/", "example.org", Warning, "differs from gitlab.url"},
		{"output_limit", "pre_build_script = 'x'\noutput_limit", Warning, "never runs"},
		{"'glrt-secret'", "'glrt-secret", Failed, "config.toml:"},
	} {
		e.RunnerConfig = write(t, filepath.Join(t.TempDir(), "config.toml"), strings.ReplaceAll(good, c.old, c.new), 0o600)
		expect(t, e, c.status, c.text, (*exam).runner)
		if strings.Contains(fmt.Sprint(e.report.Checks), "glrt-secret") {
			t.Errorf("the runner's token is shown: %s", e.report.Checks)
		}
	}
}
