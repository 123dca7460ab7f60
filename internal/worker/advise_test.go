package worker

import (
	"testing"

	"triagebox/internal/secret"
	"triagebox/internal/tracker"
)

func TestHeldCallsAreRedactedAfterDecoding(t *testing.T) {
	got := redactCalls([]tracker.Call{{Arguments: []byte(`{"note":"The key is \u0068unter2-secret."}`)}, {Arguments: []byte(`{"torn`)}},
		secret.NewSet(secret.Short, "hunter2-secret"))
	if string(got[0].Arguments) != `{"note":"The key is [REDACTED]."}` || string(got[1].Arguments) != "null" {
		t.Errorf("got %s and %s", got[0].Arguments, got[1].Arguments)
	}
}
