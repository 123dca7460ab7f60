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

// candidates returns the CVEs that a job with no model would list for the report, going by the texts alone.
func candidates(report string, queue []entry) (cves []string) {
	earlier := make([]similar.Profile, len(queue))
	for i, e := range queue {
		earlier[i].Words = similar.WordsOf(e.text)
	}
	for _, m := range similar.Closest(similar.Profile{Words: similar.WordsOf(report)}, earlier, shownCandidates) {
		if m.Score >= similar.Close {
			cves = append(cves, queue[m.Index].cve)
		}
	}
	return cves
}

// measureDuplicates asks twice for each pair: with its other text in the queue, and without. In the second, any candidate is wrong.
func measureDuplicates(pairs []pair, out io.Writer) error {
	type counts struct {
		pairs, among, first, unrelated int
		projects                       map[string]bool
		queues                         []int
	}
	totals := map[string]*counts{}
	for _, p := range pairs {
		if totals[p.part] == nil {
			totals[p.part] = &counts{projects: map[string]bool{}}
		}
		t := totals[p.part]
		t.pairs, t.projects[p.project], t.queues = t.pairs+1, true, append(t.queues, len(p.queue))
		place := rank(slices.Index(candidates(p.text, p.queue), p.cve) + 1)
		if place > 0 {
			t.among++
		}
		if place == 1 {
			t.first++
		}
		others := slices.DeleteFunc(slices.Clone(p.queue), func(e entry) bool { return e.cve == p.cve })
		wrong := candidates(p.text, others)
		t.unrelated += min(1, len(wrong))
		fmt.Fprintf(out, "CVE-%-16s %-6s place %v of %d in %s; without it, %d candidates\n", p.cve, p.part, place, len(p.queue), p.project, len(wrong))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\npairs\tprojects\tmedian queue\ta candidate\tthe first\tanother flaw gets a candidate")
	for _, part := range slices.Sorted(maps.Keys(totals)) {
		t := totals[part]
		slices.Sort(t.queues)
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\t%s\n", part, len(t.projects), t.queues[t.pairs/2],
			share(t.among, t.pairs), share(t.first, t.pairs), share(t.unrelated, t.pairs))
	}
	var missed error
	if t := totals[partUnseen]; t != nil && 100*t.among < targetPaired*t.pairs {
		missed = fmt.Errorf("under %d%% of unseen pairs have their other text among the candidates", targetPaired)
	}
	return errors.Join(table.Flush(), missed)
}
