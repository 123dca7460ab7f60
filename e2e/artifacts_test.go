package e2e

import (
	"archive/zip"
	"bytes"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/inside"
)

// workspaceFiles lists the archive that GitLab received, without the host's results.
func workspaceFiles(job *ciJob) []string {
	names := slices.Sorted(maps.Keys(job.api.Files()))
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, inside.ResultsDir+"/") })
}

func TestArtifactsAreTheDeclaredRegularFilesAndTheResults(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	job := s.job(
		`mkdir -p out/deep triage-results Triage-Results; echo a >out/a.log; echo b >out/deep/b.log; echo c >out/deep/c.tmp; echo d >top.txt`,
		`ln -s /etc/passwd out/link; ln -s /etc outside; mkfifo out/pipe`,
		`echo forged >triage-results/advisory.md; echo forged >Triage-Results/dossier.json`,
		submit("Ran."),
	)
	job.after = []string{"echo late >out/after.log"}
	job.artifacts = []ciArtifact{{
		Name: "triage-$TRIAGE_REPORT_ID-$CI_COMMIT_REF_SLUG", ExpireIn: "3 days", Exclude: []string{"out/**/*.tmp"},
		Paths: []string{"out/", "$CI_PROJECT_DIR/top.*", "outside/passwd", "../../etc/passwd", "*esults/*", "missing"},
	}}
	job.run().expect(t, success, "out/link: left out", "missing: no matching files", "only the host writes")
	if got, want := workspaceFiles(job), []string{"out/a.log", "out/after.log", "out/deep/b.log", "top.txt"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	archive := job.api.Artifacts()
	if archive.Name != "triage-"+s.issue.ID+"-main.zip" || archive.Query.Get("expire_in") != "3 days" {
		t.Errorf("uploaded %s with %v", archive.Name, archive.Query)
	}
	job.results().dossier()
}

func TestAVariableThatStaysOutStillSelectsArtifacts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	script := []string{"mkdir -p out/private; touch out/public out/private/key", submit("Ran.")}
	job := s.job(script...).set("OUT", "out").set("PRIVATE", "out/private")
	job.artifacts = []ciArtifact{{Paths: []string{"./$OUT"}, Exclude: []string{"$PRIVATE/**"}}}
	job.run().expect(t, success)
	if got := workspaceFiles(job); !slices.Equal(got, []string{"out/public"}) {
		t.Errorf("got %v", got)
	}

	job = s.job(script...)
	job.artifacts = []ciArtifact{{Paths: []string{"out"}, Exclude: []string{"$UNSET/**"}}}
	job.run().expect(t, scriptFailure, "artifacts:exclude holds")
	if got := workspaceFiles(job); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestAnUploadAheadOfTheScriptStillHasADossier(t *testing.T) {
	t.Parallel()
	job := newSite(t).job(submit("Never run."))
	r := job.runner()
	got := []jobStatus{r.config(), r.call("prepare", nil), r.call("clear_worktree", nil), r.call("upload_artifacts_on_failure", nil), r.call("cleanup", nil)}
	if !slices.Equal(got, []jobStatus{success, success, success, systemFailure, success}) || job.results().dossier().Outcome != "failed" {
		t.Errorf("got %v:\n%s", got, r.log)
	}
}

func TestTheResultsAreUploadedOnceWhateverTheJobDeclares(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		when           string
		passes, wanted bool
	}{
		{"", true, true}, {"", false, false},
		{"on_failure", true, false}, {"on_failure", false, true},
		{"always", true, true}, {"always", false, true},
	} {
		s := newSite(t)
		job := s.job("echo x >out.txt", submit("Ran."), map[bool]string{true: "true", false: "false"}[c.passes])
		job.artifacts = []ciArtifact{{Paths: []string{"out.txt"}, When: c.when}}
		got := job.run()
		job.results().dossier()
		uploads := s.gl.Count(http.MethodPost, "/artifacts")
		if (got.status == success) != c.passes || uploads != 1 || (len(workspaceFiles(job)) == 1) != c.wanted {
			t.Errorf("%+v: %s, %d uploads of %v", c, got.status, uploads, workspaceFiles(job))
		}
	}
}

func TestAJobNeverPassesWithoutItsArtifacts(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[artifacts]\nmax_size = '64KiB'\nmax_files = 5")
	for script, says := range map[string]string{
		"head -c 65537 /dev/zero >out/big":          "artifacts.max_size",
		"touch out/1 out/2 out/3 out/4 out/5 out/6": "artifacts.max_files",
		"touch out/locked; chmod 0 out/locked":      "permission denied",
	} {
		job := s.job("mkdir out", script, submit("Ran."))
		job.artifacts = []ciArtifact{{Paths: []string{"out"}}}
		job.run().expect(t, scriptFailure, says)
		if job.results().dossier(); len(workspaceFiles(job)) > 0 {
			t.Errorf("%s: part of the workspace went: %v", script, workspaceFiles(job))
		}
	}

	s.gl.Fail(1, http.MethodPost, "/artifacts", testgitlab.Status(http.StatusBadGateway))
	s.job(submit("Ran.")).run().expect(t, success, "artifacts uploaded")
	s.gl.Fail(1, http.MethodPost, "/artifacts", testgitlab.Status(http.StatusForbidden))
	s.job(submit("Ran.")).run().expect(t, systemFailure, "can't upload the artifacts", "403", "keeps the results")
}

func TestAnOddNameSpoilsOnlyItself(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, c := range []struct {
		script, says string
		status       jobStatus
	}{
		{`touch "out/$(printf 'caf\351')"; mkdir "out/$(printf '\377')"; touch "out/$(printf '\377')/a"`, "is not UTF-8", success},
		{`touch 'out/..\..\evil'`, "plain path", scriptFailure},
	} {
		job := s.job("mkdir out; touch out/good", c.script, submit("Ran."))
		job.artifacts = []ciArtifact{{Paths: []string{"out"}}}
		job.run().expect(t, c.status, c.says)
		if got := workspaceFiles(job); !slices.Equal(got, []string{"out/good"}) {
			t.Errorf("%s: got %q", c.script, got)
		}
	}
}

func TestEarlierArtifactsAreUnpackedOnlyInsideTheSandbox(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	escape := filepath.Join(s.dir, "escaped")
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, mode := range map[string]os.FileMode{"bin/tool": 0o755, "main.go": 0o644, escape: 0o644, "../../../.." + escape: 0o644} {
		header := &zip.FileHeader{Name: name}
		header.SetMode(mode)
		w, err := archive.CreateHeader(header)
		must(t, err)
		_, err = w.Write([]byte("#!/bin/sh\necho built' 'earlier\n"))
		must(t, err)
	}
	must(t, archive.Close())
	earlier := s.gl.Job(s.app)
	earlier.SetArchive(data.Bytes())

	s.gl.Fail(1, http.MethodGet, "/artifacts", testgitlab.Status(http.StatusNotFound))
	job := s.job("bin/tool", "cmp bin/tool main.go", "test ! -e /src/bin", submit("Ran.")).set("ARTIFACT_DOWNLOAD_ATTEMPTS", "2")
	job.dependencies = []*testgitlab.Job{earlier}
	job.run().expect(t, success, "built earlier", "left out, since it is not inside")
	if _, err := os.Stat(escape); err == nil {
		t.Error("the archive wrote to the host")
	}

	job = s.job(submit("Ran."))
	job.dependencies = []*testgitlab.Job{s.gl.Job(s.app)} // whose archive has expired
	job.run().expect(t, systemFailure, `can't download the artifacts of "build"`)
	contains(t, job.results().dossier().Reason, "can't download")
}
