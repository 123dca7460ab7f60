// Package junit writes a drill's checks in the XML that CI systems read.
package junit

import (
	"encoding/xml"
	"strings"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
)

// File is the report's name among a drill's results.
const File = "junit.xml"

type suite struct {
	XMLName  xml.Name   `xml:"testsuite"`
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Time     float64    `xml:"time,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Failure *failure `xml:"failure"`
	Output  string   `xml:"system-out,omitempty"`
}

type failure struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
}

// Marshal counts a check that was not proved as a failure, never as skipped. A last case stands for the
// drill as a whole, so that one which stopped before any check is not an empty success.
func Marshal(p dossier.Predicate) ([]byte, error) {
	s := suite{Name: "triagebox drill", Time: p.Ended.Sub(p.Started).Seconds()}
	add := func(c testCase, passed bool, kind, message string) {
		if !passed {
			c.Failure = &failure{kind, message}
			s.Failures++
		}
		s.Cases = append(s.Cases, c)
	}
	for _, c := range p.Checks {
		evidence := strings.TrimSpace(strings.Join([]string{c.Attempt, c.Refusal, c.Allowed}, "\n"))
		add(testCase{Class: string(c.Boundary), Name: c.ID + ": " + c.Title, Output: evidence}, c.Status == audit.Passed, string(c.Status), c.Fix)
	}
	add(testCase{Class: "drill", Name: "The drill completes"}, p.Outcome == dossier.OutcomeCompleted, p.Outcome, p.Reason)
	s.Tests = len(s.Cases)
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   suite
	}{Suite: s}, "", "  ")
	return append([]byte(xml.Header), append(data, '\n')...), err
}
