package queue

import (
	"slices"

	"triagebox/internal/advisory"
	"triagebox/internal/similar"
)

// These bound the runs that a comparison costs.
const maxEarlier, maxLater = 5, 2

// Reader returns a report's candidates as they are now, or none if it no longer counts.
type Reader func(id string) ([]similar.Candidate, error)

// Closest picks the reports that one should be compared with, from all in order of arrival. Later ones count
// only where they could be proved the same: two jobs may end in any order.
func Closest(id string, q similar.Query, all []Item, read Reader) ([]similar.Candidate, error) {
	var earlier, later []Item
	passed := false
	for _, i := range all {
		switch {
		case i.ID == id:
			passed = true
		case i.Answered && i.Repository != q.Repository, !i.Answered && !q.OnlyRepository:
		case !passed:
			earlier = append(earlier, i)
		case q.Proved && i.Verdict == string(advisory.Confirmed) && !slices.ContainsFunc(i.Duplicates, func(d advisory.Duplicate) bool { return d.Proved }):
			later = append(later, i)
		}
	}
	first, err := pick(q, earlier, maxEarlier, false, read)
	if err != nil {
		return nil, err
	}
	rest, err := pick(q, later, maxLater, true, read)
	return append(first, rest...), err
}

func pick(q similar.Query, items []Item, n int, later bool, read Reader) (picked []similar.Candidate, err error) {
	profiles := make([]similar.Profile, len(items))
	for at, item := range items {
		profiles[at] = item.Profile
	}
	matches := similar.Closest(q.Profile, profiles, len(items))
	chosen := slices.Clone(matches[:min(len(matches), n)])
	// A flood of copies must not crowd out the reports that runs can decide.
	for confirmed := 0; q.Proved && confirmed < n && len(matches) > 0; matches = matches[1:] {
		if items[matches[0].Index].Verdict == string(advisory.Confirmed) {
			if confirmed++; !slices.Contains(chosen, matches[0]) {
				chosen = append(chosen, matches[0])
			}
		}
	}
	// Nor must the reports of the top finding crowd out those of a further one.
	for _, further := range q.Profile.Further {
		for _, m := range similar.Closest(further, profiles, 1) {
			if m.Alike && !later && !slices.ContainsFunc(chosen, func(c similar.Match) bool { return c.Index == m.Index }) {
				chosen = append(chosen, m)
			}
		}
	}
	for _, m := range chosen {
		candidates, err := read(items[m.Index].ID)
		if err != nil {
			return nil, err
		}
		for _, c := range candidates {
			c.ReportID, c.Alike, c.Later = items[m.Index].ID, m.Alike, later
			picked = append(picked, c)
		}
	}
	return picked, nil
}
