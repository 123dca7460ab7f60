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
}

// Close is the score from which a report is worth showing to a person without proof.
const Close = 0.2

// What each likeness adds to a score. The text's share is at most 1.
const (
	sameFile, sameLines, sameWeakness = 0.08, 0.2, 0.08
	nameWeight                        = 1.5
	// nearLines is about the length of a function.
	nearLines = 20
	// PlacesCompared leaves out an advisory's further locations, which are mostly callers.
	PlacesCompared = 2
)

// Closest returns up to n of the earlier reports that have anything in common with the report, closest
// first. Of two that are as close, the earlier comes first.
func Closest(report Profile, earlier []Profile, n int) []Match {
	own := report.Words.hashes()
	all := make([][]uint32, len(earlier))
	holders := map[uint32]int{}
	for i, p := range earlier {
		all[i] = p.Words.hashes()
		for _, word := range all[i] {
			holders[word]++
		}
	}
	// A word weighs more the fewer reports have it.
	weight := func(word uint32) float64 {
		w := math.Log(1 + float64(len(earlier)+1)/float64(max(holders[word], 1)))
		if word&nameBit != 0 {
			w *= nameWeight
		}
		return w * w
	}
	ownWeight := 0.0
	for _, word := range own {
		ownWeight += weight(word)
	}
	var matches []Match
	for i, words := range all {
		var shared, total float64
		for _, word := range words {
			w := weight(word)
			total += w
			if _, has := slices.BinarySearch(own, word); has {
				shared += w
			}
		}
		score := likeness(report, earlier[i])
		if shared > 0 {
			score += shared / math.Sqrt(ownWeight*total)
		}
		if score > 0 {
			matches = append(matches, Match{i, score})
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Score, a.Score) })
	return matches[:min(len(matches), n)]
}

// likeness is the part of a score that comes from the advisories.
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
