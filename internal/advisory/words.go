package advisory

import (
	"cmp"
	"slices"
)

// Headline says a verdict and its disposition in a reader's words.
func Headline(v Verdict, d Disposition) string {
	title := map[Verdict]string{Confirmed: "Confirmed", Likely: "Likely", NotApplicable: "Not applicable", NeedsReview: "Needs review"}[v]
	kind := map[Disposition]string{
		AlreadyFixed: "already fixed", Invented: "the code described does not exist", Intended: "works as intended",
		Unreachable: "no attacker can reach it", OutOfScope: "out of scope", Dependency: "in a dependency", NeedsInformation: "ask the reporter",
	}[d]
	if kind == "" {
		return title
	}
	return title + " (" + kind + ")"
}

// Step is what a reviewer should do, for a row of the inbox and for a note. It holds no outside text.
type Step struct{ Brief, Full string }

// StepFor is the step after an answer that is no duplicate.
func StepFor(v Verdict, d Disposition) Step {
	if v == NeedsReview && d != NeedsInformation {
		d = ""
	}
	return cmp.Or(map[Disposition]Step{
		AlreadyFixed:     {"Tell the reporter that it is fixed", "Check that every supported release has the fix, and ask the reporter to upgrade."},
		Invented:         {checkAndReply, "Look over the evidence below. Then close the report, or ask the reporter which version it is about."},
		Intended:         {checkAndReply, "Check that this behaviour is meant, and documented. If so, close the report and say why."},
		Unreachable:      {checkAndReply, "Read the cited code. If nothing gets past it, close the report."},
		OutOfScope:       {checkAndReply, "Compare it with your security policy. If it is out of scope, close the report and say why."},
		Dependency:       {"Pass it to the dependency's makers", "Look for a fixed version of the dependency, or pass the report on to its maintainers."},
		NeedsInformation: {"Ask the reporter for details", "Ask the reporter for what is missing, and triage again when they answer."},
	}[d], map[Verdict]Step{
		Confirmed:   {"Review the fix and release it", "Check that the reproducer shows the flaw that was reported. Then review the suggested fix, and apply it."},
		Likely:      {"Check the cited code: it is not proved", "Read the cited code, and decide whether the flaw is real. Nothing here is proved."},
		NeedsReview: {"Read the report yourself", "Read the report yourself, starting from the agent's notes below."},
	}[v], Step{checkAndReply, "Read the cited evidence. If you agree, close the report."})
}

const checkAndReply = "Check the evidence and reply"

// NextStep is the note's step.
func (a *Advisory) NextStep() string {
	switch {
	case slices.ContainsFunc(a.Duplicates, func(d Duplicate) bool { return d.Proved }):
		return "Handle it with the earlier report of the same flaw."
	case a.Verdict == NeedsReview && a.Disposition != NeedsInformation && len(a.Unread) > 0:
		return "Read the report yourself, with the parts that went unread."
	}
	return StepFor(a.Verdict, a.Disposition).Full
}
