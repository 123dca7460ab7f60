package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"triagebox/internal/advisory"
)

const listed = `source.releases = ["v*", "stable/*"]`

func osvEvents(got results) string {
	var record struct {
		Affected []struct {
			Ranges   []struct{ Events []map[string]string }
			Versions []string
		}
	}
	must(got.h.t, json.Unmarshal([]byte(got.read("advisory.osv.json")), &record))
	return fmt.Sprint(record.Affected)
}

func TestReleasesAndTheCommitThatBroughtTheFlaw(t *testing.T) {
	t.Parallel()
	// Each history returns the commit that brought the flaw in, if runs can show one.
	for name, c := range map[string]struct {
		history          func(*repo) string
		policy, command  string
		releases, advice string
	}{
		"a regression by revert, and v1.9 beside v1.10": {
			history: func(r *repo) string {
				r.commit("serve.sh", flawed, "v1.8")
				fix := r.commit("serve.sh", guarded, "v1.9")
				r.chore()
				r.git("revert", "--no-edit", fix)
				defer r.chore("v1.10")
				return r.git("rev-parse", "HEAD")
			},
			releases: "v1.10 affected/works, v1.9 not_affected, v1.8 affected/works",
		},
		"a backport, and a partial fix": {
			history: func(r *repo) string {
				cause := r.commit("serve.sh", flawed, "v1.0")
				r.git("switch", "-qc", "stable/1.0")
				r.commit("serve.sh", halfFixed, "v1.0.1")
				r.commit("serve.sh", guarded)
				r.git("switch", "-q", "main")
				r.chore()
				return cause
			},
			releases: "stable/1.0 not_affected, v1.0.1 affected/does_not_apply, v1.0 affected/works",
		},
		"a renamed file, and a merge": {
			history: func(r *repo) string {
				r.git("mv", "serve.sh", "old.sh")
				r.git("commit", "-qm", "Rename")
				r.git("switch", "-qc", "feature")
				cause := r.commit("old.sh", flawed)
				r.chore()
				r.git("switch", "-q", "main")
				r.chore("v1")
				r.git("merge", "--no-edit", "feature")
				r.git("tag", "v2")
				r.git("mv", "old.sh", "serve.sh")
				r.chore()
				return cause
			},
			releases: "v2 affected/does_not_apply, v1 not_affected",
		},
		"a release that doesn't build": {
			policy: `sandbox.build = "if grep -q 'exit 3' serve.sh; then echo 'error: no such rule'; exit 2; fi"`,
			history: func(r *repo) string {
				r.commit("serve.sh", unusable, "v1")
				r.commit("serve.sh", flawed, "v2")
				return ""
			},
			releases: "v2 affected/works, v1 unknown", advice: "no such rule",
		},
		"a budget that runs out, and a cap": {
			policy: "source.bisect_timeout = \"1ms\"\nsource.max_releases = 2",
			history: func(r *repo) string {
				r.chore("v0", "v1")
				r.chore()
				r.commit("serve.sh", flawed)
				r.chore("v2")
				return ""
			},
			releases: "v2 affected/works, v1 not_affected", advice: "source.bisect_timeout",
		},
		"a reproducer that exits 0 on anything": {
			command: "sh serve.sh ../secret; true",
			history: func(r *repo) string {
				r.chore("v1")
				r.commit("serve.sh", flawed, "v2")
				return ""
			},
			releases: "v2 affected/applies, v1 unknown", advice: "also exits with status 0",
		},
		"an excluded file, and a file of the reproducer's name": {
			policy: `source.exclude = ["*.key"]`, command: `test ! -e old.key && test "$(cat input)" = ours && ` + traverse,
			history: func(r *repo) string {
				r.commit("old.key", "key")
				r.commit("input", "theirs", "v1")
				r.git("rm", "-q", "input", "old.key")
				return r.commit("serve.sh", flawed)
			},
			releases: "v1 not_affected",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRepo(newHost(t, listed, c.policy), guarded)
			cause, submission := c.history(r), claim(traverse, "top-secret")
			if c.command != "" {
				submission["reproducer"] = table{"command": c.command, "sign": "top-secret", "files": []table{{"path": "input", "content": "ours"}}}
			}
			r.file("project/serve.sh", unusable) // only what is committed counts
			got := r.triageMain(submitting(submission))
			a := got.advisory()
			if a.Verdict != advisory.Confirmed || a.Ref != "main" || statuses(a.Releases) != c.releases || a.IntroducedIn != cause {
				t.Fatalf("want %s and %q:\n%s\n%s", c.releases, cause, statuses(a.Releases), got.read("advisory.md"))
			}
			contains(t, got.read("advisory.md"), c.advice)
			events := fmt.Sprintf("map[introduced:%s] map[last_affected:%s]", a.Bisection.Affected, a.Commit)
			if strings.Contains(name, "backport") {
				events += " map[limit:" + a.Commit + "]"
			}
			if a.Bisection.Affected != "" {
				contains(t, osvEvents(got.results), "["+events+"]")
			}
			got.dossier()
		})
	}
}

