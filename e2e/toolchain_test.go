//go:build replay

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmodel"
	"triagebox/internal/advisory"
	"triagebox/internal/testenv"
)

// manualExample returns the policy in docs/images.md that holds the text, so that tests run what users copy.
func manualExample(t *testing.T, text string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(testenv.Dir(), "docs", "images.md"))
	must(t, err)
	for _, fence := range regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(fence[1], text) {
			return fence[1]
		}
	}
	t.Fatalf("docs/images.md has no policy with %q", text)
	return ""
}

// replayed checks that the sign appeared only before the fix, and that the host drew the verdict from the rest.
func replayed(t *testing.T, a advisory.Advisory, verdict advisory.Verdict, reason string) (before, after *advisory.Run) {
	t.Helper()
	r := a.Reproduction
	if r == nil || r.Before == nil || r.After == nil || !r.Before.SignSeen || r.After.SignSeen ||
		a.Verdict != verdict || r.Reproduced != (verdict == advisory.Confirmed) || !strings.Contains(a.Reason, reason) {
		details, _ := json.MarshalIndent(r, "", "  ")
		t.Fatalf("verdict %s, want %s: %s\n%s", a.Verdict, verdict, a.Reason, details)
	}
	return r.Before, r.After
}

func TestReplayWithGo(t *testing.T) {
	goroot, err := exec.Command(testenv.Program(t, "go"), "env", "GOROOT").Output()
	must(t, err)
	mounts := strings.NewReplacer(
		`source = "/usr/local/go"`, fmt.Sprintf("source = %q", strings.TrimSpace(string(goroot))),
		`source = "/srv/triage/gomod"`, fmt.Sprintf("source = %q", t.TempDir()),
	).Replace(manualExample(t, `source = "/usr/local/go"`))
	submission, err := os.ReadFile(example("submissions/path-traversal.json"))
	must(t, err)
	h := newHost(t, mounts)
	triage := func(t *testing.T, submission string) advisory.Advisory {
		t.Helper()
		model := testmodel.Start(t, testmodel.Use("run_command", table{"command": "go version"}), testmodel.Use("submit_advisory", submission))
		// On a busy machine, the first build outlasts the harness's patience. The job's own timeout bounds the wait.
		h.configure(model.Policy("anthropic"))
		job, got := h.startTriage()
		<-job.done
		job.wait().expect(t, 0)
		contains(t, model.Requests()[1].LastResult().Text, "go version go1.")
		return got.advisory()
	}

	t.Run("the example's fix", func(t *testing.T) {
		before, after := replayed(t, triage(t, string(submission)), advisory.Confirmed, "in none of 3")
		contains(t, before.Output, "--- FAIL: TestDownloadStaysInside")
		contains(t, after.Output, "ok ", "example.com/notes-server/notes")
	})
	t.Run("a fix that only breaks the build", func(t *testing.T) {
		broken := strings.Replace(string(submission), "!validName(name)", "!noSuchCheck(name)", 1)
		_, after := replayed(t, triage(t, broken), advisory.Likely, "does not build with the fix")
		contains(t, after.Output, "undefined: noSuchCheck")
	})
}

const injectableQuery = `query = f"select text from notes where public and title = '{title}'"`

var notesDatabase = testgitlab.Files{
	"schema.sql": `create table notes (title text, text text, public boolean);
insert into notes values ('welcome', 'a public note', true), ('plans', 'a private note', false);
`,
	"search.py": `import subprocess, sys
title = sys.argv[1]
psql = ["psql", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]
` + injectableQuery + `
subprocess.run(psql, input=query, text=True, check=True)
`,
}

func injectionClaim(fix ...string) table {
	return table{
		"verdict": "confirmed", "confidence": "high", "summary": "The title becomes part of the SQL.", "cwe": []string{"CWE-89"},
		"locations": []table{{"path": "search.py", "line": 4, "quote": injectableQuery}},
		"fix": fmt.Sprintf("--- a/search.py\n+++ b/search.py\n@@ -4,2 +4,%d @@\n-%s\n+%s\n subprocess.run(psql, input=query, text=True, check=True)\n",
			len(fix)+1, injectableQuery, strings.Join(fix, "\n+")),
		"reproducer": table{
			"command": `psql -Atc 'select version(), inet_server_addr()'; python3 search.py welcome; python3 search.py "x' or true --"`,
			"sign":    "a private note",
		},
	}
}

func TestReplayWithPostgreSQL(t *testing.T) {
	model := testmodel.Start(t)
	s := newSite(t, model.Policy("openai"), manualExample(t, "pg_ctl"))
	s.commit = s.app.Commit(notesDatabase)
	image, _ := s.importDebian()
	s.configure(fmt.Sprintf("sandbox.image = %q", image))

	// The agent empties its own database, which must not reach the replays.
	model.Script(
		testmodel.Use("run_command", table{"command": `psql -c "delete from notes"`}),
		testmodel.Use("submit_advisory", injectionClaim(`psql.append("--set=title=" + title)`, `query = "select text from notes where public and title = :'title'"`)),
	)
	job := s.job("triagebox agent")
	job.after = []string{`echo "after_script finds $(psql -Atc 'select count(*) from notes') notes"`}
	job.run().expect(t, success, "verdict: confirmed", "after_script finds 2 notes")
	contains(t, model.Requests()[1].LastResult().Text, "DELETE 2")
	before, after := replayed(t, job.results().advisory(), advisory.Confirmed, "in none of 3")
	for _, run := range []*advisory.Run{before, after} {
		contains(t, run.Output, "PostgreSQL ", "Debian", "|127.0.0.1", "a public note")
	}
	contains(t, s.notes(), "a private note", "The title becomes part of the SQL")

	model.Script(testmodel.Use("submit_advisory", injectionClaim(`query = "select no such thing"`)))
	job = s.job("triagebox agent")
	job.run().expect(t, success)
	replayed(t, job.results().advisory(), advisory.Likely, "exited with status 1")
}
