// Package flood keeps a flood of refusals from filling the audit log. A refusal costs the sandbox
// nothing, so only the first ones get a record each, and the rest are counted.
package flood

import (
	"sync"
	"time"

	"triagebox/internal/audit"
)

// MaxDistinct is how many different refusals of one group are named between two flushes.
const MaxDistinct = 100

// Counter writes records whose counts add up to the number of refusals. It is safe for concurrent use.
type Counter struct {
	Sink audit.Sink
	// Repeats is how many records one refusal gets before it is only counted.
	Repeats int64
	// Group returns the target that stands for a refusal once too many differ. Each such target has its
	// own allowance on each boundary, so a flood of one kind can't hide an attempt of another.
	Group func(audit.Record) string

	mu       sync.Mutex
	err      error    // the sink's first; nothing is written after it
	order    []*tally // by first appearance
	tallies  map[key]*tally
	distinct map[key]int // by group
}

type key struct {
	boundary       audit.Boundary
	target, reason string
}

type tally struct {
	record        audit.Record
	written, held int64
}

// Add records or counts the refusals that r stands for. Like Flush, it returns the sink's first error.
func (c *Counter) Add(r audit.Record) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tally(r); t.written == c.Repeats {
		t.held += r.Attempts()
	} else {
		t.written++
		c.write(r)
	}
	return c.err
}

func (c *Counter) tally(r audit.Record) *tally {
	if c.tallies == nil {
		c.tallies, c.distinct = map[key]*tally{}, map[key]int{}
	}
	k := key{r.Boundary, r.Target, r.Reason}
	if t := c.tallies[k]; t != nil {
		return t
	}
	t, group := &tally{record: r}, key{boundary: r.Boundary, target: c.Group(r)}
	if c.distinct[group] < MaxDistinct {
		c.distinct[group]++
	} else if k = group; c.tallies[k] != nil {
		return c.tallies[k]
	} else {
		t.written = c.Repeats
		t.record = audit.Record{Boundary: r.Boundary, Target: group.target, Reason: "too many different refusals to list"}
	}
	c.tallies[k], c.order = t, append(c.order, t)
	return t
}

// Flush writes the counts, and starts afresh.
func (c *Counter) Flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.order {
		if t.record.Count = t.held; t.held > 0 {
			c.write(t.record)
		}
	}
	c.order, c.tallies, c.distinct = nil, nil, nil
	return c.err
}

func (c *Counter) write(r audit.Record) {
	r.Version, r.Time, r.Decision = audit.Version, time.Now(), audit.Deny
	if r.Count == 1 {
		r.Count = 0 // the format leaves it out
	}
	if c.err == nil {
		c.err = c.Sink(r)
	}
}
