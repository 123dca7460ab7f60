package job

import (
	"errors"
	"reflect"
	"testing"

	"triagebox/internal/tracker"
	"triagebox/internal/worker/workermsg"
)

func TestWhatEachEndingDelivers(t *testing.T) {
	advisory := &workermsg.Advisory{
		Verdict: "likely", Calls: []tracker.Call{{Tool: "write"}},
		Files: map[string][]byte{workermsg.FileMarkdown: []byte("text"), workermsg.FileJSON: []byte("{}")},
	}
	recipient := tracker.Delivery{Job: "job", ReportID: "7"}
	notice, result := recipient, recipient
	notice.Failure, notice.Commit = "why", "abc" // the commit tells a tracker that the ref exists
	result.Verdict, result.Commit, result.Markdown, result.Advisory, result.Calls = "likely", "abc", "text", []byte("{}"), advisory.Calls
	failed := errors.New("the script failed")
	for name, c := range map[string]struct {
		cause    error
		advisory *workermsg.Advisory
		cleared  bool
		want     *tracker.Delivery
	}{
		"completed":                          {nil, advisory, true, &result},
		"failed after submitting":            {failed, advisory, true, &result},
		"failed without a submission":        {failed, nil, true, &notice},
		"stopped before the rules were read": {failed, advisory, false, &notice},
		"quarantined":                        {quarantine{failed}, advisory, false, &notice},
		"cancelled during a replay":          {errors.Join(failed, errCancelled), advisory, true, &notice},
		"abandoned":                          {errAbandoned, advisory, true, &notice},
		"skipped":                            {&tracker.Skip{}, nil, false, nil},
	} {
		e := ending{outcome: outcomeOf(c.cause), reason: "why", commit: "abc", advisory: c.advisory, cleared: c.cleared}
		if got := deliveryFor(e); got != nil {
			t.Errorf("%s: a local triage delivers %+v", name, got)
		}
		e.recipient = &recipient
		if got := deliveryFor(e); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
