package judge

import "strings"

func judgeReviewer(e *evidence, f *finding) {
	reviewer := strings.TrimSpace(e.Policy.Proof.Reviewer)
	if reviewer == "" {
		f.fail("the policy names no reviewer")
	}
	f.fact("Reviewer", "%s", reviewer)
	f.fact("Effect", "advice only: triagebox never changes a report's status, severity, labels or assignee")
}
