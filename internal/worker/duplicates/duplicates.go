// Package duplicates decides whether a report is about the flaw of an earlier one, by trying each report's fix
// on the other's reproducer. Of those runs it keeps only the outcome, so no report's text reaches another's
// results.
package duplicates

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"triagebox/internal/advisory"
	"triagebox/internal/similar"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/replay"
)

// maxUnproved bounds the reports that a reviewer is asked to compare by hand.
const maxUnproved = 3

const closeOnPaper = "It is close in its words or its place in the code. No run shows that it is the same flaw."

const sameAsFurther = "Each of two fixes stops the other's reproducer, but one belongs to a further finding. " +
	"So the reports share a flaw, and one of them holds more."

// Report is the one under triage.
type Report struct {
	Advisory *advisory.Advisory
	Source   fs.FS
	Commit   string
	Run      replay.Func
	// Since lists a few commits after the given one and before the source, that edit any of the files.
	Since func(ctx context.Context, commit string, paths []string) []string
	// Holds says that the source's history is known, and holds the commit.
	Holds func(ctx context.Context, commit string) bool
}

// Compare takes the candidates closest first, each followed by its report's further findings. It returns the earlier
// reports, with the proved ones first, and the later ones that are proved.
func (r Report) Compare(ctx context.Context, candidates []similar.Candidate) (earlier, later []advisory.Duplicate) {
	var proved, shown, onPaper []advisory.Duplicate
	for len(candidates) > 0 {
		c, n := candidates[0], 1
		for n < len(candidates) && candidates[n].ReportID == c.ReportID {
			n++
		}
		d := judge(r.gather(ctx, c))
		if !c.Later && (d.Relation == "" || d.Relation == advisory.Possible) && r.sharesFurtherFlaw(ctx, candidates[:n]) {
			d = advisory.Duplicate{Relation: advisory.Possible, Reason: sameAsFurther}
		}
		candidates = candidates[n:]
		d.ReportID = c.ReportID
		switch {
		case c.Later && d.Proved:
			later = append(later, d)
		case c.Later:
		case d.Proved:
			proved = append(proved, d)
		case d.Reason == closeOnPaper:
			onPaper = append(onPaper, d)
		case d.Relation != "":
			shown = append(shown, d)
		}
	}
	unproved := slices.Concat(shown, onPaper) // mere likeness must not crowd out a regression
	return slices.Concat(proved, unproved[:min(len(unproved), maxUnproved)]), later
}

// sharesFurtherFlaw tries the pairs of findings that cite one file, but for the two top ones. Such a pair proves no
// duplicate: through a report with two flaws, the inbox would join the reports of one with those of the other.
func (r Report) sharesFurtherFlaw(ctx context.Context, theirs []similar.Candidate) bool {
	for i, ours := range r.Advisory.Apart() {
		r.Advisory = ours
		for j, c := range theirs {
			inOneFile := slices.ContainsFunc(c.Profile.Places, func(p similar.Place) bool {
				return slices.ContainsFunc(ours.Locations, func(l advisory.Location) bool { return l.Path == p.Path })
			})
			if i+j == 0 || !inOneFile {
				continue
			}
			if e := r.gather(ctx, c); e.earlierWithOurFix == silent && e.oursWithEarlierFix == silent {
				return true
			}
		}
	}
	return false
}

// outcome is what one run showed.
type outcome int

const (
	// unknown is also a run that was not made, or whose fix does not apply or build.
	unknown outcome = iota
	fires
	silent
)

// evidence is all that is known of an earlier report beside this one.
type evidence struct {
	// alike says that their words are close, and samePlace that they name one weakness in one place.
	alike, samePlace bool
	// fixedTogether says that both were already fixed, by one commit.
	fixedTogether bool
	// earlier is the earlier reproducer on today's code, and earlierWithOurFix the same with this report's fix.
	earlier, earlierWithOurFix outcome
	// oursWithEarlierFix is this report's reproducer with the earlier fix.
	oursWithEarlierFix outcome
	// wasFixed says that the earlier flaw was gone at some time before today's code.
	wasFixed bool
	// mayBeOlder says that today's code isn't known to hold the commit with the earlier flaw, or with its fix. It may have had neither.
	mayBeOlder bool
}

