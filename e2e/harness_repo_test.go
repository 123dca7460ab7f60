package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"triagebox/internal/advisory"
)

// The versions of serve.sh in a history. Each of the partial ones refuses a different input.
const (
	guarded   = "#!/bin/sh\nname=$1\ncase $name in *..*) echo refused; exit 0;; esac\ncat \"pages/$name\"\n"
	halfFixed = "#!/bin/sh\nname=$1\ncase $name in /*) echo refused; exit 0;; esac\ncat \"pages/$name\"\n"
	unusable  = "#!/bin/sh\nexit 3\n"
	// traverse fails unless a harmless page is served first.
	traverse = `s=serve.sh; [ -f $s ] || s=old.sh; sh $s index | grep -q welcome && sh $s ../secret`
)

// repo is a git repository that is the host's source.
type repo struct {
	*host
	count int
	// date is that of the next commit or tag.
	date string
}

func newRepo(h *host, first string) *repo {
	h.useFlawedProject()
	r := &repo{host: h, date: "2020-01-01T00:00:00Z"}
	r.git("init", "-q", "-b", "main")
	r.commit("serve.sh", first)
	return r
}

func (r *repo) git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-C", r.source, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_COMMITTER_DATE=" + r.date}
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %q: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit writes one file, and gives the commit any tags.
func (r *repo) commit(name, content string, tags ...string) string {
	r.t.Helper()
	r.file(filepath.Join("project", name), content)
	r.git("add", "-A")
	r.git("commit", "-q", "--allow-empty", "-m", "Change "+name)
	for _, tag := range tags {
		r.git("tag", "-a", "-m", tag, tag)
	}
	return r.git("rev-parse", "HEAD")
}

// chore adds a commit that has nothing to do with the flaw.
func (r *repo) chore(tags ...string) string {
	r.count++
	return r.commit(fmt.Sprint("notes/", r.count), "note\n", tags...)
}

// triageMain triages the branch main with a script, and expects that to succeed.
func (r *repo) triageMain(lines ...string) local {
	r.t.Helper()
	out := results{r.host, r.t.TempDir()}
	got := local{r.run("triage", "--report", r.report, "--source", r.source, "--ref", "main", "--out", out.dir, "--", "sh", "-ec", strings.Join(lines, "\n")), out}
	got.expect(r.t, 0)
	return got
}

// statuses writes a table of releases as one line.
func statuses(releases []advisory.Release) string {
	var rows []string
	for _, r := range releases {
		rows = append(rows, strings.TrimSuffix(fmt.Sprintf("%s %s/%s", r.Ref, r.Status, r.Fix), "/"))
	}
	return strings.Join(rows, ", ")
}
