package executor

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gitlab.com/gitlab-org/gitlab-runner/executors/custom/api"

	"triagebox/e2e/testgitlab"
	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/host/job"
	"triagebox/internal/policy"
)

func TestAHungUploadEndsWithTheJobsTimeout(t *testing.T) {
	t.Setenv(api.JobResponseFileVariable, filepath.Join(t.TempDir(), "job.json"))
	gl := testgitlab.New(t)
	gl.Hold(http.MethodPost, "/artifacts")
	p := &policy.Policy{}
	p.GitLab.URL, p.GitLab.CAFile = gl.URL, gl.CAFile
	j, dir := Job{began: time.Now()}, job.NewDir(t.TempDir())
	j.r.Runner.Timeout = 1
	if err := os.MkdirAll(dir.Results(), 0o700); err != nil {
		t.Fatal(err)
	}
	sent, err := j.Upload(t.Context(), p, dir, true, io.Discard)
	if sent || err == nil || !strings.Contains(err.Error(), "the job hit its time limit") || !strings.Contains(err.Error(), "keeps the results in") {
		t.Errorf("got %t, %v", sent, err)
	}
}
