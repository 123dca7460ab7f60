package gitlab

import (
	"strings"
	"testing"
)

func TestWhichOtherJobsATriggerRuns(t *testing.T) {
	const never = `[{if: '$CI_PIPELINE_SOURCE == "trigger" || $TRIAGE_REPORT_ID', when: never}, {when: always}]`
	for config, want := range map[string]string{
		"include: triage.gitlab-ci.yml\ntriage: {stage: test}\nvariables: {A: b}":                           "",
		"spec: {inputs: {report_id: }}\n---\ninclude: [{local: triage.gitlab-ci.yml}]":                      "",
		"include: [triage.gitlab-ci.yml, {local: jobs.yml, rules: " + never + "}]":                          "",
		"include: [triage.gitlab-ci.yml, jobs.yml, {template: Auto-DevOps.gitlab-ci.yml}]":                  "the jobs of jobs.yml, the jobs of Auto-DevOps.gitlab-ci.yml",
		"deploy: {script: [x], rules: [{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}]}\nb: {script: x}":     "the job b, the job deploy",
		"a: {only: [main]}\nb: {only: [tags]}\nc: {except: [triggers]}\nd: {when: manual}":                  "the job a",
		".quiet: {rules: " + never + "}\na: {extends: .quiet}\nb: {extends: [.quiet], rules: [{}]}":         "the job b",
		".q: &q {rules: " + never + "}\na: {<<: *q}\nb: {rules: [!reference [.x, rules]]}":                  "the job b",
		"a: {rules: [{if: $CI_PIPELINE_SOURCE == 'push' && $X}]}\nb: {rules: [{if: $CI_COMMIT_TAG || $X}]}": "the job b",
		"include: [codex.gitlab-ci.yml, triage/deploy.yml, {project: security/triage, file: jobs.yml}]":     "the jobs of triage/deploy.yml, the jobs of jobs.yml",
		"a: {when: manual, rules: [{when: always}]}\nb: {when: manual, rules: [{if: $X}]}":                  "the job a",
		"a: {extends: a}\nb: {only: {refs: [main]}}":                                                        "the job a, the job b",
	} {
		if got, err := otherJobs([]byte(config)); err != nil || strings.Join(got, ", ") != want {
			t.Errorf("%s\ngave %q, %v", config, got, err)
		}
	}
	if _, err := otherJobs([]byte("a: [")); err == nil {
		t.Error("broken YAML passed")
	}
}
