package render

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"triagebox/internal/advisory"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// These are the few SARIF 2.1.0 objects that an advisory needs. The SARIF library brings a schema
// validator that works at every start of the binary, so only the tests use it.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name     string      `json:"name"`
				Language string      `json:"language"`
				Rules    []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Language   string          `json:"language"`
		Newlines   []string        `json:"newlineSequences"`
		Provenance []sarifRevision `json:"versionControlProvenance,omitzero"`
		Results    []sarifResult   `json:"results"`
	}
	sarifRevision struct {
		Repository string `json:"repositoryUri"`
		Commit     string `json:"revisionId,omitzero"`
	}
	sarifRule struct {
		ID          string    `json:"id"`
		Description sarifText `json:"shortDescription"`
		Properties  struct {
			Tags     []string `json:"tags"`
			Severity string   `json:"security-severity,omitzero"`
		} `json:"properties"`
	}
	sarifResult struct {
		RuleID       string            `json:"ruleId"`
		Kind         string            `json:"kind"`
		Level        string            `json:"level"`
		Message      sarifText         `json:"message"`
		Locations    []sarifLocation   `json:"locations,omitzero"`
		Related      []sarifLocation   `json:"relatedLocations,omitzero"`
		CodeFlows    []sarifCodeFlow   `json:"codeFlows,omitzero"`
		Fingerprints map[string]string `json:"partialFingerprints"`
		Properties   struct {
			Verdict    advisory.Verdict    `json:"verdict"`
			Reason     string              `json:"verdictReason"`
			Confidence advisory.Confidence `json:"confidence"`
			CVSS       *advisory.CVSS      `json:"cvss,omitzero"`
		} `json:"properties"`
	}
	sarifCodeFlow struct {
		Threads []sarifThread `json:"threadFlows"`
	}
	sarifThread struct {
		Steps []sarifStep `json:"locations"`
	}
	sarifStep struct {
		Location   sarifLocation `json:"location"`
		Importance string        `json:"importance"`
	}
	sarifLocation struct {
		ID       int `json:"id,omitzero"`
		Physical struct {
			Artifact struct {
				URI  string `json:"uri"`
				Base string `json:"uriBaseId"`
			} `json:"artifactLocation"`
			Region struct {
				Start   int       `json:"startLine"`
				End     int       `json:"endLine,omitzero"`
				Snippet sarifText `json:"snippet,omitzero"`
			} `json:"region"`
		} `json:"physicalLocation"`
		Message sarifText `json:"message,omitzero"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
)

// SARIF returns advisory.sarif: one run with one result.
func SARIF(a *advisory.Advisory) ([]byte, error) {
	rule := ruleOf(a)
	run := sarifRun{Language: "en", Newlines: []string{"\r\n", "\n"}, Results: []sarifResult{resultOf(a, rule.ID)}}
	run.Tool.Driver.Name, run.Tool.Driver.Language, run.Tool.Driver.Rules = "triagebox", run.Language, []sarifRule{rule}
	if u, err := url.Parse(a.Repository); err == nil && u.IsAbs() {
		run.Provenance = []sarifRevision{{u.String(), a.Commit}}
	}
	out, err := json.Marshal(sarifLog{
		Schema:  "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
		Version: "2.1.0",
		Runs:    []sarifRun{run},
	}, jsontext.AllowInvalidUTF8(true), jsontext.WithIndent("  "))
	return append(out, '\n'), err
}

func ruleOf(a *advisory.Advisory) sarifRule {
	rule := sarifRule{ID: "reported-vulnerability", Description: sarifText{"A reported vulnerability"}}
	if len(a.CWE) > 0 {
		rule.ID = a.CWE[0]
		rule.Description.Text += " of the kind " + rule.ID
	}
	rule.Properties.Tags = []string{"security"}
	for i, id := range a.CWE {
		if slices.Index(a.CWE, id) == i {
			rule.Properties.Tags = append(rule.Properties.Tags, "external/cwe/"+strings.ToLower(id))
		}
	}
	if a.CVSS != nil {
		rule.Properties.Severity = fmt.Sprintf("%.1f", a.CVSS.Score)
	}
	return rule
}

func resultOf(a *advisory.Advisory, rule string) sarifResult {
	r := sarifResult{RuleID: rule, Level: "none", Message: sarifMessage(a.Summary), Fingerprints: map[string]string{"report/v1": a.ReportID}}
	switch a.Verdict {
	case advisory.Confirmed:
		r.Kind, r.Level = "fail", "error"
	case advisory.Likely:
		r.Kind, r.Level = "fail", "warning"
	case advisory.NotApplicable:
		r.Kind = "notApplicable"
	case advisory.NeedsReview:
		r.Kind = "review"
	}
	r.Properties.Verdict, r.Properties.Reason, r.Properties.Confidence, r.Properties.CVSS = a.Verdict, a.Reason, a.Confidence, a.CVSS
	for i, l := range a.Locations {
		if i == 0 {
			r.Locations = append(r.Locations, sarifPlace(i, l))
		} else {
			r.Related = append(r.Related, sarifPlace(i, l))
		}
	}
	var thread sarifThread
	for _, l := range a.DataFlow {
		thread.Steps = append(thread.Steps, sarifStep{sarifPlace(0, l), "important"})
	}
	if len(thread.Steps) > 0 {
		r.CodeFlows = []sarifCodeFlow{{[]sarifThread{thread}}}
	}
	return r
}

func sarifPlace(id int, l advisory.Location) sarifLocation {
	s := sarifLocation{ID: id, Message: sarifMessage(l.Note)}
	s.Physical.Artifact.URI, s.Physical.Artifact.Base = (&url.URL{Path: l.Path}).String(), "%SRCROOT%"
	s.Physical.Region.Start, s.Physical.Region.End, s.Physical.Region.Snippet = l.Line, l.EndLine, sarifText{l.Quote}
	return s
}

// sarifMessage escapes what a viewer would take for a link or a placeholder.
func sarifMessage(s string) sarifText {
	return sarifText{strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}").Replace(s)}
}
