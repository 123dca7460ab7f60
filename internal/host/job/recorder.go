package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"triagebox/internal/audit"
	"triagebox/internal/host/joblog"
	"triagebox/internal/policy"
)

const (
	// maxKept bounds the records held in memory for the checks and the advisory. The file has them all.
	maxKept = 2000
	// maxShown bounds the refusals in the job log.
	maxShown = 50
)

// recorder alone writes the audit log and the transcript. A write that fails aborts the job.
type recorder struct {
	log   *joblog.Log
	abort func(error)

	mu         sync.Mutex
	auditFile  *os.File
	audit      *audit.Log
	transcript *os.File
	room       policy.Size
	origin     audit.Origin
	kept       []audit.Record
	shown      int
	refused    int64
}

func newRecorder(dir string, p *policy.Policy, log *joblog.Log, abort func(error)) (*recorder, error) {
	r := &recorder{log: log, abort: abort, origin: audit.Probe, room: 64 * policy.MiB}
	if p.Inference != nil {
		r.room += 2 * p.Inference.ByteBudget
	}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		r.auditFile, err = os.Create(filepath.Join(dir, "audit.jsonl"))
	}
	if err == nil {
		r.transcript, err = os.Create(filepath.Join(dir, "transcript.jsonl"))
	}
	if err != nil {
		return nil, fmt.Errorf("can't start the audit log: %w; free some space under state_dir", err)
	}
	r.audit = audit.NewLog(r.auditFile)
	return r, nil
}

// begin says whose attempts the worker's records are about from now on. Drain the worker first.
func (r *recorder) begin(origin audit.Origin) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.origin, r.kept = origin, nil
}

// fromWorker is the worker's sink.
func (r *recorder) fromWorker(record audit.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	record.Origin = r.origin
	record, err := r.audit.Write(record)
	if err != nil {
		return err
	}
	denied := record.Decision == audit.Deny
	if len(r.kept) < maxKept/2 || denied && len(r.kept) < maxKept {
		r.kept = append(r.kept, record)
	}
	if denied && r.origin == audit.Agent {
		r.show(record)
	}
	return nil
}

func (r *recorder) show(record audit.Record) {
	r.refused += record.Attempts()
	r.shown++
	switch {
	case r.shown > maxShown+1:
	case r.shown > maxShown:
		r.log.Printf("further refusals are only in audit.jsonl")
	case record.Attempts() > 1:
		r.log.Printf("refused %q, %d times: %q", record.Target, record.Attempts(), record.Reason)
	default:
		r.log.Printf("refused %q: %q", record.Target, record.Reason)
	}
}

// host records a decision of the supervisor's own.
func (r *recorder) host(boundary audit.Boundary, decision audit.Decision, target, reason string) {
	_, err := r.audit.Write(audit.Record{Origin: audit.Host, Boundary: boundary, Decision: decision, Target: target, Reason: reason})
	if err != nil {
		r.abort(err)
	}
}

// since returns the records since begin, and the number of the agent's refused attempts.
func (r *recorder) since() ([]audit.Record, int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.kept), r.refused
}

// refusals returns the agent's refusals that are kept, and counts the attempts in those that are not.
func (r *recorder) refusals() (kept []audit.Record, unlisted int64) {
	records, unlisted := r.since()
	for _, record := range records {
		if record.Decision == audit.Deny && record.Origin == audit.Agent {
			kept, unlisted = append(kept, record), unlisted-record.Attempts()
		}
	}
	return kept, unlisted
}

func (r *recorder) transcribe(line []byte) error {
	line = bytes.TrimSuffix(line, []byte("\n"))
	if bytes.IndexByte(line, '\n') >= 0 || !json.Valid(line) {
		return errors.New("the worker sent a transcript line that is not one JSON value")
	}
	if r.room -= policy.Size(len(line)); r.room < 0 {
		return errors.New("the transcript is full: raise inference.byte_budget in the policy")
	}
	if _, err := r.transcript.Write(append(line, '\n')); err != nil {
		return fmt.Errorf("can't write the transcript: %w", err)
	}
	return nil
}

func (r *recorder) close() error { return errors.Join(r.auditFile.Close(), r.transcript.Close()) }
