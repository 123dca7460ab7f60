package tools

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/text"
	"triagebox/internal/worker/flood"
)

// Limits of one grant.
const (
	maxCalls = 1000
	// spareSubmissions lets an agent that ran out of calls still hand in what it has.
	spareSubmissions = 20
)

// records counts a grant's calls and writes their records. Once a record is lost, it stays broken.
type records struct {
	sink     audit.Sink
	refusals flood.Counter
	failed   atomic.Bool

	mu    sync.Mutex
	calls int
}

func newRecords(sink audit.Sink) *records {
	r := &records{sink: sink}
	r.refusals = flood.Counter{Sink: r.write, Repeats: 20, Group: func(audit.Record) string { return "mcp requests" }}
	return r
}

// spend counts one call of a listed tool.
func (r *records) spend(submission bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls >= maxCalls && (!submission || r.calls >= maxCalls+spareSubmissions) {
		return fmt.Errorf("the job has made its %d tool calls: submit what you have", maxCalls)
	}
	r.calls++
	return nil
}

// allow reports whether the record was written. sent is what goes, or will go, upstream.
func (r *records) allow(boundary audit.Boundary, target, reason string, sent []byte) bool {
	record := newRecord(boundary, audit.Allow, target, reason)
	if sent != nil {
		record.Digest, record.Size = digest(sent), int64(len(sent))
	}
	return !r.broken() && r.write(record) == nil
}

func (r *records) deny(boundary audit.Boundary, target, reason string) {
	_ = r.refusals.Add(newRecord(boundary, audit.Deny, target, reason)) // write has noted any failure
}

// flush records the refusals that were only counted, and reports whether the log is whole.
func (r *records) flush() bool { return r.refusals.Flush() == nil && !r.broken() }

func (r *records) broken() bool { return r.failed.Load() }

func (r *records) write(record audit.Record) error {
	err := r.sink(record)
	if err != nil {
		r.failed.Store(true)
	}
	return err
}

func newRecord(boundary audit.Boundary, decision audit.Decision, target, reason string) audit.Record {
	return audit.Record{
		Version: audit.Version, Time: time.Now().UTC(), Boundary: boundary, Decision: decision,
		Target: text.Line(target, 200), Reason: text.Line(reason, 400),
	}
}
