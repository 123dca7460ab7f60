package gitlab

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// A scalar is a JSON string or number as text: a custom template may give an id in either form.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if !bytes.ContainsAny(data[:1], "{[n") {
		*s = scalar(bytes.Trim(data, `"`))
	}
	return nil
}

// An eventObject is the issue or the note in an event.
type eventObject struct {
	IID          scalar `json:"iid"`
	State        scalar `json:"state"`
	NoteableType scalar `json:"noteable_type"` //nolint:misspell // GitLab's spelling
	Note         string `json:"note"`
	Internal     scalar `json:"internal"`
	System       scalar `json:"system"`
}

// An event is what matters of TRIGGER_PAYLOAD. Its own "id" is the pipeline's project, never the issue.
type event struct {
	Kind    string `json:"object_kind"`
	Project struct {
		Path string `json:"path_with_namespace"`
	} `json:"project"`
	Attributes eventObject `json:"object_attributes"`
	Issue      eventObject `json:"issue"`

	// These are the names that a custom template may use.
	IID      scalar `json:"iid"`
	IssueIID scalar `json:"issue_iid"`
	ReportID scalar `json:"report_id"`
}

// ReportFromPayload returns the issue that a webhook's event is about, or "" if the payload is no
// event. It returns a *tracker.Skip for an event that can't call for a triage.
//
// Whoever holds the trigger token writes the payload. Only the number is taken from it, and it is
// looked up in tracker.project.
func ReportFromPayload(p *policy.Policy, payload []byte) (string, error) {
	if payload = bytes.TrimSpace(bytes.TrimPrefix(payload, []byte("\ufeff"))); len(payload) == 0 {
		return "", nil
	}
	var e event
	// A member of another type than ours belongs to some other kind of payload, and stays empty.
	if _, malformed := errors.AsType[*json.SyntaxError](json.Unmarshal(payload, &e)); malformed {
		return "", errors.New("TRIGGER_PAYLOAD is not JSON: check the webhook's custom template")
	}
	id := cmp.Or(e.Issue.IID, e.Attributes.IID, e.IID, e.IssueIID, e.ReportID)
	if e.Kind == "" && id == "" {
		return "", nil
	}
	if reason := e.irrelevant(); reason != "" {
		return "", &tracker.Skip{Reason: reason}
	}
	// Without this check, an issue of another project would stand for the one with its number in ours.
	if (e.Kind != "" || e.Project.Path != "") && !strings.EqualFold(e.Project.Path, p.Tracker.Project) {
		return "", fmt.Errorf("the webhook is from the project %.200q, but tracker.project is %q: move the webhook there", e.Project.Path, p.Tracker.Project)
	}
	iid, err := tracker.IssueNumber(string(id))
	if err != nil {
		return "", fmt.Errorf("TRIGGER_PAYLOAD: %w", err)
	}
	return strconv.FormatInt(iid, 10), nil
}

func (e event) irrelevant() (reason string) {
	aboutIssue := e.Kind == "" || e.Kind == "issue" || e.Kind == "work_item" ||
		e.Kind == "note" && (e.Attributes.NoteableType == "Issue" || e.Attributes.NoteableType == "WorkItem")
	_, isCommand := cutCommand(e.Attributes.Note)
	switch {
	case !aboutIssue:
		return "the webhook's event is not about an issue"
	case isCommand && e.Attributes.Internal == "true":
		return "" // only a reason to look: the job reads the command and its author from the API
	case e.Attributes.Internal == "true" || e.Attributes.System == "true" || strings.HasPrefix(e.Attributes.Note, markerPrefix):
		return "the webhook's event is about an internal, system or triagebox note, which is no part of the report"
	case e.Attributes.State == "closed" || e.Issue.State == "closed":
		return "the webhook's event is about a closed issue"
	}
	return ""
}