// judge returns no relation for a report that is about something else.
func judge(e evidence) advisory.Duplicate {
	is := func(relation advisory.Relation, reason string) advisory.Duplicate {
		return advisory.Duplicate{Relation: relation, Reason: reason}
	}
	ourFixWorks, earlierFixWorks := e.earlierWithOurFix == silent, e.oursWithEarlierFix == silent
	var d advisory.Duplicate
	switch {
	case ourFixWorks && e.wasFixed:
		d = is(advisory.Returned, "A regression. Its flaw was fixed and has returned: its reproducer fires again, and this report's fix stops it.")
	case ourFixWorks && earlierFixWorks:
		d = is(advisory.SameFlaw, "Each report's fix stops the other's reproducer.")
	case ourFixWorks && e.oursWithEarlierFix == fires:
		d = is(advisory.SurvivesFix, "This flaw survives that report's fix, while this report's fix stops both reproducers.")
	case ourFixWorks:
		d = is(advisory.Possible, "This report's fix stops its reproducer, but its own fix could not be tried here.")
	case earlierFixWorks:
		d = is(advisory.Possible, "Its fix stops this report's reproducer, but the reverse was not shown, so that fix may only disable the feature.")
	case e.earlierWithOurFix == fires:
	case e.earlier == silent && e.samePlace && !e.mayBeOlder:
		d = is(advisory.SurvivesFix, "Its reproducer no longer fires, but this one does, for the same weakness in the same place. So this flaw survives its fix.")
	case e.fixedTogether:
		d = is(advisory.Possible, "One commit fixed both.")
	case e.alike || e.samePlace:
		d = is(advisory.Possible, closeOnPaper)
	}
	d.Proved = d.Relation == advisory.SameFlaw
	return d
}

func (r Report) gather(ctx context.Context, c similar.Candidate) evidence {
	a := r.Advisory
	e := evidence{alike: c.Alike, samePlace: similar.ProfileOf(a).SameFlawOnPaper(c.Profile)}
	e.fixedTogether = a.FixedIn != "" && a.FixedIn == c.FixedIn
	if a.Verdict != advisory.Confirmed || a.Disposition == advisory.AlreadyFixed || a.Reproduction == nil || c.Reproduction == nil {
		return e
	}
	ours, theirs := proof.TrialOf(a.Reproduction), proof.TrialOf(c.Reproduction)
	if e.earlier = r.try(ctx, theirs, "the source, with an earlier report's reproducer", nil); e.earlier != fires {
		e.mayBeOlder = e.earlier == silent && e.samePlace && !r.Holds(ctx, cmp.Or(c.FixedIn, c.Commit))
		return e
	}
	if fix, _ := patch.Apply(r.Source, a.Fix); len(fix) > 0 {
		e.earlierWithOurFix = r.try(ctx, theirs, "the source with the fix, with an earlier report's reproducer", fix.Files())
	}
	var edited []string
	if fix, _ := patch.Apply(r.Source, c.Fix); len(fix) > 0 {
		e.oursWithEarlierFix = r.try(ctx, ours, "the source with an earlier report's fix", fix.Files())
		for _, change := range fix {
			edited = append(edited, change.Path)
		}
	}
	switch {
	case e.earlierWithOurFix != silent:
	case c.Fixed && r.Holds(ctx, cmp.Or(c.FixedIn, c.Commit)): // a release that never had the fix has not lost it
		e.wasFixed = true
	case c.Commit != r.Commit && !c.Reproduction.SilentWhenBroken:
		e.wasFixed = slices.ContainsFunc(r.Since(ctx, c.Commit, edited), func(commit string) bool {
			theirs.Commit = commit
			return r.try(ctx, theirs, "a commit since an earlier report, with its reproducer", nil) == silent
		})
	}
	return e
}

func (r Report) try(ctx context.Context, trial proof.Trial, purpose string, fix []replay.File) outcome {
	request := trial.Request(purpose)
	request.Patch = fix
	switch result := r.Run(ctx, request); {
	case len(result.Overwritten) > 0:
		return unknown
	case trial.Fired(result):
		return fires
	case result.Completed && result.ExitCode == 0:
		return silent
	}
	return unknown
}
