package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"triagebox/internal/audit"
	"triagebox/internal/host/joblog"
	"triagebox/internal/host/spend"
	"triagebox/internal/policy"
	"triagebox/internal/text"
	"triagebox/internal/wire"
	"triagebox/internal/worker/workermsg"
)

const (
	// maxKept bounds the records held in memory for the checks and the advisory. The file has them all.
	maxKept = 2000
	// maxShown bounds the refusals in the job log.
	maxShown = 50
	// maxLines bounds the worker's other lines there.
	maxLines = 2000
)

// The records among a job's results.
const (
	AuditFile      = "audit.jsonl"
	TranscriptFile = "transcript.jsonl"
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
	lines      int
	refused    int64
	account    spend.Account
	charging   atomic.Bool // set once the model is a real one
}

func newRecorder(dir string, account spend.Account, log *joblog.Log, abort func(error)) (*recorder, error) {
	r := &recorder{log: log, abort: abort, origin: audit.Probe, room: 64 * policy.MiB, account: account}
	if p := account.Policy; p.Inference != nil {
		r.room += 2 * p.Inference.ByteBudget
	}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		r.auditFile, err = os.Create(filepath.Join(dir, AuditFile))
	}
	if err == nil {
		r.transcript, err = os.Create(filepath.Join(dir, TranscriptFile))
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

func (r *recorder) cost() *audit.Cost {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.account.Cost()
}

// notice takes a message of the worker's that needs no answer.
func (r *recorder) notice(kind wire.Kind, payload []byte) error {
	switch kind {
	case workermsg.KindRecord:
		var record audit.Record
		if err := json.Unmarshal(payload, &record); err != nil {
			return err
		}
		return r.fromWorker(record)
	case workermsg.KindTranscript:
		return r.transcribe(payload)
	case workermsg.KindLog:
		if r.lines++; r.lines <= maxLines {
			r.log.Printf("%s", text.Line(string(payload), 1000))
		}
		return nil
	}
	return fmt.Errorf("the worker sent a message of unknown kind %d", kind)
}

func (r *recorder) fromWorker(record audit.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	record.Origin = r.origin
	record, err := r.audit.Write(record)
	if err == nil && record.Usage != nil && r.charging.Load() {
		err = r.account.Charge(record.Model, *record.Usage)
	}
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
	if err := r.write(audit.Record{Origin: audit.Host, Boundary: boundary, Decision: decision, Target: target, Reason: reason}); err != nil {
		r.abort(err)
	}
}

func (r *recorder) write(record audit.Record) error {
	_, err := r.audit.Write(record)
	return err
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

// dropTornLine cuts off the part of a line that a full disk or a crash left, so that only whole records are signed.
func dropTornLine(name string) error {
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	for block := make([]byte, 4096); size > 0 && err == nil; {
		block = block[:min(size, int64(len(block)))]
		size -= int64(len(block))
		_, err = f.ReadAt(block, size)
		if i := bytes.LastIndexByte(block, '\n'); i >= 0 {
			size += int64(i) + 1
			break
		}
	}
	if err != nil {
		return err
	}
	return f.Truncate(size)
}
