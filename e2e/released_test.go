package e2e

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/executor"
	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
	"triagebox/internal/testenv"
	"triagebox/netpolicy"
	"triagebox/stages"
	"triagebox/templates"
)

// The released build's exported names. This file stops compiling when one goes.
var _ = []any{
	executor.Load, executor.Exit, (*executor.Job).Describe, (*executor.Job).Script, (*executor.Job).AfterScript,
	(*executor.Job).Download, (*executor.Job).Upload, (*executor.Job).UploadsLater,
	stages.Config, stages.Prepare, stages.Run, stages.Cleanup,
	templates.Must,
	netpolicy.Open, netpolicy.Start, netpolicy.Watch, netpolicy.Record{}, netpolicy.Rules.Check,
	netpolicy.Rules{IPv4: nil, IPv6: nil, Refused: 0}, netpolicy.Sockets{Proxy: nil, DNSUDP: nil, DNSTCP: nil, NFLOG: nil},
	(*netpolicy.Gate).Sandbox, (*netpolicy.Gate).Sockets, (*netpolicy.Gate).Loaded, (*netpolicy.Gate).Rules, (*netpolicy.Gate).Close,
	(*netpolicy.Watcher).Failed, (*netpolicy.Watcher).Drain, (*netpolicy.Watcher).Close,
}

func released(name string) string { return filepath.Join(testenv.Dir(), "e2e/testdata/released", name) }

func TestReleasedCommandsFlagsAndTemplatesRemain(t *testing.T) {
	t.Parallel()
	list, err := os.ReadFile(released("commands.txt"))
	must(t, err)
	for line := range strings.Lines(string(list)) {
		words := strings.Fields(line)
		first := slices.IndexFunc(words, func(word string) bool { return word[0] == '-' })
		command := words[:first:first]
		help, err := exec.Command(testenv.Binary(t), append(command, "--help")...).Output()
		must(t, err)
		contains(t, string(help), strings.Join(append([]string{"Usage:\n  triagebox"}, command...), " "))
		for _, flag := range words[first:] {
			if !regexp.MustCompile(`(?m)^ +(-\w, )?` + flag + `[ ,]`).Match(help) {
				t.Errorf("%v has lost %s", command, flag)
			}
		}
	}
	for _, name := range strings.Fields(`advisory.schema.json evidence.schema.json submission.schema.json prompt.md runner.toml
		policy.toml kit.policy.toml triage.gitlab-ci.yml kit.gitlab-ci.yml claude-code.gitlab-ci.yml codex.gitlab-ci.yml`) {
		if len(templates.Must(name)) == 0 {
			t.Errorf("the template %s is empty", name)
		}
	}
}

func TestAReleasedPolicyLoads(t *testing.T) {
	t.Parallel()
	p, err := policyfile.Load(released("policy.toml"))
	must(t, err)
	if p.GitLab.URL != "https://gitlab.example.com" || p.Tracker.Project != "security/triage" || p.Inference.API != policy.Anthropic ||
		len(p.Targets) != 1 || p.Targets[0].Repository != "team/app" {
		t.Errorf("got %+v", p)
	}
}

func TestReleasedResultsVerifyAndOpen(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.run("verify", released("results"), "--key", released("dossier.pub")).expect(t, 0, "completed", "needs_review", "team/app")
	r := results{h, released("results")}
	if a := r.advisory(); a.Summary != "Posted by the released build." || len(r.audit()) != strings.Count(r.read("audit.jsonl"), "\n") {
		t.Errorf("got %+v", a)
	}
}

// releasedSite has the issues that the released build worked on, and these parts of its state_dir.
func releasedSite(t *testing.T, parts ...string) (*site, map[string]*testgitlab.Issue) {
	t.Helper()
	s, issues := newSite(t), map[string]*testgitlab.Issue{}
	for _, title := range []string{"Already triaged", "Waiting in the outbox", "Cut short"} {
		issues[title] = s.reports.Issue(title, "The handler joins the name.")
	}
	here := strings.NewReplacer("@STATE_DIR@", s.stateDir, "@GITLAB_URL@", s.gl.URL, "@CA_FILE@", s.gl.CAFile,
		"@TOKEN_FILE@", s.gl.Bot.TokenFile, "@POLICY@", s.policyPath)
	state := os.DirFS(released("state"))
	for _, part := range parts {
		must(t, fs.WalkDir(state, part, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return cmp.Or(err, os.MkdirAll(filepath.Join(s.stateDir, name), 0o755))
			}
			data, err := fs.ReadFile(state, name)
			return cmp.Or(err, os.WriteFile(filepath.Join(s.stateDir, name), []byte(here.Replace(string(data))), 0o644))
		}))
	}
	return s, issues
}

func TestAReleasedOutboxEntryIsDelivered(t *testing.T) {
	t.Parallel()
	s, issues := releasedSite(t, "outbox")
	s.issue = issues["Waiting in the outbox"]
	s.run("deliver").expect(t, 0)
	contains(t, s.notes(), "Queued by the released build.")
}

func TestAReleasedJournalIsSealedAndDelivered(t *testing.T) {
	t.Parallel()
	s, issues := releasedSite(t, "jobs", "results")
	s.issue = issues["Cut short"]
	s.run("gc").expect(t, 0, "dead_jobs=1")
	s.run("deliver").expect(t, 0)
	contains(t, s.notes(), "supervisor stopped")
	if d := s.kept()[0].dossier(); d.Report.Title != "Cut short" || d.Outcome != "failed" || len(d.Checks) < 20 {
		t.Errorf("got %+v", d)
	}
	s.kept()[0].recorded("probe", "deny", "tcp ")
}

func TestAJobRunsInAReleasedImageStore(t *testing.T) {
	t.Parallel()
	s, _ := releasedSite(t, "images")
	s.run("image", "list").expect(t, 0, "tools:1")
	s.configure(`sandbox.image = "tools:1"`)
	got := s.triage()
	got.expect(t, 0)
	contains(t, got.dossier().Image.Digest, "sha256:d785bd0a2d60")
	s.run("image", "remove", "tools:1").expect(t, 0)
}

func TestAReleasedNoteKeepsItsLedger(t *testing.T) {
	t.Parallel()
	s, issues := releasedSite(t)
	s.issue = issues["Already triaged"]
	body, err := os.ReadFile(released("note.md"))
	must(t, err)
	s.issue.AddNote(testgitlab.Note{Author: s.gl.Bot, Body: string(body), Internal: true})
	s.job(submit("Needless.")).triggeredBy(s.issue.Event("update")).run().expect(t, success, "nothing to do")
	contains(t, s.notes(), "Posted by the released build.")

	s.job(submit("Again.")).set("TRIAGE_FORCE", "true").run().expect(t, success)
	if notes := s.issue.Notes(); len(notes) != 1 {
		t.Errorf("notes: %+v", notes)
	}
	contains(t, s.notes(), "Again.", "/-/jobs/105") // the earlier verdict's job
}
