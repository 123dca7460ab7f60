package render

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/gitref"
	"triagebox/internal/text"
)

// The parts of https://ossf.github.io/osv-schema/ that we write.
type (
	osvRecord struct {
		SchemaVersion string        `json:"schema_version"`
		ID            string        `json:"id"`
		Modified      time.Time     `json:"modified"`
		Summary       string        `json:"summary"`
		Details       string        `json:"details"`
		Severity      []osvSeverity `json:"severity,omitzero"`
		Affected      []osvAffected `json:"affected,omitzero"`
		References    []osvLink     `json:"references,omitzero"`
		Specific      osvSpecific   `json:"database_specific"`
	}
	osvSeverity struct {
		Type  string `json:"type"`
		Score string `json:"score"`
	}
	osvAffected struct {
		Ranges   []osvRange `json:"ranges,omitzero"`
		Versions []string   `json:"versions,omitzero"`
	}
	osvRange struct {
		Type   string              `json:"type"`
		Repo   string              `json:"repo"`
		Events []map[string]string `json:"events"`
	}
	osvLink struct {
		Type string `json:"type"`
		URL  string `json:"url"`
	}
	osvSpecific struct {
		CWE []string `json:"cwe_ids,omitzero"`
	}
)

// osv writes a confirmed flaw as an OSV record, and nothing for any other verdict.
func osv(a *advisory.Advisory) ([]byte, error) {
	if a.Verdict != advisory.Confirmed {
		return nil, nil
	}
	record := osvRecord{
		SchemaVersion: "1.7.0", ID: "x_TRIAGE-" + gitref.Named{Ref: a.ReportID}.Dir(), Modified: a.Time.UTC(),
		Summary: text.Line(cmp.Or(a.ReportTitle, a.Summary), 117), Details: a.Summary, Specific: osvSpecific{a.CWE},
	}
	if a.CVSS != nil {
		record.Severity = []osvSeverity{{"CVSS_V" + a.CVSS.Version[:1], a.CVSS.Vector}}
	}
	var affected osvAffected
	if events := osvEvents(a); events != nil {
		affected.Ranges = []osvRange{{"GIT", cmp.Or(a.Repository, "."), events}}
	}
	for _, r := range a.Releases {
		if r.Status == advisory.Affected {
			affected.Versions = append(affected.Versions, r.Ref)
		}
	}
	if affected.Ranges != nil || affected.Versions != nil {
		record.Affected = []osvAffected{affected}
	}
	for _, commit := range []osvLink{{"INTRODUCED", a.IntroducedIn}, {"FIX", a.FixedIn}} {
		if commit.URL != "" && a.Repository != "" {
			record.References = append(record.References, osvLink{commit.Type, a.Repository + "/-/commit/" + commit.URL})
		}
	}
	out, err := json.MarshalIndent(record, "", "  ")
	return append(out, '\n'), err
}

// osvEvents spans the commits from the oldest on which the flaw was seen, to its fix or the newest.
func osvEvents(a *advisory.Advisory) []map[string]string {
	newest := a.Commit
	if a.ConfirmedAt != nil {
		newest = a.ConfirmedAt.Commit
	}
	if !gitref.IsID(newest) {
		return nil
	}
	oldest, end, last := newest, "last_affected", newest
	if b := a.Bisection; b != nil && b.Affected != "" {
		if oldest = cmp.Or(b.UnbrokenFrom, b.Affected); a.FixedIn != "" {
			end, last = "fixed", a.FixedIn
		}
	} else if !a.FromCommit && a.ConfirmedAt == nil { // the flaw may be in uncommitted changes
		return nil
	}
	events := []map[string]string{{"introduced": oldest}, {end: last}}
	// A range takes in every branch that starts within it, unless it has a limit.
	if slices.ContainsFunc(a.Releases, func(r advisory.Release) bool { return r.BranchedOff && r.Status != advisory.Affected }) {
		events = append(events, map[string]string{"limit": last})
	}
	return events
}
