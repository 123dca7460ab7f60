package e2e

import (
	"testing"

	"triagebox/e2e/testmodel"
)

func TestAReplayIsNotChargedForTheScriptsFiles(t *testing.T) {
	t.Parallel()
	const reproducer = "dd if=/dev/zero of=/tmp/big bs=1M count=150 && sh serve.sh ../secret"
	model := testmodel.Start(t, testmodel.Use("run_command", table{"command": reproducer}), testmodel.Use("submit_advisory", claim(reproducer, "top-secret")))
	h := newHost(t, model.Policy("anthropic"), "[sandbox]\nmemory = '256MiB'\ndisk = '200MiB'")
	h.useFlawedProject()
	h.triage().expect(t, 0, "verdict: confirmed")
	contains(t, model.Requests()[1].LastResult().Text, "150+0 records out", "top-secret")
}
