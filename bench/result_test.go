package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
)

// unit writes a value, which is in seconds or in bytes.
type unit func(float64) string

func seconds(v float64) string {
	switch {
	case v >= 1:
		return fmt.Sprintf("%.2f s", v)
	case v >= 0.1:
		return fmt.Sprintf("%.0f ms", v*1e3)
	case v >= 0.001:
		return fmt.Sprintf("%.2f ms", v*1e3)
	}
	return fmt.Sprintf("%.0f µs", v*1e6)
}

func megabytes(v float64) string { return fmt.Sprintf("%.1f MB", v/1e6) }

// series has one value for each round.
type series struct {
	name   string
	values []float64
}

func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := q * float64(len(sorted)-1)
	below := int(at)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (sorted[above]-sorted[below])*(at-float64(below))
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// contender does its work once, and returns what it measured.
type contender struct {
	name string
	once func() float64
}

// interleave runs every contender once to warm up, and then once a round. They take turns to go first.
func interleave(rounds int, contenders ...contender) []series {
	all := make([]series, len(contenders))
	for i, c := range contenders {
		all[i].name = c.name
		c.once()
	}
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			all[i].values = append(all[i].values, contenders[i].once())
		}
	}
	return all
}

// result is a line of the summary.
type result struct {
	work, method string
	unit         unit
	// The first series is ours, and the second is the baseline, if there is one. Any others are for reference.
	series []series
	// limit bounds the ratio to the baseline, or our value where there is none. Zero is no target.
	limit float64
	// parts says what our value is made of.
	parts []series
}

func (r result) ratio(i int) float64 { return median(r.series[0].values) / median(r.series[i].values) }

func (r result) target() (target, verdict string) {
	if r.limit == 0 {
		return "none", ""
	}
	value, target := median(r.series[0].values), r.unit(r.limit)
	if len(r.series) > 1 {
		value, target = r.ratio(1), fmt.Sprintf("%g×", r.limit)
	}
	if value <= r.limit {
		return "at most " + target, "met"
	}
	return "at most " + target, "MISSED"
}

func (r result) spread(s series) string {
	at := func(q float64) string { return r.unit(quantile(s.values, q)) }
	return fmt.Sprintf("median %s\tquartiles %s to %s\trange %s to %s", at(0.5), at(0.25), at(0.75), at(0), at(1))
}

func (r result) details() string {
	lines := []string{fmt.Sprintf("  %s\t%s\t", r.series[0].name, r.spread(r.series[0]))}
	for _, part := range r.parts {
		lines = append(lines, fmt.Sprintf("    %s\t%s\t", part.name, r.spread(part)))
	}
	for i := 1; i < len(r.series); i++ {
		lines = append(lines, fmt.Sprintf("  %s\t%s\tratio %.2f×", r.series[i].name, r.spread(r.series[i]), r.ratio(i)))
	}
	return strings.TrimSuffix(r.work+": "+r.method, ": ") + "\n" + align(lines)
}

func summary(results []result) string {
	lines := []string{"Work\tMedian\tBaseline\tMedian\tRatio\tTarget\tResult"}
	for _, r := range results {
		baseline := "\t\t"
		if len(r.series) > 1 {
			baseline = fmt.Sprintf("%s\t%s\t%.2f×", r.series[1].name, r.unit(median(r.series[1].values)), r.ratio(1))
		}
		target, verdict := r.target()
		lines = append(lines, strings.Join([]string{r.work, r.unit(median(r.series[0].values)), baseline, target, verdict}, "\t"))
	}
	return align(lines)
}

func align(lines []string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, strings.Join(lines, "\n"))
	_ = w.Flush() // a Builder can't fail
	return out.String()
}

func TestTargetsAreJudgedOnMedians(t *testing.T) {
	ours, theirs := series{"ours", []float64{900, 2e6, 4e6, 9e9}}, series{"theirs", []float64{2e6}}
	for _, c := range []struct {
		series []series
		limit  float64
		want   string
	}{
		{[]series{ours, theirs}, 1.5, "at most 1.5× met"},
		{[]series{ours, theirs}, 1.4, "at most 1.4× MISSED"},
		{[]series{ours}, 3e6, "at most 3.0 MB met"},
		{[]series{ours}, 2e6, "at most 2.0 MB MISSED"},
		{[]series{ours}, 0, "none "},
	} {
		if target, verdict := (result{unit: megabytes, series: c.series, limit: c.limit}).target(); target+" "+verdict != c.want {
			t.Errorf("got %q and %q, want %q", target, verdict, c.want)
		}
	}
}

func TestInterleaveDropsTheWarmUpAndTakesTurns(t *testing.T) {
	var calls float64
	next := func() float64 { calls++; return calls }
	got := interleave(2, contender{"a", next}, contender{"b", next})
	if !slices.Equal(got[0].values, []float64{3, 6}) || !slices.Equal(got[1].values, []float64{4, 5}) {
		t.Errorf("got %v", got)
	}
}
