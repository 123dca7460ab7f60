package compose

import (
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/submission"
)

// CheckCites is the id of the one check that every verdict needs.
const CheckCites = "cites_evidence"

// Cites says whether one of Submission.Findings cites a location or an absence. If not, nothing is run for it.
func Cites(in *submission.Accepted, finding int) bool {
	return len(in.Locations(finding))+len(in.Submission.Findings()[finding].Absences) > 0
}

// Findings judges each finding alone, and keeps the submission's order.
func Findings(in *submission.Accepted, facts Facts) (all []advisory.Finding) {
	for i, s := range in.Submission.Findings() {
		f := advisory.Finding{
			SubmittedVerdict: s.Verdict, Summary: s.Summary, Locations: s.Locations, Absences: s.Absences, CWE: s.CWE, Fix: s.Fix,
		}
		if i == 0 {
			f.DataFlow, f.Preconditions = in.Submission.DataFlow, in.Submission.Preconditions
		}
		if cvss, err := submission.Score(s.CVSS); err == nil {
			f.CVSS = cvss
		}
		f.Proof, f.Reproduction = evidence(in, i, facts)
		f.Verdict, f.Reason = decide(in, i, f, facts)
		f.Disposition = disposition(s, f.Verdict)
		if undoes(s, f.Reproduction, in.Tree.Commit != "") {
			f.Fix, f.RejectedDiff = "", s.Fix
		}
		all = append(all, f)
	}
	return all
}

func evidence(in *submission.Accepted, i int, facts Facts) ([]advisory.ProofCheck, *advisory.Reproduction) {
	s := in.Submission.Findings()[i]
	cites := advisory.ProofCheck{
		ID: CheckCites, Status: advisory.Passed, Title: "The verdict cites evidence",
		Detail: fmt.Sprintf("Locations found in the code: %d. Absences confirmed by a search: %d.", len(in.Locations(i)), len(s.Absences)),
	}
	notRun := "The job was stopped before the host had replayed the reproducer."
	if !Cites(in, i) {
		cites.Status, cites.Detail, notRun = advisory.Failed, "It cites no location and no absence.", "An earlier check stopped the proof."
		if s.Verdict == advisory.NeedsReview {
			cites.Status = advisory.NotRun // it claims nothing
		}
	}
	if s.Reproducer == nil {
		return []advisory.ProofCheck{cites}, nil
	}
	outcome, tried := facts.Proofs[i]
	if !tried {
		outcome = proof.NotStarted(*s.Reproducer, notRun)
	}
	return append([]advisory.ProofCheck{cites}, outcome.Checks...), &outcome.Reproduction
}

// decide is the host's verdict. It may lower the agent's, and never raises it.
func decide(in *submission.Accepted, i int, f advisory.Finding, facts Facts) (advisory.Verdict, string) {
	if reason := needsReview(in, i, f, facts); reason != "" {
		return advisory.NeedsReview, reason
	}
	switch r := f.Reproduction; {
	case f.SubmittedVerdict == advisory.NotApplicable:
		return advisory.NotApplicable, "The host checked the evidence that the agent cites. The conclusion is the agent's: no run can prove that a flaw is absent."
	case facts.NothingRan != "" && r == nil:
		return advisory.Likely, "Not confirmed. The agent judged by reading the code, and the host checked the lines that it cites."
	case r == nil:
		return advisory.Likely, "Not confirmed. The host checked the evidence that the agent cites, but got no reproducer to run."
	case !r.Reproduced:
		return advisory.Likely, "Not confirmed. " + r.Reason
	case f.SubmittedVerdict == advisory.Likely:
		return advisory.Likely, r.Reason + " The agent itself did not call the flaw confirmed."
	}
	return advisory.Confirmed, f.Reproduction.Reason
}

// Doubt returns the reason, if there is one, why a finding needs review whatever any run may show.
func Doubt(in *submission.Accepted, i int) string {
	s := in.Submission
	switch submitted := s.Findings()[i].Verdict; {
	case in.External:
		return "The agent gave its result to the tracker's own tools, so the host checked none of its facts."
	case s.Unfinished:
		return "The agent reached no verdict."
	case s.Disagreement != "":
		return "A second look disagreed with the agent: " + s.Disagreement
	case in.Mended(i):
		return "After repeated requests to mend it, the submission still cited what is not in the source or failed other checks. Those parts were removed."
	case submitted == advisory.NeedsReview:
		return "The agent reached no verdict."
	case !Cites(in, i):
		return fmt.Sprintf("The agent answered %q, but cited no evidence: no line of the code, and nothing that is missing from it.",
			strings.ReplaceAll(string(submitted), "_", " "))
	}
	return ""
}

// needsReview adds the reasons that depend on what the host saw.
func needsReview(in *submission.Accepted, i int, f advisory.Finding, facts Facts) string {
	switch doubt, dismissed := Doubt(in, i), f.SubmittedVerdict == advisory.NotApplicable; {
	case doubt != "":
		return doubt
	case in.Tree.Commit != "":
		return "The agent's answer is about an earlier release, and the host has not shown that the flaw was there and is gone now."
	case dismissed && f.Reproduction != nil && f.Reproduction.Fired > 0:
		return "The agent dismissed the report, but its own reproducer showed the flaw on the code as it is."
	case dismissed && len(facts.Unread) > 0:
		return "The agent dismissed the report, but a part of it went unread, and may hold the evidence."
	}
	return ""
}

// disposition drops one that went with a verdict which did not stand, or that the host's runs refute.
func disposition(s advisory.FurtherFinding, verdict advisory.Verdict) advisory.Disposition {
	noFlawHere := slices.Contains([]advisory.Disposition{advisory.AlreadyFixed, advisory.Invented, advisory.Unreachable}, s.Disposition)
	lowered := verdict == advisory.NeedsReview && s.Verdict != verdict && s.Disposition != advisory.NeedsInformation
	if lowered || verdict == advisory.Confirmed && noFlawHere {
		return ""
	}
	return s.Disposition
}

// undoes says whether the agent's diff may take a fix out. Where there is no flaw, there is nothing to fix.
func undoes(s advisory.FurtherFinding, r *advisory.Reproduction, onRelease bool) bool {
	if r != nil && (r.DiffBringsFlaw || r.Reproduced) {
		return r.DiffBringsFlaw
	}
	return s.Verdict == advisory.NotApplicable || s.Disposition == advisory.AlreadyFixed && !onRelease
}
