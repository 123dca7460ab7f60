package compose

import (
	"triagebox/internal/advisory"
	"triagebox/internal/worker/submission"
)

// decide is the host's verdict. It may lower the agent's, and never raises it.
func decide(in *submission.Accepted, f advisory.Finding) (advisory.Verdict, string) {
	switch said, r := f.SubmittedVerdict, f.Reproduction; {
	case in.External:
		return advisory.NeedsReview, "The agent gave its result to the tracker's own tools, so the host checked none of its facts."
	case in.Submission.Unfinished:
		return advisory.NeedsReview, "The agent reached no verdict."
	case in.Submission.Disagreement != "":
		return advisory.NeedsReview, "A second look disagreed with the agent: " + in.Submission.Disagreement
	case len(in.Removed) > 0:
		return advisory.NeedsReview, "After repeated requests to mend it, the submission still cited what is not in the source or failed other checks. Those parts were removed."
	case said == advisory.NotApplicable && r != nil && r.Before != nil && r.Before.SignSeen:
		return advisory.NeedsReview, "The agent dismissed the report, but its own reproducer showed the sign on the pristine source."
	case said == advisory.NotApplicable:
		return advisory.NotApplicable, "This is the agent's judgement. The host can't prove that a flaw is absent."
	case said != advisory.Confirmed && said != advisory.Likely:
		return advisory.NeedsReview, "The agent reached no verdict."
	case r == nil:
		return advisory.Likely, "Not confirmed. No reproducer was submitted, so the host had nothing to replay."
	case !r.Reproduced:
		return advisory.Likely, "Not confirmed. " + r.Reason
	case said == advisory.Likely:
		return advisory.Likely, r.Reason + " The agent itself did not call the flaw confirmed."
	}
	return advisory.Confirmed, f.Reproduction.Reason
}
