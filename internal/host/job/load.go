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
	"strings"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/gitref"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/host/snapshot"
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
	reading  *reading
	review   *report.Review
	snapshot snapshot.Info
	past     workermsg.Past
	// saved is the advisory.json of a retest. notPassed is set once a local one has shown no working fix.
	saved     []byte
	notPassed error
	notices   []string
	box       *sandbox.Sandbox
	// noEnvironment says why the policy's fetch or build failed, if one did.
	noEnvironment string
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
	spec, err := l.loadEnvironment(ctx)
	if err != nil {
		return nil, err
	}
	spec.ReadOnly = append(spec.ReadOnly, l.loadReleases(ctx)...)
	if l.box, err = l.host.Open(l.scriptSpec(spec, l.dir.Path(projectDir), l.dir.Path(reportDir))); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *loaded) fetchReport(ctx context.Context) (report.Raw, error) {
	if l.desc.Report != nil {
		return *l.desc.Report, nil
	}
	if l.tracker == nil {
		return report.ReadNamedFile(l.desc.ReportFile)
	}
	request := tracker.Request{
		ID: l.desc.ReportID, Job: l.dir.Name(), JobURL: l.url(), Force: l.desc.Force, Deadline: l.replayCutoff(l.policy.Agent.ReplayTimeout.Duration),
		Target: l.target.Name, TargetAsked: l.desc.Target != "", Ref: l.desc.Ref, Log: l.say,
	}
	if l.desc.Retest != nil {
		request.Retest = l.desc.Ref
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
	fetched.Raw.ID, l.review = l.desc.ReportID, fetched.Review
	if fetched.Retest != nil {
		l.journal.recipient.Retest, l.saved = &tracker.RetestResult{Ref: fetched.Ref}, append([]byte{}, fetched.Retest.Advisory...)
	} else if l.desc.Retest != nil {
		return report.Raw{}, Refuse("this tracker keeps no reproducer, so TRIAGE_RETEST has none to replay: run `triagebox retest` on the triage's results")
	}
	return fetched.Raw, cmp.Or(l.checkpoint(), l.switchRef(fetched.Ref))
}

// switchRef takes the ref that the tracker names, which has weighed the job's own.
func (l *loaded) switchRef(ref string) (err error) {
	if ref == "" || ref == l.desc.Ref {
		return nil
	}
	if err := gitref.Check(ref); err != nil {
		return err
	}
	l.log.Printf("using the ref %s, as was asked for this report; TRIAGE_REF or an internal note `triagebox: ref NAME` changes that", ref)
	l.repository.Close()
	l.desc.Ref = ref
	l.repository, err = l.openRepository()
	return err
}

func (l *loaded) loadReport(ctx context.Context) (err error) {
	if l.desc.Retest != nil && l.tracker == nil {
		l.saved, err = readSaved(l.desc.ReportFile)
		return err
	}
	raw, err := l.fetchReport(ctx)
	if err != nil || l.saved != nil {
		return err
	}
	parsed, err := l.parse(ctx, raw)
	if err == nil && parsed.Report == nil {
		err = errors.New("the worker returned none")
	}
	if err != nil {
		return Refuse("can't read the report: %v", err)
	}
	r := parsed.Report
	r.ID = cmp.Or(l.desc.ReportID, r.ID) // the host picks the report, whatever its text says
	r.Review = l.review
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := writeReport(l.dir.Path(reportDir), data, parsed.Files); err != nil {
		return fmt.Errorf("can't store the report: %w", err)
	}
	l.report, l.reading = data, l.watchReading(parsed)
	l.predicate().Report = dossier.Report{ID: r.ID, Input: l.desc.Input, Title: text.Line(r.Title, 200), Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(data))}
	l.records.host(audit.Files, audit.Allow, "report "+r.ID, "loaded read-only, "+l.predicate().Report.Digest)
	l.log.Printf("report %q: %q", r.ID, l.predicate().Report.Title)
	l.notice("report", r.Notices)
	for _, u := range r.Unread[:min(len(r.Unread), 20)] {
		l.log.Printf("can't be read: %.100q: %.300q", u.Name, u.Reason)
	}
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
