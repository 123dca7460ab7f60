package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/host/outbox"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
)

func TestDeliverFailsUntilTheOutboxIsEmpty(t *testing.T) {
	gl := testgitlab.New(t)
	reports := gl.Project("security/reports")
	issue := reports.Issue("Flaw", "text")
	doc := gl.PolicyTOML("a/b") + reports.TrackerTOML()
	p := testenv.Policy(t, doc)
	if err := os.WriteFile(p.Path, fmt.Appendf(nil, "version = 1\nstate_dir = %q\n%s", p.StateDir, doc), 0o600); err != nil {
		t.Fatal(err)
	}
	var stuck string
	for _, id := range []string{issue.ID, "99"} {
		entry, err := outbox.Open(p).Put(tracker.Delivery{Job: "job", ReportID: id, Verdict: "likely", Markdown: "the advisory"})
		if err != nil {
			t.Fatal(err)
		}
		entry.Close()
		stuck = entry.Name
	}
	for _, step := range []struct {
		args, want string
		fails      bool
	}{
		{"--list", "waiting", false},
		{"", "delivered", true},
		{"--list", "issue 99", false},
		{"--discard " + stuck, "", false},
		{"", "The outbox is empty.", false},
	} {
		var out strings.Builder
		cmd := newDeliver(&options{policyPath: p.Path})
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs(strings.Fields(step.args))
		if err := cmd.ExecuteContext(t.Context()); (err != nil) != step.fails || !strings.Contains(out.String(), step.want) {
			t.Errorf("deliver %s gave %v and:\n%s", step.args, err, &out)
		}
	}
	if notes := issue.Notes(); len(notes) != 1 || !strings.Contains(notes[0].Body, "the advisory") {
		t.Errorf("got the notes %+v", notes)
	}
}
