package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"

	"triagebox/internal/analysis"
)

// The least share of cases with a fixed file first, and among the first five.
const targetFirst, targetTopFive = 60, 85

// rank is the place of the first fixed file, from 1. Zero means that none is listed.
type rank int

func rankOf(ranked, fixed []string) rank {
	return rank(1 + slices.IndexFunc(ranked, func(name string) bool { return slices.Contains(fixed, name) }))
}

func (r rank) String() string {
	if r == 0 {
		return "-"
	}
	return strconv.Itoa(int(r))
}

type tally struct{ cases, first, topFive int }

func (t *tally) add(r rank) {
	t.cases++
	if r == 1 {
		t.first++
	}
	if r >= 1 && r <= 5 {
		t.topFive++
	}
}

func (t tally) meetsTargets() bool {
	return 100*t.first >= targetFirst*t.cases && 100*t.topFive >= targetTopFive*t.cases
}

func measureRanking(ctx context.Context, s *store, cases []testCase, out io.Writer) error {
	const all, row = "all", "%-14s %-4s %9v %5v  %s\n"
	parts := []string{partA, partB, all}
	var ours, baseline [3]tally
	fmt.Fprintf(out, "\n"+row, "advisory", "part", "triagebox", "BM25", "repository")
	for _, c := range cases {
		ourRank, baseRank, err := rankCase(ctx, s, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.id, err)
		}
		fmt.Fprintf(out, row, c.id, c.part(), ourRank, baseRank, c.repository)
		for _, part := range []string{c.part(), all} {
			ours[slices.Index(parts, part)].add(ourRank)
			baseline[slices.Index(parts, part)].add(baseRank)
		}
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\ncases\tfirst\ttop five\tBM25 first\tBM25 top five")
	for i, part := range parts {
		n := ours[i].cases
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", part,
			share(ours[i].first, n), share(ours[i].topFive, n), share(baseline[i].first, n), share(baseline[i].topFive, n))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if !ours[slices.Index(parts, all)].meetsTargets() {
		return fmt.Errorf("the ranking misses its targets of %d%% first and %d%% in the top five", targetFirst, targetTopFive)
	}
	return nil
}

func rankCase(ctx context.Context, s *store, c testCase) (ours, baseline rank, err error) {
	report, err := s.prose(ctx, c.id)
	if err != nil {
		return 0, 0, err
	}
	r, err := s.open(ctx, c.repository, c.fix)
	if err != nil {
		return 0, 0, err
	}
	fixed, err := r.fixedFiles(ctx, c)
	if err != nil {
		return 0, 0, err
	}
	dir, err := s.tree(ctx, r, c.vulnerable)
	if err != nil {
		return 0, 0, err
	}
	result, err := analysis.Analyze(ctx, dir, report)
	if err != nil {
		return 0, 0, err
	}
	var leads []string
	for _, lead := range result.Leads {
		leads = append(leads, lead.Path)
	}
	ranked, err := rankBM25(dir, report)
	return rankOf(leads, fixed), rankOf(ranked, fixed), err
}
