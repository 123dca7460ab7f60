package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/courier/mcp"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
	"triagebox/internal/worker"
)

// advise turns the agent's submission into the host's advisory.
func (j *job) advise(ctx context.Context, outcome worker.Outcome) error {
	facts := j.facts(outcome.Intake)
	if replay := outcome.Intake.Replay(); replay != nil {
		// Replays take minutes. A crash during them costs the confirmation and not the advisory.
		facts.Before = &advisory.Run{Problem: "the job was stopped during the replay"}
		if err := j.owe(facts, outcome.Calls); err != nil {
			return err
		}
		if err := j.journal.save(j.dir); err != nil {
			return err
		}
		facts.Before, facts.After = j.replayBoth(ctx, replay)
	}
	if err := j.owe(facts, outcome.Calls); err != nil {
		return err
	}
	if j.tracker == nil && len(outcome.Calls) > 0 {
		j.log.Printf("%d held writes to MCP servers were not sent, since a local triage posts nothing", len(outcome.Calls))
	}
	j.log.Printf("verdict: %s", j.predicate().Verdict)
	return context.Cause(ctx)
}

// owe writes the advisory and makes it the job's delivery, in place of the notice of failure.
func (j *job) owe(facts advisory.Facts, calls []tracker.Call) error {
	d, err := j.writeAdvisory(facts)
	if owed := j.journal.Delivery; err == nil && owed != nil {
		d.Job, d.JobURL, d.ReportID, d.Fingerprint, d.Access = owed.Job, owed.JobURL, owed.ReportID, owed.Fingerprint, owed.Access
		d.Calls = mcp.RedactCalls(calls, j.secrets)
		j.journal.Delivery = d
	}
	return err
}

// withhold keeps an advisory in the results, for whoever looks into the job, and posts none of it.
func (j *job) withhold(intake *advisory.Intake, cause error) error {
	if intake == nil {
		return cause
	}
	j.notices = append(j.notices, "This advisory was not posted: "+text.Line(cause.Error(), 200))
	_, err := j.writeAdvisory(j.facts(intake))
	return errors.Join(cause, err)
}

func (j *job) facts(intake *advisory.Intake) advisory.Facts {
	p := j.predicate()
	refused, unlisted := j.records.refusals()
	facts := advisory.Facts{
		ReportID: p.Report.ID, ReportTitle: p.Report.Title, Commit: j.snapshot.Commit, WebURL: j.snapshot.WebURL,
		JobURL: j.jobURL(), Reviewer: p.Reviewer, Intake: intake, Notices: j.notices, Secrets: j.secrets, Time: time.Now().UTC(),
		Refused: refused, Unlisted: unlisted,
	}
	if p.Usage.Requests > 0 {
		facts.Model = p.Model
	}
	return facts
}

// writeAdvisory adds the advisory's files to the results, and returns it as a tracker takes it.
func (j *job) writeAdvisory(facts advisory.Facts) (*tracker.Delivery, error) {
	a := advisory.Compose(facts)
	data, err := a.JSON()
	if err != nil {
		return nil, err
	}
	sarif, err := a.SARIF()
	if err != nil {
		return nil, err
	}
	d := &tracker.Delivery{Verdict: string(a.Verdict), Commit: a.Commit, Markdown: a.Markdown(), Advisory: data}
	_ = os.Remove(j.dir.Path(ballastFile))
	write := func(name string, data []byte) error {
		return os.WriteFile(filepath.Join(j.dir.Results(), name), data, 0o644)
	}
	if err := errors.Join(write("advisory.json", data), write("advisory.md", []byte(d.Markdown)), write("advisory.sarif", sarif)); err != nil {
		return nil, fmt.Errorf("can't write the advisory: %w", err)
	}
	j.predicate().Verdict, j.predicate().Summary = d.Verdict, text.Line(a.Summary, 2000)
	return d, nil
}
