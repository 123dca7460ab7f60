package job

import (
	"io"
	"testing"

	"triagebox/internal/audit"
	"triagebox/internal/host/joblog"
	"triagebox/internal/host/spend"
	"triagebox/internal/policy"
	"triagebox/internal/worker/compose"
)

func TestTheAdvisoryCountsRefusalsThatAreNotKept(t *testing.T) {
	r, err := newRecorder(t.TempDir(), spend.Account{Policy: new(policy.Policy)}, joblog.New(io.Discard), func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	defer r.close()
	r.begin(audit.Agent)
	const records, each = maxKept + 7, 3
	for range records {
		if err := r.fromWorker(audit.Record{Boundary: audit.Network, Decision: audit.Deny, Target: "a target", Count: each}); err != nil {
			t.Fatal(err)
		}
	}
	kept, unlisted := r.refusals()
	_, listed := compose.Attempts(kept)
	if got := listed + unlisted; len(kept) != maxKept || got != records*each {
		t.Errorf("%d records are kept, and the advisory counts %d attempts of %d", len(kept), got, records*each)
	}
}
