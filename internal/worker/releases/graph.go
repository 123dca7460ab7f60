package releases

import (
	"maps"
	"slices"
	"strings"

	"triagebox/internal/advisory"
)

// Graph knows each commit's parents.
type Graph struct{ parents map[string][]string }

// ParseGraph reads the lines of git rev-list --parents.
func ParseGraph(list string) *Graph {
	g := &Graph{parents: map[string][]string{}}
	for line := range strings.Lines(list) {
		if ids := strings.Fields(line); len(ids) > 0 {
			g.parents[ids[0]] = ids[1:]
		}
	}
	return g
}

// Contains says whether commit is tip, or one of its ancestors.
func (g *Graph) Contains(tip, commit string) bool { return g.ancestors(tip)[commit] }

// ancestors includes tip.
func (g *Graph) ancestors(tip string) map[string]bool {
	seen := map[string]bool{tip: true}
	for todo := []string{tip}; len(todo) > 0; todo = todo[1:] {
		for _, parent := range g.parents[todo[0]] {
			if !seen[parent] {
				seen[parent], todo = true, append(todo, parent)
			}
		}
	}
	return seen
}

// unbrokenFrom returns first, unless it does not lead to end or a run between the two showed no flaw. It
// then returns the oldest affected commit of which neither is true.
func (g *Graph) unbrokenFrom(end, first string, known map[string]advisory.ReleaseStatus) string {
	open := g.ancestors(end)
	for commit, status := range known {
		if status == advisory.NotAffected && commit != end && open[commit] {
			for earlier := range g.ancestors(commit) {
				delete(open, earlier)
			}
		}
	}
	if open[first] {
		return first
	}
	from, age := first, len(g.parents)+1
	for _, commit := range slices.Sorted(maps.Keys(known)) {
		if known[commit] == advisory.Affected && open[commit] {
			if n := len(g.ancestors(commit)); n < age {
				from, age = commit, n
			}
		}
	}
	return from
}

// line follows first parents from tip. It ends with the first commit that is in stop, if there is one.
func (g *Graph) line(tip string, stop map[string]bool) []string {
	line := []string{tip}
	for !stop[tip] && len(g.parents[tip]) > 0 && len(line) <= len(g.parents) {
		tip = g.parents[tip][0]
		line = append(line, tip)
	}
	return line
}
