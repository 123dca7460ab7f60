package e2e

import (
	"testing"

	"triagebox/e2e/testmodel"
)

func TestASecondLookLowersAProofOfAnotherFlaw(t *testing.T) {
	t.Parallel()
	const objection = "The report is about another route."
	model := testmodel.Start(t,
		testmodel.Use("write_file", table{"path": "poc.sh", "content": "sh serve.sh ../secret\n"}),
		testmodel.Use("edit_file", table{"path": "serve.sh", "old_text": `cat "pages/$name"`, "new_text": `cat "pages/${name##*/}" || :`}),
		testmodel.Use("submit_advisory", table{
			"verdict": "confirmed", "confidence": "high", "summary": "Any file can be read.", "locations": []table{{"path": "serve.sh", "line": 3}},
			"fix_files": []string{"serve.sh"}, "reproducer": table{"files": []string{"poc.sh"}, "command": "sh poc.sh", "sign": "top-secret"},
		}))
	model.SecondLook(testmodel.Opinion(false, objection))
	h := newHost(t, model.Policy("anthropic"))
	h.useFlawedProject()
	got := h.triage()
	got.expect(t, 0, "verdict: needs_review")
	contains(t, got.read("advisory.md"), objection, "top-secret", "name##")
	contains(t, model.Requests()[0].Text, "The source is at commit "+got.advisory().Commit)
}
