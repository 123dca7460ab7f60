package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/analysis"
	"triagebox/internal/inside"
	"triagebox/internal/text"
)

// This file writes the submissions that no model wrote.

const (
	maxLeads = 8
	maxItems = 20 // the limit on a submission's lists
)

// findings sums up the analysis. The comparison knows it by its first words.
func (t *triage) findings() string {
	out := fmt.Sprintf("Files searched: %d.", t.found.Files)
	if len(t.found.Mentions) > 0 {
		exist := 0
		for _, m := range t.found.Mentions {
			if m.Status == analysis.Found {
				exist++
			}
		}
		out += fmt.Sprintf(" Names and quotations from the report that are in the source: %d of %d.", exist, len(t.found.Mentions))
	}
	if len(t.found.Leads) == 0 {
		return out + " Nothing matches the report's words."
	}
	best := t.found.Leads[0]
	out += fmt.Sprintf(" The best match is `%s:%d`", text.Line(best.Path, 300), max(best.Line, 1))
	if best.Function != "" {
		out += ", in `" + text.Line(best.Function, 100) + "`"
	}
	return out + "."
}

// fromAnalysis makes a submission of what is known without a model.
func (t *triage) fromAnalysis(why string) *advisory.Submission {
	s := &advisory.Submission{Verdict: advisory.NeedsReview, Confidence: advisory.Low, Summary: why + "\n" + t.findings()}
	if len(t.found.Notices) > 0 {
		s.Summary += " " + text.Line(strings.Join(t.found.Notices, " "), 600)
	}
	for _, lead := range t.found.Leads[:min(len(t.found.Leads), maxLeads)] {
		if holdsCredential(lead.Path) {
			continue
		}
		note := strings.Join(lead.Why, "; ")
		if lead.Function != "" {
			note = "In `" + lead.Function + "`: " + note
		}
		s.Locations = append(s.Locations, advisory.Location{Path: lead.Path, Line: max(lead.Line, 1), Note: text.Line(note, 900)})
	}
	// The host lists every name itself. These are the first of them.
	for _, m := range t.found.Mentions[:min(len(t.found.Mentions), maxItems)] {
		s.Claims = append(s.Claims, claimOf(m))
	}
	if cut := len(t.found.Mentions) - len(s.Claims) + t.found.Unchecked; cut > 0 {
		s.Summary += fmt.Sprintf(" The claims leave out %d of the report's names.", cut)
	}
	s.OpenQuestions = []string{"Does an attacker's input reach these places unchecked? They were ranked by matching the report's text, and no path was traced."}
	if len(s.Claims) > 0 && t.found.Mentions[0].Status == analysis.Missing {
		s.OpenQuestions = append(s.OpenQuestions, "Is the report about another version? A missing name does not refute it, since real reports misquote too.")
	}
	return s
}

func claimOf(m analysis.Mention) advisory.Claim {
	name, point := fmt.Sprintf("The %s `%s`", m.Kind, text.Line(m.Text, 200)), ""
	if m.Note != "" {
		point = " (" + text.Line(m.Note, 300) + ")"
	}
	if m.Status == analysis.Found {
		return advisory.Claim{Claim: name + " is in the source.", Status: "holds", For: []advisory.Point{{Text: "Found: " + text.Line(m.Where, 500) + point}}}
	}
	if point = "Not found at this commit" + point + "."; m.Where != "" {
		point += " The nearest is `" + text.Line(m.Where, 500) + "`."
	}
	claim := advisory.Claim{Claim: name + ", which is missing from the source.", Status: "unknown", Against: []advisory.Point{{Text: point}}}
	if m.Status == analysis.Unclear {
		claim.Claim = name + ", which may not be in the source."
	}
	return claim
}

// holdsCredential judges a file by its name. The host quotes each cited line, and a bare credential has
// no shape that redaction could find.
func holdsCredential(name string) bool {
	base := strings.ToLower(path.Base(name))
	return strings.HasPrefix(base, ".env.") ||
		slices.Contains([]string{".env", ".token", ".key", ".pem", ".secret", ".password", ".netrc", ".pgpass", ".htpasswd"}, path.Ext(base))
}

// unfinished makes a submission of what the model left behind.
func (t *triage) unfinished(why string, draft json.RawMessage, notes string) *advisory.Submission {
	why = "The triage is unfinished: " + text.Line(why, 500) + "."
	s := &advisory.Submission{}
	_ = json.Unmarshal(draft, s) // a field of the wrong type is left out, and the others are read
	if s.Summary == "" {
		s = t.fromAnalysis(why + " The locations come from matching the report's text, not from the model.")
		if notes != "" {
			s.Summary += "\nThe model's last notes: " + text.Line(notes, 2000)
		}
		return s
	}
	s.Summary = fmt.Sprintf("%s\nThe model's last draft, which said `%s`: %s", why, text.Line(string(s.Verdict), 20), text.Line(s.Summary, 3000))
	s.ReportID, s.Verdict, s.Confidence = "", advisory.NeedsReview, advisory.Low
	return s
}

// submitOwn submits s. Nobody is left to mend it, so the host drops any part that fails its checks.
func (t *triage) submitOwn(ctx context.Context, s *advisory.Submission) error {
	s.Unfinished = true
	raw, err := json.Marshal(s)
	if err == nil {
		_, err = t.gate.call(ctx, inside.ToolSubmitAdvisory, raw)
	}
	if isFinal(err) {
		t.say("The gate already has this job's advisory.")
		return nil
	}
	if err != nil {
		return fmt.Errorf("submitting the advisory: %w", err)
	}
	first, _, _ := strings.Cut(s.Summary, "\n")
	t.say("Submitted %s. %s", s.Verdict, first)
	return nil
}
