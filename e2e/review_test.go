package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmodel"
)

// reviewerSays adds a reviewer's internal note, and returns the job that its webhook starts.
func (s *site) reviewerSays(body string, script ...string) *ciJob {
	note := s.issue.AddNote(testgitlab.Note{Author: s.gl.User("reviewer", testgitlab.Reporter), Internal: true, Body: body})
	return s.job(script...).triggeredBy(s.issue.NoteEvent(note))
}

func TestAProofOutlivesAReportersQuestion(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	release := s.app.Commit(testgitlab.Files{"serve.sh": flawed, "pages/index": "welcome\n", "secret": "top-secret\n"})
	s.app.Git("tag", "v0.2.4", release)
	s.commit = s.app.Commit(testgitlab.Files{"serve.sh": testgitlab.Deleted})
	proof, err := json.Marshal(claim("sh serve.sh ../secret", "top-secret"))
	must(t, err)
	s.job(callTool("submit_advisory", string(proof))).set("TRIAGE_REF", "v0.2.4").run().expect(t, success, "verdict: confirmed")

	question := s.issue.NoteEvent(s.issue.Comment("Any update?"))
	s.job("test -f /src/serve.sh", submit("A weaker look.")).triggeredBy(question).run().expect(t, success, "using the ref v0.2.4", release)
	s.reviewerSays("triagebox: ref main", "test ! -f /src/serve.sh", submit("Nothing on main.")).run().expect(t, success, s.commit)

	note := s.issue.NotesBy(s.gl.Bot)[0]
	contains(t, note.Body, "This finding was proved", "sh serve.sh ../secret", "Nothing on main")
	lacks(t, note.Body, "A weaker look")
	s.reviewerSays("triagebox: retest v0.2.4", "false").run().expect(t, success, "The flaw is still there.")
	contains(t, s.notes(), "**Retests**", "- `affected` on")
	s.job("false").triggeredBy([]byte(`{"iid": "1"}`)).run().expect(t, success, "nothing to do")
}

func TestAReviewersRemarkReachesTheModel(t *testing.T) {
	t.Parallel()
	answer := func(summary string) testmodel.Turn {
		return testmodel.Use("submit_advisory", table{"verdict": "needs_review", "confidence": "low", "summary": summary})
	}
	model := testmodel.Start(t, answer("The first answer."), answer("The second answer."))
	s := newSite(t, model.Policy("anthropic"), `
		[agent]
		instructions = "General advice."
		second_look = false
		[[targets]]
		name = "app"
		repository = "team/app"
		ref = "main"
		instructions = "Advice for the app."`)
	s.job("triagebox agent").run().expect(t, success)
	s.reviewerSays("triagebox: The route is behind a login.", "triagebox agent").run().expect(t, success)

	requests := model.Requests()
	first, last := requests[0].Text, requests[len(requests)-1].Text
	contains(t, first, "Advice for the app.")
	lacks(t, first, "General advice.", "reviewer-remarks")
	_, remarks, _ := strings.Cut(last, "<reviewer-remarks")
	remarks, earlier, _ := strings.Cut(remarks, "<earlier-advisory")
	contains(t, remarks, "The route is behind a login.")
	contains(t, earlier, "The first answer.")
	contains(t, s.notes(), "The second answer")
}

func TestAReviewersRefBeatsOneThatEveryPipelineSets(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.app.Git("tag", "v1", s.app.Commit(testgitlab.Files{"old": ""}))
	s.commit = s.app.Commit(testgitlab.Files{"old": testgitlab.Deleted})
	s.reviewerSays("triagebox: ref v1", "test -f /src/old", submit("On the release.")).set("TRIAGE_REF", "main").run().expect(t, success, "using the ref v1")
	question := s.issue.NoteEvent(s.issue.Comment("Any update?"))
	s.job("test -f /src/old", submit("Still there.")).triggeredBy(question).set("TRIAGE_REF", "main").run().expect(t, success, "using the ref v1")
	s.job("test ! -f /src/old", submit("Asked for.")).set("TRIAGE_REF", "main").run().expect(t, success, s.commit)
}
