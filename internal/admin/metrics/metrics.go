// Package metrics sums up a host's job records and its outbox in Prometheus's text format. It keeps no
// state of its own.
package metrics

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"triagebox/internal/admin/deliver"
	"triagebox/internal/dossier"
	"triagebox/internal/durable"
	"triagebox/internal/host/job"
	"triagebox/internal/host/outbox"
	"triagebox/internal/policy"
	"triagebox/internal/version"
)

// families lists every metric, less its prefix, in the order of the file.
func families() []struct{ name, kind, help string } {
	return []struct{ name, kind, help string }{
		{"build_info", "gauge", "The installed version."},
		{"jobs_total", "counter", "Jobs that ended."},
		{"job_seconds_total", "counter", "How long those jobs took."},
		{"last_job_timestamp_seconds", "gauge", "When the last such job ended."},
		{"verdicts_total", "counter", "Advisories, by verdict."},
		{"model_requests_total", "counter", "Requests sent to the model."},
		{"model_tokens_total", "counter", "Tokens that those requests used."},
		{"model_cost_total", "counter", "What they cost, at the policy's prices."},
		{"jobs_running", "gauge", "Jobs that hold a place. A dead one counts until gc removes it."},
		{"jobs_limit", "gauge", "The policy's max_jobs."},
		{"outbox_entries", "gauge", "Results that the tracker doesn't have yet."},
	}
}

// record is what counts of a line in jobs.log.
type record struct {
	Time                             time.Time
	Kind, Outcome, Verdict, Currency string
	Requests, Tokens, Seconds, Cost  float64
}

// samples holds each family's values by their labels.
type samples map[string]map[string]float64

// Text reads the host's state, and changes nothing.
func Text(p *policy.Policy) (string, error) {
	s := samples{}
	for _, f := range families() {
		s[f.name] = map[string]float64{}
	}
	// An alert on a rise would miss a series that starts at 1.
	for _, outcome := range []string{dossier.OutcomeCompleted, dossier.OutcomeFailed, dossier.OutcomeQuarantined, dossier.OutcomeCancelled} {
		for _, kind := range []string{dossier.KindTriage, dossier.KindDrill} {
			s["jobs_total"][record{Kind: kind, Outcome: outcome}.labels()] = 0
		}
	}
	// Counters leave the rotated file out. They then restart from zero, the only fall that Prometheus reads rightly.
	log := filepath.Join(p.StateDir, job.SummaryFile)
	if err := cmp.Or(each(log+".1", s.date), each(log, s.count)); err != nil {
		return "", fmt.Errorf("can't read the job records: %w; use sudo", err)
	}
	waiting, err := deliver.List(outbox.Open(p))
	if err != nil {
		return "", err
	}
	running, err := os.ReadDir(filepath.Join(p.StateDir, "jobs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("can't count the running jobs: %w; use sudo", err)
	}
	s["build_info"][label("version", version.String())] = 1
	s["jobs_running"][""], s["jobs_limit"][""], s["outbox_entries"][""] = float64(len(running)), float64(p.MaxJobs), float64(len(waiting))
	return s.String(), nil
}

// WriteFile replaces the file at once, and lets an exporter of any user read it.
func WriteFile(name, text string) error {
	if err := durable.WriteFile(name, []byte(text), func(f *os.File) error { return f.Chmod(0o644) }); err != nil {
		return fmt.Errorf("can't write the metrics to %s: %w; name a file in a directory that exists", name, err)
	}
	return nil
}

// each skips a line that a crash or a full disk tore.
func each(name string, take func(record)) error {
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range strings.Lines(string(data)) {
		if r := (record{}); json.Unmarshal([]byte(line), &r) == nil && r.Outcome != "" {
			take(r)
		}
	}
	return err
}

func (s samples) date(r record) {
	last := s["last_job_timestamp_seconds"]
	last[r.labels()] = max(last[r.labels()], float64(r.Time.Unix()))
}

func (s samples) count(r record) {
	s.date(r)
	s["jobs_total"][r.labels()]++
	s["job_seconds_total"][r.labels()] += r.Seconds
	if r.Kind == dossier.KindDrill { // its model is a stub
		return
	}
	s["model_requests_total"][""] += r.Requests
	s["model_tokens_total"][""] += r.Tokens
	if r.Verdict != "" {
		s["verdicts_total"][label("verdict", r.Verdict)]++
	}
	if r.Cost > 0 {
		s["model_cost_total"][label("currency", r.Currency)] += r.Cost
	}
}

func (r record) labels() string { return label("kind", r.Kind) + "," + label("outcome", r.Outcome) }

func label(name, value string) string {
	return name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
}

func (s samples) String() string {
	var out strings.Builder
	for _, f := range families() {
		fmt.Fprintf(&out, "# HELP triagebox_%s %s\n# TYPE triagebox_%[1]s %[3]s\n", f.name, f.help, f.kind)
		for _, labels := range slices.Sorted(maps.Keys(s[f.name])) {
			series := strings.TrimSuffix(f.name+"{"+labels+"}", "{}")
			fmt.Fprintf(&out, "triagebox_%s %s\n", series, strconv.FormatFloat(s[f.name][labels], 'f', -1, 64))
		}
	}
	return out.String()
}
