package render

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/text"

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
		Properties sarifVerdict    `json:"properties"`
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
		Properties   sarifVerdict      `json:"properties"`
	}
	sarifVerdict struct {
		Verdict    advisory.Verdict    `json:"verdict"`
		Reason     string              `json:"verdictReason"`
		Confidence advisory.Confidence `json:"confidence"`
		CVSS       *advisory.CVSS      `json:"cvss,omitzero"`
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

// maxSARIFText is the least that any version of GitLab's import takes in a field. It drops a result with more.
const maxSARIFText = 1024

// SARIF returns advisory.sarif. GitLab shows every result as a vulnerability, whatever its kind, and refuses
// one with no place. So only a flaw with a place in the repository is a result.
func SARIF(a *advisory.Advisory) ([]byte, error) {
	run := sarifRun{Language: "en", Newlines: []string{"\r\n", "\n"}}
	run.Properties = sarifVerdict{a.Verdict, text.Clip(a.Reason, maxSARIFText-3), a.Confidence, a.CVSS}
	driver := &run.Tool.Driver
	driver.Name, driver.Language = "triagebox", run.Language
	for i, f := range a.Findings() {
		f.Locations, f.DataFlow = inRepository(f.Locations), inRepository(f.DataFlow)
		if len(f.Locations) == 0 && len(f.DataFlow) > 0 {
			f.Locations = f.DataFlow[len(f.DataFlow)-1:]
		}
		if f.Verdict != advisory.Confirmed && f.Verdict != advisory.Likely || f.Disposition == advisory.AlreadyFixed || len(f.Locations) == 0 {
			continue
		}
		rule, fingerprint := ruleOf(f), text.Clip(a.ReportID, 256)
		if slices.ContainsFunc(driver.Rules, func(r sarifRule) bool { return r.ID == rule.ID }) {
			rule.ID += fmt.Sprintf("/%d", i+1) // a rule carries the score
		}
		if i > 0 {
			fingerprint += fmt.Sprintf("/%d", i+1)
		}
		driver.Rules, run.Results = append(driver.Rules, rule), append(run.Results, resultOf(f, rule.ID, fingerprint, a.Confidence))
	}
	if u, err := url.Parse(a.Repository); err == nil && u.IsAbs() {
		run.Provenance = []sarifRevision{{u.String(), cmp.Or(a.CitedCommit, a.Commit)}}
	}
	out, err := json.Marshal(sarifLog{
		Schema:  "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
		Version: "2.1.0",
		Runs:    []sarifRun{run},
	}, jsontext.AllowInvalidUTF8(true), jsontext.WithIndent("  "))
	return append(out, '\n'), err
}

func ruleOf(f advisory.Finding) sarifRule {
	rule := sarifRule{ID: "reported-vulnerability", Description: sarifText{"A reported vulnerability"}}
	if len(f.CWE) > 0 {
		rule.ID = f.CWE[0]
		rule.Description.Text += " of the kind " + rule.ID
	}
	rule.Properties.Tags = []string{"security"}
	for i, id := range f.CWE {
		if slices.Index(f.CWE, id) == i {
			rule.Properties.Tags = append(rule.Properties.Tags, "external/cwe/"+strings.ToLower(id))
		}
	}
	if f.CVSS != nil {
		rule.Properties.Severity = fmt.Sprintf("%.1f", f.CVSS.Score)
	}
	return rule
}

func inRepository(all []advisory.Location) []advisory.Location {
	return slices.DeleteFunc(slices.Clone(all), func(l advisory.Location) bool { return l.Dependency || len(sarifURI(l)) > maxSARIFText })
}

func sarifURI(l advisory.Location) string { return (&url.URL{Path: l.Path}).String() }

func resultOf(f advisory.Finding, rule, fingerprint string, confidence advisory.Confidence) sarifResult {
	r := sarifResult{RuleID: rule, Kind: "fail", Level: "warning", Message: sarifMessage(f.Summary), Fingerprints: map[string]string{"report/v1": fingerprint}}
	if f.Verdict == advisory.Confirmed {
		r.Level = "error"
	}
	r.Properties = sarifVerdict{f.Verdict, text.Clip(f.Reason, maxSARIFText-3), confidence, f.CVSS}
	for i, l := range f.Locations {
		if i == 0 {
			r.Locations = append(r.Locations, sarifPlace(i, l))
		} else {
			r.Related = append(r.Related, sarifPlace(i, l))
		}
	}
	var thread sarifThread
	for _, l := range f.DataFlow {
		thread.Steps = append(thread.Steps, sarifStep{sarifPlace(0, l), "important"})
	}
	if len(thread.Steps) > 0 {
		r.CodeFlows = []sarifCodeFlow{{[]sarifThread{thread}}}
	}
	return r
}

func sarifPlace(id int, l advisory.Location) sarifLocation {
	s := sarifLocation{ID: id, Message: sarifMessage(l.Note)}
	s.Physical.Artifact.URI, s.Physical.Artifact.Base = sarifURI(l), "%SRCROOT%"
	s.Physical.Region.Start, s.Physical.Region.End, s.Physical.Region.Snippet = l.Line, l.EndLine, sarifText{text.Clip(l.Quote, maxSARIFText-3)}
	return s
}

// sarifMessage escapes what a viewer would take for a link or a placeholder, and cuts between two escapes.
func sarifMessage(s string) sarifText {
	escapes := map[rune]string{'\\': `\\`, '[': `\[`, ']': `\]`, '{': "{{", '}': "}}"}
	var out strings.Builder
	for _, r := range s {
		next := cmp.Or(escapes[r], string(r))
		if out.Len()+len(next) > maxSARIFText-len("…") {
			return sarifText{out.String() + "…"}
		}
		out.WriteString(next)
	}
	return sarifText{out.String()}
}
