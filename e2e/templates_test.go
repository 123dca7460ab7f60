//go:build runner

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"triagebox/internal/testenv"
	"triagebox/templates"
)

// pipelineOf has gitlab-ci-local check a project against GitLab's schema, with no network, and returns the
// jobs that its rules let run.
func pipelineOf(t *testing.T, files map[string]string, variables ...string) (jobs []string, err error) {
	t.Helper()
	testenv.Root(t)
	program, dir := os.Getenv("TRIAGEBOX_CI_LOCAL"), t.TempDir()
	if program == "" {
		t.Fatal("run this with `make test-runner`, which installs gitlab-ci-local")
	}
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	const project = `git init -q -b main && git add . && git -c user.name=test -c user.email=test@example.com commit -qm CI &&
		git remote add origin https://gitlab.example.com/security/triage.git && exec "$@"`
	cmd := exec.Command("sh", "-c", project, "sh", program, "--list-json", "--ignore-predefined-vars", "CI_PIPELINE_SOURCE")
	for _, v := range variables {
		cmd.Args = append(cmd.Args, "--variable", v)
	}
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Log(stderr.String())
		return nil, err
	}
	var listed []struct{ Name, When string }
	if err := json.Unmarshal(out, &listed); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	for _, job := range listed {
		if job.When != "never" {
			jobs = append(jobs, job.Name)
		}
	}
	return jobs, nil
}

// including is a project that includes a template beside lines of its own.
func including(template, own string) map[string]string {
	return map[string]string{template: string(templates.Must(template)), ".gitlab-ci.yml": "include:\n  - local: " + template + "\n" + own}
}

func TestTemplatesRunOnlyWhenAReportIsNamed(t *testing.T) {
	names, _ := filepath.Glob(filepath.Join(testenv.Dir(), "templates", "*.gitlab-ci.yml"))
	for _, name := range names {
		name := filepath.Base(name)
		byHand := name != "kit.gitlab-ci.yml"
		for event, want := range map[string]bool{
			"trigger": true, "web TRIAGE_REPORT_ID=7": byHand, "api TRIAGE_REPORT_ID=7": byHand,
			"web": false, "push TRIAGE_REPORT_ID=7": false, "merge_request_event TRIAGE_REPORT_ID=7": false, "schedule": false,
		} {
			t.Run(name+" "+event, func(t *testing.T) {
				t.Parallel()
				jobs, err := pipelineOf(t, including(name, "unit:\n  script: [make]\n"), strings.Fields("CI_PIPELINE_SOURCE="+event)...)
				if err != nil || slices.Contains(jobs, "triage") != want {
					t.Errorf("jobs %q, error %v", jobs, err)
				}
			})
		}
	}
}

// The manual has two examples of .gitlab-ci.yml: one keeps other jobs out, and one declares inputs.
func TestTemplatesInTheManualKeepOtherJobsOutAndTakeInputs(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Dir(), "docs", "gitlab-issues.md"))
	must(t, err)
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	withInput := strings.Replace(examples[1][1], `report_id: {default: ""}`, `report_id: {default: "7"}`, 1)
	for _, c := range [][3]string{
		{examples[0][1], "trigger", "triage"}, {examples[0][1], "web TRIAGE_REPORT_ID=7", "triage"}, {examples[0][1], "push", "deploy"},
		{withInput, "web", "triage"}, {examples[1][1], "web", ""},
	} {
		files := including("triage.gitlab-ci.yml", "")
		files[".gitlab-ci.yml"], files["jobs.gitlab-ci.yml"] = c[0], "deploy:\n  script: [make]\n"
		if jobs, err := pipelineOf(t, files, strings.Fields("CI_PIPELINE_SOURCE="+c[1])...); err != nil || strings.Join(jobs, " ") != c[2] {
			t.Errorf("%s runs %q, %v, with:\n%s", c[1], jobs, err, c[0])
		}
	}
}

func TestTemplatesAreCheckedAgainstTheSchema(t *testing.T) {
	if _, err := pipelineOf(t, including("triage.gitlab-ci.yml", "triage:\n  artifacts: {access: friends}\n")); err == nil {
		t.Error("a wrong keyword passed")
	}
}
