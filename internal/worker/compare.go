package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/report"
	"triagebox/internal/similar"
	"triagebox/internal/text"
	"triagebox/internal/worker/duplicates"
	"triagebox/internal/worker/workermsg"
)

// maxListing is how long a job waits for a tracker to list its reports.
const maxListing = 2 * time.Minute

// compare finds the other reports about the advisory's flaw. Nothing that goes wrong in it fails the job.
func (s *server) compare(ctx context.Context, a *advisory.Advisory) {
	job := s.permit.Job
	var r report.Report
	_ = json.Unmarshal(s.permit.Report, &r) // this worker wrote it
	words := []string{job.Secrets.Redact(r.Title), job.Secrets.Redact(similar.SummaryOf(a)), job.Secrets.Redact(text.Clip(r.Text(), 64<<10))}
	a.Comparison = &advisory.Comparison{Status: "done", Words: string(similar.WordsOf(words...))}
	if !job.HasOthers {
		return
	}
	query := similar.Query{
		Profile: similar.ProfileOf(a), Repository: job.WebURL, OnlyRepository: job.OnlyRepository,
		Proved: a.Verdict == advisory.Confirmed, Until: time.Now().Add(maxListing),
	}
	if deadline, _ := ctx.Deadline(); deadline.Before(query.Until) {
		query.Until = deadline
	}
	data, _ := json.Marshal(query) // plain data
	var answer bytes.Buffer
	var candidates []similar.Candidate
	_, err := workermsg.Closest.Call(ctx, s.supervisor, data, &answer)
	if err == nil {
		err = json.Unmarshal(answer.Bytes(), &candidates)
	}
	if err == nil {
		ours := duplicates.Report{Advisory: a, Source: s.source, Commit: job.Commit, Run: s.replay, Since: s.since, Holds: s.holds}
		a.Duplicates, a.Comparison.Later = ours.Compare(ctx, candidates)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		a.Comparison.Status, a.Comparison.Reason = string(advisory.NotRun), text.Line(err.Error(), 400)
		s.log("comparison with earlier reports: not run: " + a.Comparison.Reason)
	}
	for _, d := range a.Duplicates {
		s.log("compared with report " + d.ReportID + ": " + d.Reason)
	}
}
