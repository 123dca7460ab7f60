package gitlab

import (
	"fmt"
	"testing"
	"time"
)

func TestTheCapRollsAndTheLedgerStaysSmall(t *testing.T) {
	l, start := &ledger{Version: ledgerVersion}, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const days, dailyCap = 60, 3
	allowed := 0
	for hour := range days * 24 {
		now := start.Add(time.Duration(hour) * time.Hour)
		r := run{Job: fmt.Sprint(hour), Fingerprint: fmt.Sprint(hour), Started: now, Deadline: now.Add(time.Minute)}
		if l.claim(claim{run: r, dailyCap: dailyCap}) == nil {
			allowed++
			r.Verdict = "likely"
			l.record(r, "advisory "+r.Job, now, dailyCap)
		}
	}
	if allowed != days*dailyCap || len(l.Runs) != maxOldVerdicts+dailyCap {
		t.Errorf("allowed %d runs and kept %d", allowed, len(l.Runs))
	}
	if again, err := parseLedger(l.body()); err != nil || again.body() != l.body() || again.advisory != l.advisory {
		t.Errorf("the note does not read back: %v", err)
	}
}

func TestAnUnknownLedgerIsNotOverwritten(t *testing.T) {
	for _, body := range []string{(&ledger{Version: ledgerVersion + 1}).marker(), ledgerPrefix + "edited" + markerSuffix} {
		if _, err := parseLedger(body); err == nil {
			t.Errorf("accepted %q", body)
		}
	}
}
