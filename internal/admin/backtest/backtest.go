// Package backtest triages a team's past reports, and scores the verdicts against their known outcomes. Each
// case is a local job, so nothing is posted.
package backtest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"triagebox/internal/admin/batch"
	"triagebox/internal/advisory"
)

// The files that a backtest writes beside its cases' results.
const (
	ScoreFile = "backtest.json"
	PageFile  = "backtest.md"
)

// Options says what to test.
type Options struct {
	batch.Options
	// Table is the absolute path of the CSV. Without it, the cases are those whose outcome the tracker has recorded.
	Table string
	Dates DateOrder
}

// Run checks every case before it starts a job. It writes the score even if some jobs fail.
func Run(ctx context.Context, o Options) (*Score, error) {
	cases, err := o.cases(ctx)
	if err != nil {
		return nil, err
	}
	score := &Score{Version: 1}
	known := slices.DeleteFunc(slices.Clone(cases), func(c Case) bool { return c.Truth == Unknown })
	if score.LeftOut = len(cases) - len(known); len(known) == 0 {
		return nil, errors.New("no case has a known outcome: write valid or invalid in the table, or record outcomes in the tracker with an internal note")
	}
	for _, c := range cases {
		// No agent may find a report in the source. One that is left out may be a duplicate of its own.
		if info, err := os.Stat(o.path(c.Report)); o.Table != "" && err == nil && !info.IsDir() {
			o.Job.Skip = append(o.Job.Skip, o.path(c.Report))
		}
	}
	jobs, err := o.plan(ctx, known)
	if err != nil {
		return nil, err
	}
	b, err := batch.Open(o.Options)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	if triage, _ := b.Contents(); triage != "" {
		return nil, fmt.Errorf("%s holds the results of a triage, which must not mix with cases: give the backtest an --out of its own", triage)
	}
	results, err := b.Run(ctx, jobs)
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		score.add(known[i], jobs[i], result)
	}
	score.sum()
	score.print(o.Log, o.Out)
	data, err := json.MarshalIndent(score, "", "  ")
	return score, errors.Join(err, b.Write(ScoreFile, append(data, '\n')), b.Write(PageFile, score.markdown()))
}

func (o *Options) cases(ctx context.Context) (cases []Case, err error) {
	if o.Table == "" {
		return o.recorded(ctx)
	}
	data, err := os.ReadFile(o.Table)
	if err == nil {
		cases, err = ReadCases(data, o.Dates)
	}
	if err != nil {
		return nil, fmt.Errorf("can't read the cases in %s:\n%w", o.Table, err)
	}
	return cases, nil
}

func (s *Score) add(c Case, j batch.Job, result batch.Result) {
	r := Ran{Case: c, Results: j.Name}
	if c.Arrived.IsZero() && c.Ref == "" && c.Source == "" {
		s.Undated++
	}
	if d := result.Dossier; d != nil {
		r.Commit, r.Verdict = d.Source.Commit, advisory.Verdict(d.Verdict)
		if c.Arrived.IsZero() && r.Commit != "" && !strings.HasPrefix(r.Commit, strings.ToLower(c.Ref)) {
			s.UndatedRefs++
		}
		r.Tokens, r.Seconds = d.Usage.Tokens.Total(), d.Ended.Sub(d.Started).Seconds()
		if s.Model = cmp.Or(s.Model, d.Model); d.Cost != nil {
			r.Cost, s.Currency = d.Cost.Amount, d.Cost.Currency
		}
	}
	if result.Err != nil {
		r.Verdict, r.Failure = "", result.Err.Error()
	}
	s.Cases = append(s.Cases, r)
}
