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

// candidates returns the CVEs closest to the report, going by the texts alone, and how many of them an advisory would list without proof.
func candidates(report string, queue []entry) (cves []string, listed int) {
	earlier := make([]similar.Profile, len(queue))
	for i, e := range queue {
		earlier[i].Words = similar.WordsOf(e.text)
	}
	for _, m := range similar.Closest(similar.Profile{Words: similar.WordsOf(report)}, earlier, shownCandidates) {
		if cves = append(cves, queue[m.Index].cve); m.Alike {
			listed++
		}
	}
	return cves, listed
}

// measureDuplicates asks for each pair with its other text in the queue, without it, and in another project's queue.
// In the last two, any candidate is wrong.
func measureDuplicates(pairs []pair, out io.Writer) error {
	type counts struct {
		pairs, closest, listed, unrelated, foreign int
		projects                                   map[string]bool
		queues                                     []int
	}
	totals := map[string]*counts{}
	for i, p := range pairs {
		if totals[p.part] == nil {
			totals[p.part] = &counts{projects: map[string]bool{}}
		}
		t := totals[p.part]
		t.pairs, t.projects[p.project], t.queues = t.pairs+1, true, append(t.queues, len(p.queue))
		closest, listed := candidates(p.text, p.queue)
		place := rank(slices.Index(closest, p.cve) + 1)
		if t.closest += min(1, int(place)); place > 0 && int(place) <= listed {
			t.listed++
		}
		_, wrong := candidates(p.text, slices.DeleteFunc(slices.Clone(p.queue), func(e entry) bool { return e.cve == p.cve }))
		t.unrelated += min(1, wrong)
		for _, next := range slices.Concat(pairs[i:], pairs[:i]) {
			if next.part == p.part && next.project != p.project {
				_, listed := candidates(p.text, next.queue)
				t.foreign += min(1, listed)
				break
			}
		}
		fmt.Fprintf(out, "CVE-%-12s %-6s place %v of %d, %d listed, and %d without it: %s\n", p.cve, p.part, place, len(p.queue), listed, wrong, p.project)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\npairs\tprojects\tmedian queue\tamong the three closest\tand listed\tanother flaw is listed\tanother project's is")
	for _, part := range slices.Sorted(maps.Keys(totals)) {
		t := totals[part]
		slices.Sort(t.queues)
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\t%s\t%s\n", part, len(t.projects), t.queues[t.pairs/2],
			share(t.closest, t.pairs), share(t.listed, t.pairs), share(t.unrelated, t.pairs), share(t.foreign, t.pairs))
	}
	var missed error
	if t := totals[partUnseen]; t != nil && 100*t.listed < targetPaired*t.pairs {
		missed = fmt.Errorf("under %d%% of unseen pairs have their other text among the candidates", targetPaired)
	}
	return errors.Join(table.Flush(), missed)
}
