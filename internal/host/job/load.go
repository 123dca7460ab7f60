package job

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"triagebox/internal/audit"
	"triagebox/internal/courier/source"
	"triagebox/internal/host/dossier"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
)

// load brings in the report and the source, and opens the job's sandbox over them.
func (j *job) load(ctx context.Context) (err error) {
	if err := j.loadReport(ctx); err != nil {
		return err
	}
	if err := j.loadSource(ctx); err != nil {
		return err
	}
	if j.box, err = j.host.Open(j.spec(j.dir.Path(sourceDir), j.dir.Path(projectDir), j.dir.Path(reportDir))); err != nil {
		return err
	}
	j.phase = loaded
	return j.journal.save(j.dir)
}

func (j *job) fetchReport(ctx context.Context) (report.Raw, error) {
	if j.tracker == nil {
		return report.ReadFile(j.desc.ReportFile)
	}
	request := tracker.Request{
		ID: j.desc.ReportID, Job: j.dir.Name(), JobURL: j.jobURL(), Force: j.desc.Force, Deadline: j.deadline,
		Subject: j.target.Name + "@" + j.desc.Ref, Log: func(line string) { j.log.Printf("%s", line) },
	}
	if j.desc.Webhook {
		request.Webhook = j.desc.Pipeline.PipelineID
	}
	fetched, err := j.tracker.Fetch(ctx, request)
	if err != nil {
		return report.Raw{}, err
	}
	j.journal.Delivery.Fingerprint = fetched.Fingerprint
	fetched.Raw.ID = j.desc.ReportID
	return fetched.Raw, j.journal.save(j.dir)
}

func (j *job) loadReport(ctx context.Context) error {
	raw, err := j.fetchReport(ctx)
	if err != nil {
		return err
	}
	parsed, err := j.worker.Parse(ctx, raw)
	if err != nil {
		return Refuse("can't read the report: %v", err)
	}
	r := parsed.Report
	r.ID = cmp.Or(raw.ID, r.ID) // the host picks the report, whatever its text says
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := writeReport(j.dir.Path(reportDir), data, parsed.Files); err != nil {
		return fmt.Errorf("can't store the report: %w", err)
	}
	j.grant.ReportID, j.grant.Report = r.ID, data
	j.predicate().Report = dossier.Report{ID: r.ID, Title: text.Line(r.Title, 200), Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(data))}
	j.records.host(audit.Files, audit.Allow, "report "+r.ID, "loaded read-only, "+j.predicate().Report.Digest)
	j.log.Printf("report %q: %q", r.ID, j.predicate().Report.Title)
	j.notice("report", r.Notices)
	return nil
}

// writeReport stores attachments as they are, under names that can't leave their directory.
func writeReport(dir string, data []byte, files []report.File) error {
	attachments := filepath.Join(dir, "attachments")
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "report.json"), data, 0o444), os.Mkdir(attachments, 0o755)); err != nil {
		return err
	}
	for _, f := range files {
		if !filepath.IsLocal(f.Name) || strings.Contains(f.Name, "/") {
			return fmt.Errorf("an attachment has the name %q", f.Name)
		}
		if err := os.WriteFile(filepath.Join(attachments, f.Name), f.Data, 0o444); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) notice(about string, notices []string) {
	for _, n := range notices[:min(len(notices), 20)] {
		j.log.Printf("note on the %s: %q", about, text.Line(n, 400))
	}
	j.notices = append(j.notices, notices...)
}

// origin is where the code under triage comes from.
func (j *job) origin() (origin source.Origin, err error) {
	origin = j.desc.Project
	if j.ownProject() {
		return origin, nil
	}
	origin.Commit, origin.Ref = "", cmp.Or(j.desc.Ref, j.target.Ref)
	origin.Project = cmp.Or(j.target.Repository, origin.Project)
	if j.target.TokenFile != "" {
		origin.Username = cmp.Or(j.target.Username, "triagebox")
		origin.Token, err = policy.ReadSecret(j.target.TokenFile)
	}
	return origin, err
}

func (j *job) loadSource(ctx context.Context) error {
	origin, err := j.origin()
	if err != nil {
		return err
	}
	if j.snapshot, err = j.take(ctx, origin, sourceDir, j.target.Source); err != nil {
		return err
	}
	if j.snapshot.Files == 0 {
		return Refuse("the source holds no files: check its directory or ref, and source.exclude in the policy")
	}
	name := cmp.Or(origin.Project, filepath.Base(origin.Dir))
	j.predicate().Source = dossier.Source{Repository: name, Commit: j.snapshot.Commit}
	j.records.host(audit.Files, audit.Allow, "source "+name, "loaded read-only at "+j.snapshot.Commit)
	j.log.Printf("source %s at %s: %d files", name, j.snapshot.Commit, j.snapshot.Files)
	j.notice("source", j.snapshot.Notices)
	if j.ownProject() {
		return nil
	}
	// What the target excludes is kept out of the project's overlay too.
	options := policy.Source{Exclude: j.target.Exclude, MaxSize: j.policy.Source.MaxSize, Submodules: j.policy.Source.Submodules}
	_, err = j.take(ctx, j.desc.Project, projectDir, options)
	return err
}

// take makes one snapshot, in as many attempts as the job asked for.
func (j *job) take(ctx context.Context, origin source.Origin, name string, options policy.Source) (source.Info, error) {
	dest, scratch := j.dir.Path(name), j.dir.Path(scratchDir)
	for attempt := 1; ; attempt++ {
		if err := errors.Join(empty(dest), empty(scratch)); err != nil {
			return source.Info{}, err
		}
		info, err := source.Snapshot(ctx, origin, dest, source.Options{
			Source: options, Owner: j.dir.sandboxUID(), Scratch: scratch,
			Skip: slices.Concat(j.desc.Skip, j.policy.CredentialFiles(), []string{j.policy.StateDir}),
		})
		if err == nil || attempt >= j.desc.SourceAttempts || ctx.Err() != nil {
			return info, err
		}
		j.log.Printf("%v; trying again", err)
	}
}

// empty keeps the directory itself, which the worker holds open.
func empty(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err
}
