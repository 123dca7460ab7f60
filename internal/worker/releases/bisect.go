package releases

import (
	"slices"

	"triagebox/internal/advisory"
)

// maxGuesses bounds the runs spent between two commits that can't run, in the hope of one that can.
const maxGuesses = 8

// A search looks for the commit at which a status began.
//
// It halves a line of first parents, and enters a merged branch only once the merge is singled out. So its
// answer rests on runs of that commit and its parents, whatever came and went elsewhere in the history.
type search struct {
	graph *Graph
	since advisory.ReleaseStatus
	// known holds the runs so far, and try adds one. It returns false once the time is up.
	known map[string]advisory.ReleaseStatus
	try   func(commit string) bool
}

// bounds say that the status began after before, and no later than first. before may be empty.
type bounds struct {
	before, first string
	// exact says that before is a parent of first, and that first itself brought the change.
	exact bool
}

// find takes a line whose first commit is known to have the status.
func (s search) find(line []string) bounds {
	has, lacks := s.narrow(line)
	b := bounds{first: line[has]}
	if lacks == len(line) {
		return b
	}
	if b.before, b.exact = line[lacks], lacks == has+1; !b.exact {
		return b
	}
	for _, merged := range s.graph.parents[b.first][1:] {
		if !s.try(merged) || s.known[merged] == advisory.Unknown {
			b.exact = false
		} else if s.known[merged] == s.since {
			branch := s.graph.line(merged, s.graph.ancestors(b.before))
			fork := branch[len(branch)-1]
			if s.try(fork) && s.known[fork] == s.since && !slices.ContainsFunc(branch, s.lacks) {
				continue // the branch had it all along, so it is the merge that brought it here
			}
			inner := s.find(branch)
			if inner.before == "" {
				return bounds{before: b.before, first: b.first}
			}
			return inner
		}
	}
	return b
}

func (s search) lacks(commit string) bool {
	status := s.known[commit]
	return status != "" && status != advisory.Unknown && status != s.since
}

// narrow returns the places of the newest commit that lacks the status, or len(line), and of the oldest
// newer one that has it.
func (s search) narrow(line []string) (has, lacks int) {
	for guesses := 0; ; {
		var broken []int
		has, lacks = 0, len(line)
		for i := 0; i < lacks; i++ {
			switch status := s.known[line[i]]; {
			case status == s.since:
				has, broken = i, nil
			case status == advisory.Unknown:
				broken = append(broken, i)
			case status != "":
				lacks = i
			}
		}
		at, guess := next(has, broken, lacks, lacks < len(line))
		if guess {
			guesses++
		}
		if at < 0 || guesses > maxGuesses || !s.try(line[at]) {
			return has, lacks
		}
	}
}

// next picks the place to run, or -1. It closes in on the commits that can't run from both sides, and only
// then guesses between them.
func next(has int, broken []int, lacks int, bounded bool) (at int, guess bool) {
	marks := slices.Concat([]int{has}, broken, []int{lacks})
	gap := func(i int) int { return marks[i+1] - marks[i] }
	pick, last := 0, len(marks)-2
	switch {
	case !bounded && last == 0 && gap(0) > 1:
		// With no lower bound, growing steps find the latest change, and spare old commits, which often can't run.
		return min(max(8*has, 1), lacks-1), false
	case bounded && gap(last) > gap(0):
		pick = last
	}
	if guess = gap(pick) == 1; guess {
		for i := range last + 1 {
			if gap(i) > gap(pick) {
				pick = i
			}
		}
	}
	if gap(pick) == 1 {
		return -1, false
	}
	return marks[pick] + gap(pick)/2, guess
}
