package flood

import (
	"errors"
	"fmt"
	"testing"

	"triagebox/internal/audit"
)

func firstLetter(r audit.Record) string { return r.Target[:1] + " (others)" }

func TestAFloodIsBoundedAndHidesNoOtherKind(t *testing.T) {
	records, attempts := 0, map[string]int64{}
	c := Counter{Repeats: 3, Group: firstLetter, Sink: func(r audit.Record) error {
		records++
		attempts[r.Target] += r.Attempts()
		return nil
	}}
	for i := range 10 * MaxDistinct {
		_ = c.Add(audit.Record{Target: "again"})
		_ = c.Add(audit.Record{Target: fmt.Sprint("d", i)})
	}
	_ = c.Add(audit.Record{Target: "t"})
	if attempts["t"] != 1 || attempts["again"] != 3 {
		t.Errorf("before the flush: %d and %d", attempts["t"], attempts["again"])
	}
	_ = c.Flush()
	if records != 4+MaxDistinct+1+1 || attempts["again"] != 10*MaxDistinct || attempts["d (others)"] != 9*MaxDistinct {
		t.Errorf("%d records stand for %v", records, attempts)
	}
	if _ = c.Add(audit.Record{Target: "d-new"}); attempts["d-new"] != 1 {
		t.Error("the flush did not start afresh")
	}
}

func TestASinksErrorStays(t *testing.T) {
	full, calls := errors.New("full"), 0
	c := Counter{Repeats: 1, Group: firstLetter, Sink: func(audit.Record) error { calls++; return full }}
	for _, err := range []error{c.Add(audit.Record{Target: "a"}), c.Add(audit.Record{Target: "a"}), c.Flush()} {
		if !errors.Is(err, full) || calls != 1 {
			t.Errorf("got %v after %d calls", err, calls)
		}
	}
}
