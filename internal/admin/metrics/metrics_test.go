package metrics

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/internal/testenv"
)

func TestCountersComeFromTheRecordsSinceTheRotation(t *testing.T) {
	p := testenv.Policy(t, "max_jobs = 3")
	log := filepath.Join(p.StateDir, "jobs.log")
	err := errors.Join(os.MkdirAll(filepath.Join(p.StateDir, "jobs", "a"), 0o700),
		os.WriteFile(log+".1", []byte(`{"time":"2026-01-01T00:00:00Z","kind":"drill","outcome":"completed"}`), 0o600),
		os.WriteFile(log, []byte(`{"kind":"triage","outcome":"completed","verdict":"likely","requests":2,"tokens":3000000,"seconds":1.5}
{"kind":"triage","outc
null
{"kind":"drill","outcome":"failed","verdict":"likely","requests":9}
{"kind":"triage","outcome":"completed","verdict":"a\"\n","requests":1,"seconds":1,"cost":0.25,"currency":"EUR"}
`), 0o600))
	got, textErr := Text(p)
	if err := errors.Join(err, textErr); err != nil {
		t.Fatal(err)
	}
	for want := range strings.Lines(`jobs_total{kind="triage",outcome="completed"} 2
jobs_total{kind="triage",outcome="quarantined"} 0
jobs_total{kind="drill",outcome="completed"} 0
last_job_timestamp_seconds{kind="drill",outcome="completed"} 1767225600
job_seconds_total{kind="triage",outcome="completed"} 2.5
verdicts_total{verdict="likely"} 1
verdicts_total{verdict="a\"\n"} 1
model_requests_total 3
model_tokens_total 3000000
model_cost_total{currency="EUR"} 0.25
jobs_running 1
jobs_limit 3
outbox_entries 0
`) {
		if !strings.Contains(got, "\ntriagebox_"+want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestTheManualListsEveryMetric(t *testing.T) {
	manual, _ := os.ReadFile(filepath.Join(testenv.Dir(), "docs/operations.md"))
	for _, f := range families() {
		if !strings.Contains(string(manual), "`"+f.name+"`") {
			t.Errorf("docs/operations.md lacks %s", f.name)
		}
	}
}
