package executor

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"triagebox/internal/policyfile"
)

func TestNoChainOfVariablesCarriesASecretIn(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	const token, masked, unlisted = "job-token-value", "masked-value", "unlisted-value"
	p := policyfile.Default()
	p.Sandbox.Variables = []string{"APP_*", "CI_*"}
	names := rapid.SampledFrom([]string{"APP_A", "APP_B", "APP_C", "APP_SECRET", "CI_JOB_TOKEN", "CI_JOB_ID", "TRIAGE_REPORT_ID"})
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{"text", "$", "{", "}", "$OTHER", token, masked, "masked-", "value"}),
		rapid.Map(names, func(name string) string { return "${" + name + "}" }))
	rapid.Check(t, func(t *rapid.T) {
		var j Job
		j.r.Token = token
		j.r.Variables = variables{{Key: "APP_SECRET", Value: masked, Masked: true}, {Key: "OTHER", Value: unlisted}}
		for range rapid.IntRange(1, 6).Draw(t, "count") {
			j.r.Variables = append(j.r.Variables, variable{
				Key: names.Draw(t, "name"), Value: strings.Join(rapid.SliceOfN(piece, 0, 3).Draw(t, "value"), ""),
				Raw: rapid.Bool().Draw(t, "raw"), File: rapid.Bool().Draw(t, "file"),
			})
		}
		j.r.Variables = append(j.r.Variables, variable{Key: "TRIAGE_REPORT_ID", Value: "12"}, variable{Key: "APP_PLAIN", Value: "report $TRIAGE_REPORT_ID"})
		admitted := j.sift(p).admitted
		for _, v := range admitted {
			if strings.Contains(v.Value, token) || strings.Contains(v.Value, masked) || strings.Contains(v.Value, unlisted) {
				t.Errorf("%+v was let in", v)
			}
		}
		if admitted["APP_PLAIN"].Value != "report 12" || admitted["CI_JOB_ID"].Value != "0" {
			t.Errorf("admitted %+v", admitted)
		}
	})
}

func TestProjectPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, project string
		want             bool
	}{
		{"security/triage", "Security/Triage", true},
		{"security/triage", "security/triage2", false},
		{"security/*", "security/a", true},
		{"security/*", "security/a/b", false},
		{"security/**", "security/a/b", true},
		{"security/**", "security-fork/a", false},
	} {
		if got := listed([]string{c.pattern}, c.project); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