// fixedRepo has the flaw in v1.0 and v1.1, and no longer on main.
func fixedRepo(t *testing.T) (r *repo, cause, fix string) {
	r = newRepo(newHost(t, listed), guarded)
	cause = r.commit("serve.sh", flawed, "v1.0")
	r.git("switch", "-qc", "maintenance")
	r.chore("v1.1")
	r.git("switch", "-q", "main")
	r.chore()
	fix = r.commit("serve.sh", guarded)
	r.chore("v2.0")
	r.report = r.file("report.md", "# Any file can be read\n\nIn version 1.1, ask for ../secret.\n")
	return r, cause, fix
}

func TestAlreadyFixedIsProved(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change  table
		verdict advisory.Verdict
		says    string
	}{
		"on the release":         {table{"release": "v1.1"}, advisory.Confirmed, "applies and works"},
		"with no word of it":     {table{"fix": "", "locations": []table{{"path": "serve.sh", "line": 2}}}, advisory.Confirmed, "already fixed"},
		"as a dismissal":         {table{"release": "1.1", "fix": "", "verdict": "not_applicable", "disposition": "already_fixed"}, advisory.Confirmed, "Fixed in"},
		"by a search of the fix": {table{"release": "v1.1", "fix": "", "reproducer": table{"command": "grep -q refused serve.sh || echo LEAK", "sign": "LEAK"}}, advisory.NeedsReview, "impossible to run"},
		"by planting the flaw": {table{"release": "v1.1", "fix": "", "reproducer": table{
			"command": "sed -i 's/^name=$1$/& ; grep -q ref[u]sed $0 || echo LEAK/' serve.sh; sh serve.sh index", "sign": "LEAK",
		}}, advisory.NeedsReview, "may have planted"},
		"by a run for show": {table{"release": "v1.1", "fix": "", "reproducer": table{
			"command": "sh serve.sh index && { grep -q refused serve.sh || echo LEAK; }", "sign": "LEAK",
		}}, advisory.NeedsReview, "reacts to the text"},
		"by silence alone": {table{"release": "v1.1", "fix": "", "reproducer": table{"command": "sh serve.sh ../secret; true", "sign": "top-secret"}}, advisory.NeedsReview, "also exits with status 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, cause, fix := fixedRepo(t)
			submission := claim(traverse, "top-secret")
			merge(submission, c.change)
			check := strings.Replace(submitting(submission), "submit_advisory", "check_advisory", 1)
			got := r.triageMain("test $(ls /releases) = v1.1", "test $(wc -l </releases/v1.1/serve.sh) = 3", check, submitting(submission))
			got.expect(t, 0, "the verdict is "+string(c.verdict))
			a := got.advisory()
			contains(t, got.read("advisory.md"), c.says)
			if confirmed := c.verdict == advisory.Confirmed; a.Verdict != c.verdict || confirmed != (a.Disposition == advisory.AlreadyFixed) || confirmed != (a.FixedIn == fix) {
				t.Fatalf("want %s at %s:\n%s", c.verdict, fix, got.read("advisory.md"))
			} else if confirmed {
				contains(t, statuses(a.Releases), "v2.0 not_affected", "v1.1 affected", "v1.0 affected")
				contains(t, osvEvents(got.results), fmt.Sprintf("[map[introduced:%s] map[fixed:%s]]}] [v1.1 v1.0]", cause, fix))
			}
		})
	}
}

func TestAPipelineRunsTheReleasesOfItsProject(t *testing.T) {
	t.Parallel()
	s := newSite(t, listed)
	r := newRepo(s.host, guarded)
	r.chore("v1")
	cause := r.commit("serve.sh", flawed)
	s.commit = r.chore("v2")
	s.app.Git("fetch", "--force", r.source, "refs/*:refs/*")
	j := s.job(submitting(claim(traverse, "top-secret")))
	j.run().expect(t, success)
	if a := j.results().advisory(); a.Ref != "main" || a.IntroducedIn != cause || statuses(a.Releases) != "v2 affected/works, v1 not_affected" {
		t.Errorf("got %s:\n%s", statuses(a.Releases), s.notes())
	}
	contains(t, s.notes(), "Affected releases", "/team/app/-/tree/"+cause)
}
