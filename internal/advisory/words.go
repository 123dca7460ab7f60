package advisory

import "slices"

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

// NextStep says what a reviewer should do. It holds no outside text.
func (a *Advisory) NextStep() string {
	byDisposition := map[Disposition]string{
		AlreadyFixed:     "Check that every supported release has the fix, and ask the reporter to upgrade.",
		Invented:         "Look over the evidence below. Then close the report, or ask the reporter which version it is about.",
		Intended:         "Check that this behaviour is meant, and documented. If so, close the report and say why.",
		Unreachable:      "Read the cited code. If nothing gets past it, close the report.",
		OutOfScope:       "Compare it with your security policy. If it is out of scope, close the report and say why.",
		Dependency:       "Look for a fixed version of the dependency, or pass the report on to its maintainers.",
		NeedsInformation: "Ask the reporter for what is missing, and triage again when they answer.",
	}[a.Disposition]
	switch {
	case slices.ContainsFunc(a.Duplicates, func(d Duplicate) bool { return d.Proved }):
		return "Handle it with the earlier report of the same flaw."
	case a.Verdict == NeedsReview && a.Disposition != NeedsInformation && len(a.Unread) > 0:
		return "Read the report yourself, with the parts that went unread."
	case a.Verdict == NeedsReview && a.Disposition != NeedsInformation:
		return "Read the report yourself, starting from the agent's notes below."
	case byDisposition != "":
		return byDisposition
	case a.Verdict == Confirmed:
		return "Check that the reproducer shows the flaw that was reported. Then review the suggested fix, and apply it."
	case a.Verdict == Likely:
		return "Read the cited code, and decide whether the flaw is real. Nothing here is proved."
	}
	return "Read the cited evidence. If you agree, close the report."
}
