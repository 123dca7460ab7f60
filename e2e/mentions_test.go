package e2e

import (
	"fmt"
	"testing"

	"triagebox/internal/advisory"
)

// The agent here is a script that says nothing of the report's names, and plants the invented one in its workspace.
func TestTheHostLooksUpTheReportsNames(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useFlawedProject()
	report := "# Any file can be read\n\nIn serve.sh:3, and `resolve_page()`.\n"
	for i := range 230 {
		report += fmt.Sprintf("It sets page_%d_name.\n", i)
	}
	h.report = h.file("report.md", report)
	job := h.script("echo 'resolve_page() { :; }' >>serve.sh", submit("All names are there."))

	a := job.advisory()
	if want := (advisory.Mention{Kind: "symbol", Text: "resolve_page", Status: "missing"}); len(a.Mentions) != 200 || a.Mentions[0] != want || a.MentionsCut != 32 {
		t.Errorf("%d mentions and %d cut: %+v", len(a.Mentions), a.MentionsCut, a.Mentions[:min(3, len(a.Mentions))])
	}
	contains(t, job.read("advisory.md"), "Verified by the host", "Names in the report: 200 missing, 32 more left out.",
		"**Missing** from the source: symbol `resolve_page`", "and 190 more missing")
}

func TestANameOfAListedReleaseIsShownAsRemoved(t *testing.T) {
	t.Parallel()
	r := newRepo(newHost(t, listed), flawed)
	r.commit("old.sh", "resolve_page() { :; }\n", "v1")
	r.git("rm", "-q", "old.sh")
	r.chore("v2")
	r.report = r.file("report.md", "# Any file can be read\n\n`resolve_page()` calls `check_page()`.\n")
	contains(t, r.triageMain(submit("Unsure.")).read("advisory.md"), "Names in the report: 1 missing, 1 removed.",
		"**Missing** from the source: symbol `check_page`", "**Removed**: symbol `resolve_page` is in `v1` at `old.sh:1`")
}
