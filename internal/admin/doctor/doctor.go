// Package doctor checks that a host can run jobs under its policy, and says how to mend what can't.
//
// Where it can, a check does the real thing: it starts a sandbox, loads a gate, or calls the upstream.
// It changes no setting, and writes nothing to a tracker.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"triagebox/internal/checkup"
	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
	"triagebox/internal/secret"
	"triagebox/internal/text"
	"triagebox/internal/version"
)

// Check is one finding.
type Check = checkup.Check

// Status is how a check ended.
type Status = checkup.Status

// The statuses.
const (
	OK      = checkup.OK
	Warning = checkup.Warning
	Failed  = checkup.Failed
	Skipped = checkup.Skipped
)

// Report is what --json prints.
type Report struct {
	Version   int     `json:"version"`
	Triagebox string  `json:"triagebox"`
	OK        bool    `json:"ok"`
	Checks    []Check `json:"checks"`
}

// Summary counts the checks.
func (r Report) Summary() string {
	n := map[Status]int{}
	for _, c := range r.Checks {
		n[c.Status]++
	}
	return fmt.Sprintf("%d ok, %d failed, %d with a warning, %d skipped", n[OK], n[Failed], n[Warning], n[Skipped])
}

// Options says what to check.
type Options struct {
	// A file that is named must exist. An empty name means the usual file, which need not.
	PolicyPath, RunnerConfig string
	// Source is a checkout to build and test, as the code of Target, or with [sandbox]'s settings.
	Source, Target string
	// Getenv gives the URL and token of a run of an MCP tracker.
	Getenv func(string) string
	// Quick leaves out the prompt that fills a model's window.
	Quick bool
	// Spend is told what a hosted model's rehearsal will cost, and says whether a long one may stay long.
	Spend func(cost string, long bool) bool
	// Found is told of each check as it ends.
	Found func(Check)
}

// exam is one run.
type exam struct {
	Options
	// policy is the built-in one when there is no file, or it doesn't load.
	policy *policy.Policy
	root   bool
	// self is the path of this binary.
	self string
	// secrets are kept out of the findings, which may quote a server.
	secrets []string
	// gitLabDown spares the admin the same failure from each check that needs GitLab.
	gitLabDown bool
	report     Report
}

// Run returns an error only if it was interrupted.
func Run(ctx context.Context, o Options) (Report, error) {
	e := &exam{Options: o, root: os.Geteuid() == 0, report: Report{Version: 1, Triagebox: version.String(), OK: true}}
	e.self, _ = os.Executable() // without it, the runner's programs are reported as other binaries
	for _, check := range []func(context.Context){
		e.loadPolicy, e.process, e.kernel, e.cgroups, e.git, e.images, e.runtime, e.firewall,
		e.files, e.stateDir, e.runner, e.gitLab, e.tracker, e.jobLogs, e.targets, e.environments, e.models, e.servers, e.outbox,
	} {
		if check(ctx); ctx.Err() != nil {
			return e.report, errors.New("interrupted")
		}
	}
	return e.report, nil
}

func (e *exam) add(c Check) {
	secrets := secret.NewSet(secret.Short, e.secrets...)
	clean := func(s string) string { return text.Line(secrets.Hide(s), 1000) }
	c.Detail, c.Fix = clean(c.Detail), clean(c.Fix)
	for i := range c.Items {
		c.Items[i] = clean(c.Items[i])
	}
	e.report.OK = e.report.OK && c.Status != Failed
	e.report.Checks = append(e.report.Checks, c)
	e.Found(c)
}

// addAll takes what a courier found.
func (e *exam) addAll(id string, checks []Check) {
	for _, c := range checks {
		if c.ID = id; !slices.Contains([]Status{OK, Warning, Skipped}, c.Status) {
			c.Status = Failed
		}
		e.add(c)
	}
}

func (e *exam) ok(id, format string, args ...any) {
	e.add(Check{ID: id, Status: OK, Detail: fmt.Sprintf(format, args...)})
}

func (e *exam) note(id string, status Status, detail, fix string) {
	e.add(Check{ID: id, Status: status, Detail: detail, Fix: fix})
}

// failed records an error, if there is one.
func (e *exam) failed(id string, err error, fix string) bool {
	if err != nil {
		e.note(id, Failed, err.Error(), fix)
	}
	return err != nil
}

const withSudo = "run `sudo triagebox doctor`"

func (e *exam) loadPolicy(context.Context) {
	const id = "policy"
	path := cmp.Or(e.PolicyPath, policy.DefaultPath)
	p, err := policyfile.Load(path)
	if err == nil {
		e.policy = p
		for _, file := range p.TokenFiles() {
			if token, err := policy.ReadSecret(file); err == nil {
				e.secrets = append(e.secrets, token)
			}
		}
		e.ok(id, "%s loads", p.Path)
		return
	}
	e.policy = policyfile.Default()
	switch {
	case errors.Is(err, fs.ErrNotExist) && e.PolicyPath == "":
		e.note(id, Warning, "there is no "+path+", so only `triage` and `drill` work, without a model", "run `sudo triagebox init`")
	case errors.Is(err, fs.ErrNotExist):
		e.note(id, Failed, "there is no "+path, "correct --policy, or write the file with `triagebox init`")
	case errors.Is(err, fs.ErrPermission):
		e.note(id, Failed, "this user can't read "+path+", so only the host is checked", withSudo)
	default:
		e.add(Check{ID: id, Status: Failed, Detail: path + " doesn't load, so only the host is checked",
			Items: strings.Split(err.Error(), "\n"), Fix: "mend those lines; docs/policy.md explains every key"})
	}
}
