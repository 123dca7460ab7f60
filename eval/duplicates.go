package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"triagebox/internal/similar"
)

const (
	// targetPaired is the least share of pairs whose other text is a candidate.
	targetPaired = 90
	// shownCandidates is how many an advisory lists without proof.
	shownCandidates = 3
)

// candidates returns the CVEs closest to the report, going by the texts alone, and those of them that an advisory would list without proof.
func candidates(report string, queue []entry) (cves, listed []string) {
	earlier := make([]similar.Profile, len(queue))
	for i, e := range queue {
		earlier[i].Words = similar.WordsOf(e.text)
	}
	for _, m := range similar.Closest(similar.Profile{Words: similar.WordsOf(report)}, earlier, shownCandidates) {
		if cves = append(cves, queue[m.Index].cve); m.Alike {
			listed = append(listed, queue[m.Index].cve)
		}
	}
	return cves, listed
}

// outcome is what came of a pair with its other text in the queue, without it, and in another project's queue. In the
// last two, any candidate is wrong.
type outcome struct {
	pair
	place                      rank
	listed, unrelated, foreign []string
}

// tryPair takes the other project from the first of others that has one.
func tryPair(p pair, others []pair) outcome {
	closest, listed := candidates(p.text, p.queue)
	o := outcome{pair: p, place: rank(slices.Index(closest, p.cve) + 1), listed: listed}
	isSame := func(e entry) bool { return e.cve == p.cve }
	_, o.unrelated = candidates(p.text, slices.DeleteFunc(slices.Clone(p.queue), isSame))
	for _, other := range others {
		if other.part == p.part && other.project.name != p.project.name && !slices.ContainsFunc(other.queue, isSame) {
			_, o.foreign = candidates(p.text, other.queue)
			break
		}
	}
	return o
}

// writeRow returns how many of the pairs had their other text listed.
func writeRow(table io.Writer, name string, outcomes []outcome) (listed int) {
	var closest, unrelated, foreign int
	var queues []int
	projects := map[project]bool{}
	for _, o := range outcomes {
		projects[o.project], queues = true, append(queues, len(o.queue))
		closest, unrelated, foreign = closest+min(1, int(o.place)), unrelated+min(1, len(o.unrelated)), foreign+min(1, len(o.foreign))
		if slices.Contains(o.listed, o.cve) {
			listed++
		}
	}
	slices.Sort(queues)
	n := len(outcomes)
	fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\t%s\t%s\n", name, len(projects), queues[n/2],
		share(closest, n), share(listed, n), share(unrelated, n), share(foreign, n))
	return listed
}

// measureDuplicates writes a line for each pair, and then a row for each part, for each database in it, and for the
// added databases together.
func measureDuplicates(pairs []pair, out io.Writer) error {
	rows := map[string][]outcome{}
	for i, p := range pairs {
		o := tryPair(p, slices.Concat(pairs[i:], pairs[:i]))
		in := []string{p.part, p.part + ", " + p.project.database}
		if p.project.isAdded() {
			in = append(in, p.part+" and added")
		}
		for _, row := range in {
			rows[row] = append(rows[row], o)
		}
		fmt.Fprintf(out, "CVE-%-12s %-6s place %v of %d, %d listed, and %d without it: %s\n", p.cve, p.part, o.place, len(p.queue), len(o.listed), len(o.unrelated), p.project)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\npairs\tprojects\tmedian queue\tamong the three closest\tand listed\tanother flaw is listed\tanother project's is")
	var missed error
	for _, row := range slices.Sorted(maps.Keys(rows)) {
		if listed := writeRow(table, row, rows[row]); row == partUnseen && 100*listed < targetPaired*len(rows[row]) {
			missed = fmt.Errorf("under %d%% of unseen pairs have their other text among the candidates", targetPaired)
		}
	}
	return errors.Join(table.Flush(), missed)
}
