package proxy

import (
	"sync"
	"time"

	"triagebox/internal/audit"
)

// A refusal costs the sandbox nothing, so only the first ones get a record each.
const (
	maxRepeats  = 20  // of one refusal
	maxDistinct = 100 // different refusals
)

// denials writes the records of refusals, and folds a flood of them into counts.
type denials struct {
	sink audit.Sink

	mu      sync.Mutex
	tallies []*tally
	byKey   map[denialKey]*tally
}

type denialKey struct {
	boundary       audit.Boundary
	target, reason string
}

type tally struct {
	record        audit.Record
	written, held int64
}

// record ignores the sink's error: the request is refused either way, and the sink's owner fails the job.
func (d *denials) record(r audit.Record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.tally(r)
	if t.written == maxRepeats {
		t.held++
		return
	}
	t.written++
	r.Time = time.Now()
	_ = d.sink(r)
}

func (d *denials) tally(r audit.Record) *tally {
	key, written := denialKey{r.Boundary, r.Target, r.Reason}, int64(0)
	if d.byKey[key] == nil && len(d.tallies) >= maxDistinct {
		r = audit.Record{Boundary: r.Boundary, Decision: audit.Deny, Target: "http other requests", Reason: "too many different refusals to list"}
		key, written = denialKey{boundary: r.Boundary}, maxRepeats
	}
	if d.byKey == nil {
		d.byKey = map[denialKey]*tally{}
	}
	if d.byKey[key] == nil {
		d.byKey[key] = &tally{record: r, written: written}
		d.tallies = append(d.tallies, d.byKey[key])
	}
	return d.byKey[key]
}

// flush writes the counts, and starts afresh.
func (d *denials) flush() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.tallies {
		if t.held > 0 {
			t.record.Time, t.record.Count = time.Now(), t.held
			_ = d.sink(t.record)
		}
	}
	d.tallies, d.byKey = nil, nil
}
