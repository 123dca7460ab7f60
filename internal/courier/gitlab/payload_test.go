package gitlab_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/courier/gitlab"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

func TestReportFromPayload(t *testing.T) {
	w := newWorld(t, "")
	note := func(n testgitlab.Note) string {
		n.Author = w.Outsider
		return string(w.issue.NoteEvent(n))
	}
	closed := w.project.Issue("Old", "")
	closed.Close()
	const project = `"project":{"path_with_namespace":"Security/Reports"}`
	for payload, want := range map[string]string{
		string(w.issue.Event("open")):     "1",
		string(w.issue.Event("update")):   "1",
		note(testgitlab.Note{Body: "hi"}): "1",
		`{"object_kind":"work_item",` + project + `,"object_attributes":{"iid":5,"type":"Ticket"}}`: "5",
		`{"id":"7","ref":"main","iid":"42"}`: "42",
		`{"report_id":42}`:                   "42",
		`{"issue":{"iid":42},"project":"x"}`: "42",

		``: "",
		`{"id":"7","ref":"main","variables":{"TRIAGE_REPORT_ID":"3"}}`: "",

		note(testgitlab.Note{Internal: true}):                                           "skip",
		note(testgitlab.Note{System: true}):                                             "skip",
		note(testgitlab.Note{Body: "<!-- triagebox:ledger e30= -->"}):                   "skip",
		string(closed.Event("close")):                                                   "skip",
		`{"object_kind":"merge_request",` + project + `,"object_attributes":{"iid":1}}`: "skip",
		strings.Replace(note(testgitlab.Note{}), `"Issue"`, `"Commit"`, 1):              "skip",

		string(w.Project("team/other").Issue("x", "").Event("open")): "error: move the webhook",
		`{"object_kind":"issue","object_attributes":{"iid":1}}`:      "error: move the webhook",
		`{"iid":"../2"}`: "error: not an issue's number",
		`{"iid":`:        "error: not JSON",
	} {
		got, err := gitlab.ReportFromPayload(w.policy, []byte(payload))
		if _, skipped := errors.AsType[*tracker.Skip](err); skipped {
			got, err = "skip", nil
		}
		if text, ok := strings.CutPrefix(want, "error: "); ok {
			wantError(t, err, text)
		} else if got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", payload, got, err, want)
		}
	}
}

func FuzzReportFromPayload(f *testing.F) {
	f.Add([]byte(`{"object_kind":"issue","project":{"path_with_namespace":"a/b"},"object_attributes":{"iid":"#7"}}`))
	p := &policy.Policy{Tracker: policy.Tracker{Project: "a/b"}}
	f.Fuzz(func(t *testing.T, payload []byte) {
		id, err := gitlab.ReportFromPayload(p, payload)
		if n, _ := strconv.Atoi(id); id != "" && (err != nil || n < 1 || strconv.Itoa(n) != id) {
			t.Errorf("got %q, %v", id, err)
		}
	})
}
