package backtest

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"triagebox/internal/dossier"
	"triagebox/internal/text"
	"triagebox/internal/worker/workermsg"
)

// figures is the table of results, with its header.
func (s *Score) figures() [][3]string {
	rows := [][3]string{{"Figure", "Measured", "95% interval"}}
	share := func(name, of string, s Share) {
		row := [3]string{name, "no " + of, ""}
		if s.Of > 0 {
			row[1] = fmt.Sprintf("%d of %d %s (%.1f%%)", s.Count, s.Of, of, 100*float64(s.Count)/float64(s.Of))
			row[2] = fmt.Sprintf("%.1f%% to %.1f%%", 100*s.Low, 100*s.High)
		}
		rows = append(rows, row)
	}
	amount := func(name string, a Amount, show func(float64) string) {
		row := [3]string{name, show(a.Mean) + " a job, " + show(a.Total) + " in all", ""}
		if a.High > 0 {
			row[2] = show(a.Low) + " to " + show(a.High)
		}
		rows = append(rows, row)
	}
	share("wrong dismissals", "valid reports", s.WrongDismissals)
	share("wrong acceptances", "invalid reports", s.WrongAcceptances)
	share("left for review", "verdicts", s.LeftForReview)
	share("failed", "cases", s.Failed)
	if s.Cost != nil {
		amount("cost", *s.Cost, func(f float64) string { return fmt.Sprintf("%.3f %s", f, s.Currency) })
	} else {
		rows = append(rows, [3]string{"cost", "unknown: the policy has no [[cost.prices]]", ""})
	}
	amount("tokens", s.Tokens, func(f float64) string { return fmt.Sprintf("%.0f", f) })
	amount("time", s.Seconds, func(f float64) string { return time.Duration(f * 1e9).Round(100 * time.Millisecond).String() })
	return rows
}

func (s *Score) remarks() (remarks []string) {
	if s.Model == "" && s.Tokens.Total == 0 {
		remarks = append(remarks, "No model was asked, since the policy has no [inference] table.")
	}
	if s.LeftOut > 0 {
		remarks = append(remarks, fmt.Sprintf("Cases left out, since their outcome is unknown or they are duplicates: %d.", s.LeftOut))
	}
	if s.Undated > 0 {
		remarks = append(remarks, fmt.Sprintf(`Cases with no date or commit: %d. They ran on the source as it is now, which may hold their fix: add the column "arrived".`, s.Undated))
	}
	if s.UndatedRefs > 0 {
		remarks = append(remarks, fmt.Sprintf(`Cases with a branch or tag, and no date: %d. A branch's tip may hold their fix: fill in "arrived", or give a commit's id.`, s.UndatedRefs))
	}
	return remarks
}

// finding says what is wrong with a case and which of its files shows it, or returns nothing.
func (r Ran) finding() (what, file string) {
	switch {
	case r.Verdict == "":
		return "failed: " + text.Line(r.Failure, 300), dossier.PageFile
	case r.Miss && r.Truth == Valid:
		return "wrongly dismissed", workermsg.FileMarkdown
	case r.Miss:
		return "wrongly accepted as " + string(r.Verdict), workermsg.FileMarkdown
	}
	return "", ""
}

// print is for a terminal. dir is where the results are.
func (s *Score) print(out io.Writer, dir string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	for _, row := range s.figures() {
		fmt.Fprintln(table, strings.Join(row[:], "\t"))
	}
	fmt.Fprintln(table)
	for _, r := range s.Cases {
		if what, file := r.finding(); r.Seconds > 0 && what != "" {
			fmt.Fprintf(table, "%s: %s\n    %s\n", text.Line(r.Report, 200), what, filepath.Join(dir, r.Results, file))
		} else if what != "" {
			fmt.Fprintf(table, "%s: %s\n", text.Line(r.Report, 200), what)
		}
	}
	for _, remark := range s.remarks() {
		fmt.Fprintln(table, remark)
	}
	_ = table.Flush() // the same is in the files
}

// markdown holds no text of a report or an agent. A name of results is safe as it is.
func (s *Score) markdown() []byte {
	page := []byte("# Backtest\n\n")
	for i, row := range s.figures() {
		if page = fmt.Appendf(page, "| %s |\n", strings.Join(row[:], " | ")); i == 0 {
			page = append(page, "|---|---|---|\n"...)
		}
	}
	page = append(page, '\n')
	for _, r := range s.Cases {
		what, file := r.finding()
		switch what, _, _ = strings.Cut(what, ":"); {
		case what == "":
		case r.Seconds == 0:
			page = fmt.Appendf(page, "- `%s`: %s before its job began\n", r.Results, what)
		default:
			page = fmt.Appendf(page, "- [`%s`](%[1]s/%s): %s\n", r.Results, file, what)
		}
	}
	for _, remark := range s.remarks() {
		page = fmt.Appendf(page, "\n%s\n", remark)
	}
	return page
}
