package backtest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"triagebox/internal/admin/batch"
	"triagebox/internal/dossier"
	"triagebox/internal/host/job"
	"triagebox/internal/report"
	"triagebox/internal/tracker"
)

// plan returns a job for each case.
func (o *Options) plan(ctx context.Context, cases []Case) (jobs []batch.Job, err error) {
	// The policy's MCP servers and releases are of today.
	blind := *o.Job.Policy
	blind.MCP, blind.Source.Releases, blind.Targets = nil, nil, slices.Clone(blind.Targets)
	for i := range blind.Targets {
		blind.Targets[i].Releases = nil
	}
	var faults []error
	var names batch.Names
	seen := map[dossier.Input]*Case{}
	for i := range cases {
		j, err := o.jobOf(ctx, &cases[i])
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", cases[i].place(), err))
			continue
		}
		if first := seen[*j.Description.Input]; first != nil { // as "412" and "#412" are
			faults = append(faults, fmt.Errorf("%s: it is the case of %s again, and would count twice: keep one", cases[i].place(), first.place()))
		}
		seen[*j.Description.Input] = &cases[i]
		j.Name = names.Take(j.Name, func(name string) bool { return name == ScoreFile || name == PageFile })
		j.Description.Policy = &blind
		jobs = append(jobs, j)
	}
	return jobs, joinFaults(faults)
}

func (c *Case) place() string {
	if c.line == 0 {
		return "report " + c.Report
	}
	return fmt.Sprint("line ", c.line)
}

// path is where a cell points to, from the table's directory.
func (o *Options) path(cell string) string {
	if cell = strings.ReplaceAll(cell, `\`, "/"); filepath.IsAbs(cell) {
		return filepath.Clean(cell)
	}
	return filepath.Join(filepath.Dir(o.Table), cell)
}

func (o *Options) jobOf(ctx context.Context, c *Case) (j batch.Job, err error) {
	var content string
	if _, statErr := os.Stat(o.path(c.Report)); o.Table == "" || errors.Is(statErr, fs.ErrNotExist) && o.mayBeIssue(c.Report) {
		j, content, err = o.fromTracker(ctx, c)
	} else {
		j, content, err = o.fromFile(ctx, c)
	}
	if err != nil {
		return j, err
	}
	if c.undated && c.Arrived.IsZero() && c.Ref == "" {
		return j, errors.New("it has neither the day on which it arrived nor a commit")
	}
	d := &j.Description
	if err := o.setSource(d, c); err != nil {
		return j, err
	}
	// A case runs again if any of this changes. The agent gets an id that says nothing, as a file's name might.
	digest := sha256.Sum256(fmt.Appendln(nil, content, c.Arrived.Unix(), d.Ref, d.Project.Ref, d.Target, d.Image, o.Job.Project.Dir, c.Source, d.Policy.Digest, o.Step.Args))
	d.ReportID, d.Input = fmt.Sprintf("%s%x", batch.CasePrefix, digest[:5]), &dossier.Input{File: d.ReportFile, Digest: fmt.Sprintf("sha256:%x", digest)}
	return j, nil
}

func (o *Options) fromFile(ctx context.Context, c *Case) (j batch.Job, content string, err error) {
	f, err := batch.List(ctx, o.path(c.Report), report.ReadNamedFile)
	if err != nil {
		return j, "", err
	} else if len(f.Findings) != 1 {
		return j, "", fmt.Errorf("%q has %d findings, and a case is one report", f.Path, len(f.Findings))
	}
	j = batch.Job{Name: f.Findings[0].ID, Description: o.Job, Read: func(ctx context.Context) (report.Raw, error) {
		raw, err := f.Reader(1)(ctx)
		raw.Name, raw.AsArrived = "report"+filepath.Ext(raw.Name), true
		return raw, err
	}}
	j.Description.ReportFile = f.Path
	return j, f.Findings[0].Digest, nil
}

// setSource points a job at the code as it was: in a local repository, or else in that of a target.
func (o *Options) setSource(d *job.Description, c *Case) error {
	d.Project.Before, d.Project.Ref, d.Target = c.Arrived, cmp.Or(c.Ref, d.Project.Ref), cmp.Or(c.Target, d.Target)
	if c.Source != "" {
		d.Project.Dir = o.path(c.Source)
	}
	if d.Project.Dir != "" {
		return nil
	}
	target, err := job.ChooseTarget(d.Policy, *d, func() (tracker.Hints, error) { return c.hints, nil })
	switch {
	case err != nil:
		return fmt.Errorf("%w; here, add --target or --source", err)
	case target.TokenFile == "":
		return errors.New("nothing says where the code is: add --source with a clone of it, or give the policy's target a repository and a token_file")
	}
	d.Target, d.Ref, d.Project.Ref = target.Name, d.Project.Ref, ""
	d.Project.BaseURL, d.Project.Connection = d.Policy.GitLab.URL, d.Policy.GitLab.Connection
	return nil
}
