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
	"triagebox/internal/host/sandbox"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
	"triagebox/internal/worker/workermsg"
)

// loaded is a job with its report and its source, and a sandbox over them for the script.
type loaded struct {
	*isolated
	// report is report.json.
	report   []byte
	snapshot source.Info
	notices  []string
	box      *sandbox.Sandbox
}

// load brings in the report and the source.
func (i *isolated) load(ctx context.Context) (*loaded, error) {
	l := &loaded{isolated: i}
	if err := l.loadReport(ctx); err != nil {
		return nil, err
	}
	if err := l.loadSource(ctx); err != nil {
		return nil, err
	}
	spec, err := l.specFor(ctx, "", false)
	if err != nil {
		return nil, err
	}
	if l.box, err = l.host.Open(l.scriptSpec(spec, l.dir.Path(projectDir), l.dir.Path(reportDir))); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *loaded) fetchReport(ctx context.Context) (report.Raw, error) {
	if l.tracker == nil {
		return report.ReadNamedFile(l.desc.ReportFile)
	}
	request := tracker.Request{
		ID: l.desc.ReportID, Job: l.dir.Name(), JobURL: l.url(), Force: l.desc.Force, Deadline: l.deadline,
		Subject: l.target.Name + "@" + l.desc.Ref, Log: func(line string) { l.log.Printf("%s", line) },
	}
	if l.desc.Webhook {
		request.Webhook = l.desc.Pipeline.PipelineID
	}
	if err := l.dir.syncJournal(); err != nil { // Fetch claims the report
		return report.Raw{}, err
	}
	fetched, err := l.tracker.Fetch(ctx, request)
	if err != nil {
		return report.Raw{}, err
	}
	l.journal.recipient.Fingerprint = fetched.Fingerprint
	fetched.Raw.ID = l.desc.ReportID
	return fetched.Raw, l.checkpoint()
}

func (l *loaded) loadReport(ctx context.Context) error {
	raw, err := l.fetchReport(ctx)
	if err != nil {
		return err
	}
	parsed, err := ask(ctx, l.worker, workermsg.Parse, raw)
	if err == nil && parsed.Report == nil {
		err = errors.New("the worker returned none")
	}
	if err != nil {
		return Refuse("can't read the report: %v", err)
	}
	r := parsed.Report
	r.ID = cmp.Or(raw.ID, r.ID) // the host picks the report, whatever its text says
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := writeReport(l.dir.Path(reportDir), data, parsed.Files); err != nil {
		return fmt.Errorf("can't store the report: %w", err)
	}
	l.report = data
	l.predicate().Report = dossier.Report{ID: r.ID, Title: text.Line(r.Title, 200), Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(data))}
	l.records.host(audit.Files, audit.Allow, "report "+r.ID, "loaded read-only, "+l.predicate().Report.Digest)
	l.log.Printf("report %q: %q", r.ID, l.predicate().Report.Title)
	l.notice("report", r.Notices)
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

func (l *loaded) notice(about string, notices []string) {
	for _, n := range notices[:min(len(notices), 20)] {
		l.log.Printf("note on the %s: %q", about, text.Line(n, 400))
	}
	l.notices = append(l.notices, notices...)
}

// origin is where the code under triage comes from.
func (l *loaded) origin() (origin source.Origin, err error) {
	origin = l.desc.Project
	if l.ownProject() {
		return origin, nil
	}
	origin.Commit, origin.Ref = "", cmp.Or(l.desc.Ref, l.target.Ref)
	origin.Project = cmp.Or(l.target.Repository, origin.Project)
	if l.target.TokenFile != "" {
		origin.Username = cmp.Or(l.target.Username, "triagebox")
		origin.Token, err = policy.ReadSecret(l.target.TokenFile)
	}
	return origin, err
}

func (l *loaded) loadSource(ctx context.Context) error {
	origin, err := l.origin()
	if err != nil {
		return err
	}
	if l.snapshot, err = l.take(ctx, origin, sourceDir, l.target.Source); err != nil {
		return err
	}
	if l.snapshot.Files == 0 {
		return Refuse("the source holds no files: check its directory or ref, and source.exclude in the policy")
	}
	name := cmp.Or(origin.Project, filepath.Base(origin.Dir))
	l.predicate().Source = dossier.Source{Repository: name, Commit: l.snapshot.Commit}
	l.records.host(audit.Files, audit.Allow, "source "+name, "loaded read-only at "+l.snapshot.Commit)
	l.log.Printf("source %s at %s: %d files", name, l.snapshot.Commit, l.snapshot.Files)
	l.notice("source", l.snapshot.Notices)
	if l.ownProject() {
		return nil
	}
	// What the target excludes is kept out of the project's overlay too.
	options := policy.Source{Exclude: l.target.Exclude, MaxSize: l.policy.Source.MaxSize, Submodules: l.policy.Source.Submodules}
	_, err = l.take(ctx, l.desc.Project, projectDir, options)
	return err
}

// take makes one snapshot, in as many attempts as the job asked for.
func (l *loaded) take(ctx context.Context, origin source.Origin, name string, options policy.Source) (source.Info, error) {
	dest, scratch := l.dir.Path(name), l.dir.Path(scratchDir)
	for attempt := 1; ; attempt++ {
		if err := errors.Join(empty(dest), empty(scratch)); err != nil {
			return source.Info{}, err
		}
		info, err := source.Snapshot(ctx, origin, dest, source.Options{
			Source: options, Owner: l.dir.sandboxUID(), Scratch: scratch,
			Skip: slices.Concat(l.desc.Skip, l.policy.CredentialFiles(), []string{l.policy.StateDir}),
		})
		if err == nil || attempt >= l.desc.SourceAttempts || ctx.Err() != nil {
			return info, err
		}
		l.log.Printf("%v; trying again", err)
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
