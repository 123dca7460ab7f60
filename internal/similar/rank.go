package similar

import (
	"cmp"
	"math"
	"slices"
)

// Profile is what two reports are compared by.
type Profile struct {
	Words Words `json:"words,omitzero"`
	// Places are where its advisory puts the flaw, best first.
	Places []Place  `json:"places,omitzero"`
	CWE    []string `json:"cwe,omitzero"`
	// Further has the places and weaknesses of its other findings.
	Further []Profile `json:"further,omitzero"`
}

// Place is a line of the source.
type Place struct {
	Path string `json:"path"`
	Line int    `json:"line"`
}

// Match is an earlier report, by its index, and how close it is.
type Match struct {
	Index int
	Score float64
	// Alike says that it is worth showing to a person without proof.
	Alike bool
}

// What each likeness adds to a score.
const (
	sameFile, sameLines, sameWeakness, sameLinesAndWeakness = 0.08, 0.2, 0.08, 0.2
	// sameText is for a copy.
	sameText = 2.0 / 3
	// nearLines is about the length of a function.
	nearLines = 20
	// PlacesCompared leaves out an advisory's further locations, which are mostly callers.
	PlacesCompared = 2
)

// leastAlike is the score from which two reports are alike. Where there are only texts, a missed duplicate costs
// more than a needless look, so it falls as the queue grows long enough to show which words are the project's own.
// A class of flaw and general words alone are no faint likeness, but chance.
func leastAlike(a, b Profile, queue int, telling bool) float64 {
	const strict, lenient, step = 0.2, 0.06, 0.03
	if bothPlaced(a, b) || !telling {
		return strict
	}
	return max(strict-step*float64(queue-1), lenient)
}

func bothPlaced(a, b Profile) bool { return len(a.Places) > 0 && len(b.Places) > 0 }

// Closest returns up to n of the earlier reports that have anything in common with the report, closest
// first. Of two that are as close, the earlier comes first.
func Closest(report Profile, earlier []Profile, n int) []Match {
	own := newScorer(report.Words, earlier)
	var matches []Match
	for i, p := range earlier {
		score, telling := own.score(p.Words)
		if score = score*sameText + bestLikeness(report, p); score > 0 {
			matches = append(matches, Match{i, score, score >= leastAlike(report, p, len(earlier), telling)})
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Score, a.Score) })
	matches = matches[:min(len(matches), n)]
	// Texts alone often put the duplicate second or third, so the closest is shown with those that come near it.
	for i, m := range matches {
		if matches[0].Alike && m.Score >= matches[0].Score/2 && !bothPlaced(report, earlier[m.Index]) {
			matches[i].Alike = true
		}
	}
	return matches
}

// bestLikeness is the part of a score that comes from the advisories: that of their two closest findings.
func bestLikeness(a, b Profile) (best float64) {
	for _, ours := range append([]Profile{a}, a.Further...) {
		best = max(best, likeness(ours, b))
		for _, theirs := range b.Further {
			best = max(best, likeness(ours, theirs))
		}
	}
	return best
}

func likeness(a, b Profile) (score float64) {
	if a.near(b, math.MaxInt) {
		score += sameFile
	}
	if a.near(b, nearLines) {
		score += sameLines
	}
	if a.sharesWeakness(b) {
		score += sameWeakness
	}
	if a.near(b, nearLines) && a.sharesWeakness(b) {
		score += sameLinesAndWeakness
	}
	return score
}

// SameFlawOnPaper says that two advisories name one weakness in one place.
func (p Profile) SameFlawOnPaper(other Profile) bool {
	return p.near(other, nearLines) && (p.sharesWeakness(other) || len(p.CWE) == 0 || len(other.CWE) == 0)
}

func (p Profile) near(other Profile, lines int) bool {
	for _, a := range p.Places[:min(len(p.Places), PlacesCompared)] {
		for _, b := range other.Places[:min(len(other.Places), PlacesCompared)] {
			if a.Path == b.Path && max(a.Line-b.Line, b.Line-a.Line) <= lines {
				return true
			}
		}
	}
	return false
}

func (p Profile) sharesWeakness(other Profile) bool {
	return slices.ContainsFunc(p.CWE, func(id string) bool { return slices.Contains(other.CWE, id) })
}
