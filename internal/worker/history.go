package worker

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/gitref"
	"triagebox/internal/worker/compose"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/releases"
	"triagebox/internal/worker/render"
	"triagebox/internal/worker/submission"
	"triagebox/internal/worker/workermsg"
)

// tree returns the files of a commit, or of the source under triage for "".
func (s *server) tree(ctx context.Context, commit string) (fs.FS, error) {
	if commit == "" {
		return s.source, nil
	}
	dir, err := workermsg.Tree.Call(ctx, s.supervisor, commit, nil)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return root.FS(), nil
}

func (s *server) commits(ctx context.Context, query gitref.Query) (string, error) {
	var list strings.Builder
	_, err := workermsg.History.Call(ctx, s.supervisor, query, &list)
	return list.String(), err
}

// history returns the given commits and their ancestors.
func (s *server) history(ctx context.Context, tips ...string) (*releases.Graph, error) {
	list, err := s.commits(ctx, gitref.Query{Tips: tips})
	return releases.ParseGraph(list), err
}

// since returns the first few commits between that one and the source under triage that edit any of the
// paths, oldest first. It returns none if the history can't be had.
func (s *server) since(ctx context.Context, commit string, paths []string) (later []string) {
	tip := s.permit.Job.Commit
	if !gitref.IsID(commit) || !gitref.IsID(tip) || commit == tip {
		return nil
	}
	list, _ := s.commits(ctx, gitref.Query{Tips: []string{tip}, Since: commit, Paths: paths})
	for line := range strings.Lines(list) {
		id, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		later = append(later, id)
	}
	slices.Reverse(later)
	return later[:min(len(later), 6)]
}

// holds says whether the history of the source under triage can be had, and holds the commit.
func (s *server) holds(ctx context.Context, commit string) bool {
	tip := s.permit.Job.Commit
	if !gitref.IsID(commit) || !gitref.IsID(tip) {
		return false
	}
	g, err := s.history(ctx, tip)
	return err == nil && g.Contains(tip, commit)
}

func (s *server) repository() releases.Repository {
	job := s.permit.Job
	return releases.Repository{
		Triaged: gitref.Named{Ref: job.Ref, Commit: job.Commit}, Releases: job.Releases, Named: job.Named, MaxReleases: job.Target.MaxReleases,
		Bisect: job.Bisect, Budget: job.Target.BisectTimeout.Duration, Test: job.Target.Test,
		Run: s.replayOnce, Tree: s.tree, History: s.history,
	}
}

func nameReleases(_ context.Context, n workermsg.Naming, _ io.Writer) ([]gitref.Named, error) {
	return releases.Named(n.Report, n.Releases), nil
}

// offerReleases lets a submission be about a listed release.
func (s *server) offerReleases(ctx context.Context) {
	job := s.permit.Job
	if len(job.Releases) == 0 {
		return
	}
	s.receiver.Named = func() (refs []string) {
		for _, n := range job.Named {
			refs = append(refs, n.Ref)
		}
		return refs
	}
	s.receiver.Release = func(name string) (submission.Tree, error) {
		n, ok := releases.Find(job.Releases, name)
		if !ok {
			return submission.Tree{}, fmt.Errorf("%.100q is not a listed release; the newest is %q", name, job.Releases[0].Ref)
		}
		tree, err := s.tree(ctx, n.Commit)
		return submission.Tree{Source: tree, Commit: n.Commit}, err
	}
}

// judgeReleases is the step that runs the top finding's reproducer on other commits.
func (s *server) judgeReleases(ctx context.Context, a *advisory.Advisory) {
	if r := s.repository(); !judgeEarlier(ctx, r, s.receiver.Accepted(), a) {
		releases.Survey(ctx, r, a)
	}
}

// judgeEarlier says whether the top finding turned out to be about a release, and has then set its verdict.
func judgeEarlier(ctx context.Context, r releases.Repository, in *submission.Accepted, a *advisory.Advisory) bool {
	var cited *gitref.Named
	if n, ok := releases.Find(r.Releases, in.Submission.Release); ok && in.Tree.Commit != "" {
		cited, a.CitedCommit = &n, n.Commit
	}
	top := slices.IndexFunc(in.Submission.Findings(), func(f advisory.FurtherFinding) bool { return f.Summary == a.Summary })
	if compose.Doubt(in, max(top, 0)) != "" || !releases.Earlier(ctx, r, a, cited) {
		return false
	}
	if a.Confidence = in.Submission.Confidence; a.Verdict == advisory.NeedsReview {
		a.Confidence = advisory.Low
	}
	return true
}

// feedback tells the agent what would become of a draft, which may be about a release.
func (s *server) feedback(ctx context.Context, in *submission.Accepted, facts compose.Facts, left int) string {
	a, r := compose.Advisory(in, facts), s.repository()
	r.MaxReleases, r.Bisect = 0, false // no verdict depends on those runs
	if !judgeEarlier(ctx, r, in, a) {
		return compose.Feedback(in, facts, left)
	}
	words := fmt.Sprintf("If you submit this, the verdict is %s. %s\n", a.Verdict, a.Reason)
	for _, c := range a.Proof {
		words += fmt.Sprintf("- %s: %s. %s\n", c.ID, c.Status, c.Detail)
	}
	return words + fmt.Sprintf("\nNothing was submitted: call submit_advisory for that. Checks left: %d.", left)
}

func (s *server) retest(ctx context.Context, request workermsg.RetestRequest, _ io.Writer) (done workermsg.Retested, err error) {
	saved, err := releases.ReadSaved(request.Saved)
	if err != nil {
		return done, err
	}
	s.permit.Job, s.replayOnce = request.Job, proof.Remember(s.replay)
	timed, cancel := context.WithDeadlineCause(ctx, request.Until, errOutOfTime)
	defer cancel()
	r := releases.Retest(timed, s.repository(), saved, request.Refs)
	r.Repository, r.JobURL, r.Time = request.Job.WebURL, request.Job.URL, time.Now().UTC().Truncate(time.Second)
	hide := request.Job.Secrets.Redact
	r.ReportID = hide(r.ReportID)
	rows := slices.Concat(r.Releases, []advisory.Retested{r.Original}, r.FurtherOriginals)
	for i, row := range rows {
		rows[i].Ref, rows[i].Reason, rows[i].TestsDetail = hide(row.Ref), hide(row.Reason), hide(row.TestsDetail)
	}
	r.Original = rows[copy(r.Releases, rows)]
	copy(r.FurtherOriginals, rows[len(r.Releases)+1:])
	status, passed := releases.Outcome(r)
	kept := workermsg.Advisory{Verdict: string(status), Summary: render.RetestHeadline(status, passed)}
	if kept.Files, err = render.RetestFiles(r, kept.Summary); err != nil {
		return done, err
	}
	for _, row := range r.Releases {
		s.log(fmt.Sprintf("%s: %s; tests: %s", row.Ref, strings.TrimSuffix(fmt.Sprintf("%s, as %s", row.Status, row.Reason), ", as "), row.Tests))
	}
	_, err = workermsg.Keep.Call(ctx, s.supervisor, kept, nil)
	return workermsg.Retested{ReportID: r.ReportID, Passed: passed}, err
}
