package job

import (
	"os"
	"path/filepath"

	"github.com/sirupsen/logrus"

	"triagebox/internal/dossier"
	"triagebox/internal/durable"
	"triagebox/internal/flock"
)

// SummaryFile holds one JSON record per job, for the host's log collector.
const SummaryFile = "jobs.log"

// logSummary ignores errors: the dossier is the record that counts, and it is already sealed.
func logSummary(d Dir, p dossier.Predicate) {
	f, err := os.OpenFile(filepath.Join(d.stateDir(), SummaryFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer flock.Release(f)
	if flock.Lock(f, flock.Exclusive) == nil {
		_ = dropTornLine(f.Name()) // or it would spoil this record too
	}
	log := &logrus.Logger{Out: f, Formatter: &logrus.JSONFormatter{}, Level: logrus.InfoLevel}
	entry := log.WithFields(logrus.Fields{
		"version": 1, "job": p.Job, "kind": p.Kind, "outcome": p.Outcome, "reason": p.Reason,
		"report": p.Report.ID, "commit": p.Source.Commit, "verdict": p.Verdict, "runtime": p.Runtime,
		"requests": p.Usage.Requests, "tokens": p.Usage.Tokens.Total(),
		"model": p.Model, "input_tokens": p.Usage.Tokens.Input, "output_tokens": p.Usage.Tokens.Output,
		"cache_read_tokens": p.Usage.Tokens.CacheRead, "cache_write_tokens": p.Usage.Tokens.CacheWrite,
		"title": p.Report.Title, "severity": p.Severity, "seconds": p.Ended.Sub(p.Started).Seconds(), "results": d.Results(),
	})
	if p.Cost != nil {
		entry = entry.WithFields(logrus.Fields{"cost": p.Cost.Amount, "currency": p.Cost.Currency})
	}
	if p.Pipeline != nil {
		entry = entry.WithFields(logrus.Fields{"project": p.Pipeline.Project, "url": p.Pipeline.URL})
	}
	level := logrus.WarnLevel
	if p.Outcome == dossier.OutcomeCompleted {
		level = logrus.InfoLevel
	}
	entry.Log(level, "job ended")
	_ = durable.Sync(d.stateDir(), SummaryFile, ".")
}
