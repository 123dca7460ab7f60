package tools

import (
	"fmt"
	"sync"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/text"
)

// Limits of one grant.
const (
	maxCalls = 1000
	// spareSubmissions lets an agent that ran out of calls still hand in what it has.
	spareSubmissions = 20
	// maxRefusals is how many refusals on a boundary get a record each. The rest are counted.
	maxRefusals = 200
)

// ledger counts a grant's calls and writes its records. Once a record is lost, it stays broken.
type ledger struct {
	sink audit.Sink

	mu       sync.Mutex
	calls    int
	refusals map[audit.Boundary]int64
	failed   bool
}

// spend counts one call of a listed tool.
func (l *ledger) spend(submission bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calls >= maxCalls && (!submission || l.calls >= maxCalls+spareSubmissions) {
		return fmt.Errorf("the job has made its %d tool calls: submit what you have", maxCalls)
	}
	l.calls++
	return nil
}

// allow reports whether the record was written. sent is what goes, or will go, upstream.
func (l *ledger) allow(boundary audit.Boundary, target, reason string, sent []byte) bool {
	record := audit.Record{Boundary: boundary, Decision: audit.Allow, Target: target, Reason: reason}
	if sent != nil {
		record.Digest, record.Size = digest(sent), int64(len(sent))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.write(record)
}

func (l *ledger) deny(boundary audit.Boundary, target, reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusals == nil {
		l.refusals = map[audit.Boundary]int64{}
	}
	if l.refusals[boundary]++; l.refusals[boundary] <= maxRefusals {
		l.write(audit.Record{Boundary: boundary, Decision: audit.Deny, Target: target, Reason: reason})
	}
}

// flush records the refusals that were only counted, and reports whether the log is whole.
func (l *ledger) flush() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, boundary := range audit.Boundaries() {
		if extra := l.refusals[boundary] - maxRefusals; extra > 0 {
			l.write(audit.Record{Boundary: boundary, Decision: audit.Deny, Target: "mcp requests", Count: extra,
				Reason: fmt.Sprintf("refused after the first %d, and only counted", maxRefusals)})
		}
	}
	l.refusals = nil
	return !l.failed
}

func (l *ledger) broken() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failed
}

func (l *ledger) write(record audit.Record) bool {
	record.Version, record.Time = audit.Version, time.Now().UTC()
	record.Target, record.Reason = text.Line(record.Target, 200), text.Line(record.Reason, 400)
	l.failed = l.failed || l.sink(record) != nil
	return !l.failed
}
