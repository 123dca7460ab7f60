package compose

import (
	"cmp"
	"fmt"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/text"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/submission"
)

// shownOutput is how much of each end of a run's output the agent gets.
const shownOutput = 1500

// Feedback tells the agent what would become of a draft, and what to mend.
func Feedback(in *submission.Accepted, facts Facts, left int) string {
	var out strings.Builder
	all := Findings(in, facts)
	for i, f := range all {
		if len(all) > 1 {
			fmt.Fprintf(&out, "Finding %d of %d. ", i+1, len(all))
		}
		fmt.Fprintf(&out, "If you submit this, the verdict is %s. %s\n", f.Verdict, f.Reason)
		for _, c := range f.Proof {
			fmt.Fprintf(&out, "- %s: %s. %s\n", c.ID, c.Status, c.Detail)
		}
		for _, line := range advice(in, i, f, facts) {
			out.WriteString(line + "\n")
		}
		out.WriteString("\n")
	}
	fmt.Fprintf(&out, "Nothing was submitted: call submit_advisory for that. Checks left: %d.", left)
	return out.String()
}

func advice(in *submission.Accepted, i int, f advisory.Finding, facts Facts) (lines []string) {
	r, dismissed := f.Reproduction, f.SubmittedVerdict == advisory.NotApplicable
	switch {
	case !Cites(in, i) && f.SubmittedVerdict != advisory.NeedsReview:
		return []string{"To mend: add locations, with the lines that show the flaw or refute the report, or absences, with what the report names and the source lacks."}
	case dismissed && len(facts.Unread) > 0:
		return []string{fmt.Sprintf("No dismissal stands while %.200q is unread. Say in the summary what it would have to show.", facts.Unread[0].Name)}
	case r == nil && f.SubmittedVerdict == advisory.Confirmed:
		return []string{"To mend: add a reproducer and a fix."}
	case in.Tree.Commit != "" && r != nil && r.Fired == proof.Repeats:
		return []string{"The reproducer fires on that release, which is all that this check can show. It needs no fix: once you submit it, " +
			"the host looks for the commit that fixed the flaw, and then confirms it as already fixed."}
	case r == nil, dismissed && r.Fired == 0:
		return nil
	}
	if mend := facts.Proofs[i].Mend; mend != "" {
		lines = append(lines, "To mend: "+mend)
	}
	if r.SilentWhenBroken {
		lines = append(lines, "Warning: the reproducer also exits with status 0 when the project's code can't run, so on other releases the host "+
			"can't tell fixed from broken. Make it fail unless a harmless input works first.")
	}
	run := cmp.Or(r.Failed, r.After, r.Before)
	if r.Fired == 0 && !r.DiffBringsFlaw {
		run = r.Before
	}
	if !r.Reproduced && run != nil {
		lines = append(lines, fmt.Sprintf("The output of that run, which exited with status %d:", run.ExitCode), text.Shorten(text.Strip(run.Output), shownOutput, shownOutput))
	}
	return lines
}
