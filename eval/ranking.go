package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"text/tabwriter"

	"triagebox/internal/analysis"
)

// The least share of cases with a fixed file first, and among the first five.
const targetFirst, targetTopFive = 60, 85

// targetWrong is the greatest share of cases with a missing mention of something that is there.
const targetWrong = 2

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

// scores is one row of the table.
type scores struct {
	ours, baseline tally
	// missing counts the advisories with a missing mention, and wrong those with one that is there.
	missing, wrong int
}

// measure is what one case scored.
type measure struct {
	ours, baseline rank
	missing, wrong []string
}

func (s *scores) add(m measure) {
	s.ours.add(m.ours)
	s.baseline.add(m.baseline)
	s.missing += min(1, len(m.missing))
	s.wrong += min(1, len(m.wrong))
}

func measureRanking(ctx context.Context, s *store, cases []testCase, out io.Writer) error {
	const row = "%-20s %-6s %9v %5v  %s%s\n"
	totals := map[string]scores{}
	fmt.Fprintf(out, "\n"+row, "advisory", "part", "triagebox", "BM25", "repository", "")
	for _, c := range cases {
		m, err := measureCase(ctx, s, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.id, err)
		}
		remark := ""
		if len(m.missing) > 0 {
			remark = fmt.Sprintf("  missing: %q, of which there: %q", m.missing, m.wrong)
		}
		fmt.Fprintf(out, row, c.id, c.part, m.ours, m.baseline, c.repository, remark)
		for _, name := range []string{c.part, c.part + ", " + c.language} {
			total := totals[name]
			total.add(m)
			totals[name] = total
		}
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\ncases\tfirst\ttop five\tBM25 first\tBM25 top five\ta missing mention\tone that is there")
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		t := totals[name]
		n := t.ours.cases
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", name, share(t.ours.first, n), share(t.ours.topFive, n),
			share(t.baseline.first, n), share(t.baseline.topFive, n), share(t.missing, n), share(t.wrong, n))
	}
	return errors.Join(table.Flush(), totals[partUnseen].check())
}

// check holds the scores against the targets.
func (s scores) check() error {
	var ranking, mentions error
	if !s.ours.meetsTargets() {
		ranking = fmt.Errorf("on unseen cases the ranking misses its targets of %d%% first and %d%% in the top five", targetFirst, targetTopFive)
	}
	if 100*s.wrong > targetWrong*s.ours.cases {
		mentions = fmt.Errorf("over %d%% of unseen cases have a missing mention of something that is there", targetWrong)
	}
	return errors.Join(ranking, mentions)
}

func measureCase(ctx context.Context, s *store, c testCase) (m measure, err error) {
	report, err := s.prose(ctx, c)
	if err != nil {
		return m, err
	}
	r, err := s.open(ctx, c.repository, c.fix)
	if err != nil {
		return m, err
	}
	fixed, err := r.fixedFiles(ctx, c)
	if err != nil {
		return m, err
	}
	dir, err := s.tree(ctx, r, c.vulnerable)
	if err != nil {
		return m, err
	}
	result, err := analysis.Analyze(ctx, dir, report)
	if err != nil {
		return m, err
	}
	var leads []string
	for _, lead := range result.Leads {
		leads = append(leads, lead.Path)
	}
	if m.missing, m.wrong, err = checkMissing(dir, result.Mentions); err != nil {
		return m, err
	}
	ranked, err := rankBM25(dir, report, c.language)
	m.ours, m.baseline = rankOf(leads, fixed), rankOf(ranked, fixed)
	return m, err
}
