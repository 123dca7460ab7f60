package policyfile

import "triagebox/internal/policy"

func completeTracker(t *policy.Tracker, c *checker) {
	positive(c, "tracker.daily_cap", &t.DailyCap, 5)
	positive(c, "tracker.retry_for", &t.RetryFor.Duration, defaultRetryFor)
	if c.has("tracker.inbox_issue") && (t.InboxIssue <= 0 || t.Kind != policy.TrackerGitLab) {
		c.fail("tracker.inbox_issue", `needs kind = "gitlab", and the number of an issue in tracker.project`)
	}
	c.file("tracker.token_file", &t.TokenFile)
	if t.Kind == "" && !c.has("tracker") {
		return
	}
	c.oneOf("tracker.kind", string(t.Kind), string(policy.TrackerGitLab), string(policy.TrackerMCP), string(policy.TrackerFile))
	switch t.Kind {
	case policy.TrackerFile:
		c.required("tracker.dir", t.Dir, "the directory that holds the reports")
		c.file("tracker.dir", &t.Dir)
	case policy.TrackerGitLab:
		c.required("gitlab.url", c.policy.GitLab.URL, "the instance that holds the issues")
		c.project("tracker.project", &t.Project)
		c.required("tracker.token_file", t.TokenFile, "a file with an access token that has the api scope and the Reporter role")
		for i := range t.UploadOrigins {
			c.url("tracker.upload_origins", &t.UploadOrigins[i])
		}
	case policy.TrackerMCP:
		completeMCPTracker(&t.MCPTracker, c)
	}
}
