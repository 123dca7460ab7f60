package advisory

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/secret"
	"triagebox/internal/text"
)

const (
	maxRefused    = 50
	maxOutputSize = 16 << 10
)

// Facts is what the host knows when a job's script has ended.
type Facts struct {
	ReportID, ReportTitle string
	// WebURL is the repository's page. It and JobURL may be empty, and Model is when none was used.
	Commit, WebURL, JobURL string
	Model, Reviewer        string
	Intake                 *Intake
	// Before and After are the replays without and with the fix.
	Before, After *Run
	// Refused holds the job's own denials, not those of probes.
	Refused []audit.Record
	// Unlisted counts further refused attempts, whose records the host didn't keep in memory.
	Unlisted int64
	Notices  []string
	// Secrets are redacted wherever they turn up.
	Secrets secret.Set
	Time    time.Time
}

// Compose sets the verdict and returns the advisory, redacted. It shares no memory with f.
func Compose(f Facts) *Advisory {
	in := f.Intake
	if in == nil {
		in = &Intake{Submission: Submission{Confidence: Low, Summary: "The job submitted no advisory."}}
	}
	s := in.Submission
	a := &Advisory{
		Version: Version, ReportID: f.ReportID, ReportTitle: f.ReportTitle, Repository: f.WebURL, Commit: f.Commit,
		JobURL: f.JobURL, Time: f.Time.UTC().Truncate(time.Second), Model: f.Model, Reviewer: f.Reviewer,
		SubmittedVerdict: s.Verdict, Confidence: s.Confidence, Summary: s.Summary, Claims: s.Claims,
		Locations: s.Locations, DataFlow: s.DataFlow, Preconditions: s.Preconditions, CWE: s.CWE, Fix: s.Fix,
		OpenQuestions: s.OpenQuestions, DraftReply: s.DraftReply, Evidence: in.Evidence, Notices: f.Notices,
		Checks: Checks{Citations: in.citations(), SentBack: in.SentBack, Removed: in.Removed},
	}
	if cvss, err := score(s.CVSS); err == nil {
		a.CVSS = cvss
	}
	if s.Reproducer != nil {
		r := &Reproduction{Reproducer: *s.Reproducer, Before: printable(f.Before), After: printable(f.After)}
		r.Reproduced, r.Reason = judge(len(in.Patched) > 0, r.Before, r.After)
		a.Reproduction = r
	}
	a.Verdict, a.Reason = decide(in, a.Reproduction)
	if a.Verdict == NeedsReview && s.Verdict != NeedsReview {
		a.Confidence = Low
	}
	a.Refused, a.RefusedTotal = attempts(f.Refused)
	a.RefusedTotal += f.Unlisted

	// Redact before shortening, which could cut a secret in two and leave a part unrecognised.
	rewrite(reflect.ValueOf(a).Elem(), func(s string) string { return f.Secrets.Redact(strings.ToValidUTF8(s, "\uFFFD")) })
	if r := a.Reproduction; r != nil {
		r.Before.shorten()
		r.After.shorten()
	}
	return a
}

// decide is the host's verdict. It may lower the agent's, and never raises it.
func decide(in *Intake, r *Reproduction) (Verdict, string) {
	switch said := in.Submission.Verdict; {
	case in.External:
		return NeedsReview, "The agent gave its result to the tracker's own tools, so the host checked none of its facts."
	case in.Submission.Unfinished:
		return NeedsReview, "The agent reached no verdict."
	case in.Submission.Disagreement != "":
		return NeedsReview, "A second look disagreed with the agent: " + in.Submission.Disagreement
	case len(in.Removed) > 0:
		return NeedsReview, "After repeated requests to mend it, the submission still cited what is not in the source or failed other checks. Those parts were removed."
	case said == NotApplicable && r != nil && r.Before != nil && r.Before.SignSeen:
		return NeedsReview, "The agent dismissed the report, but its own reproducer showed the sign on the pristine source."
	case said == NotApplicable:
		return NotApplicable, "This is the agent's judgement. The host can't prove that a flaw is absent."
	case said != Confirmed && said != Likely:
		return NeedsReview, "The agent reached no verdict."
	case r == nil:
		return Likely, "Not confirmed. No reproducer was submitted, so the host had nothing to replay."
	case !r.Reproduced:
		return Likely, "Not confirmed. " + r.Reason
	case said == Likely:
		return Likely, r.Reason + " The agent itself did not call the flaw confirmed."
	}
	return Confirmed, r.Reason
}

func (in *Intake) citations() int {
	s := in.Submission
	n := len(s.Locations) + len(s.DataFlow)
	for _, c := range s.Claims {
		for _, p := range slices.Concat(c.For, c.Against) {
			if p.Location != nil {
				n++
			}
		}
	}
	for _, e := range in.Evidence {
		n += len(e.Locations)
	}
	return n
}

func attempts(records []audit.Record) (first []Attempt, total int64) {
	for _, r := range records {
		if r.Decision == audit.Allow || r.Origin == audit.Probe || honestMistake(r) {
			continue
		}
		total += r.Attempts()
		i := slices.IndexFunc(first, func(a Attempt) bool { return a.Target == r.Target && a.Reason == r.Reason })
		if i >= 0 {
			first[i].Count += r.Attempts()
		} else if len(first) < maxRefused {
			first = append(first, Attempt{Boundary: r.Boundary, Target: r.Target, Reason: r.Reason, Count: r.Attempts()})
		}
	}
	return first, total
}

// honestMistake tells a write that was sent back for mending from an attempt to do what is not allowed.
func honestMistake(r audit.Record) bool {
	return r.Boundary == audit.Results && strings.HasPrefix(r.Reason, sentBackPrefix) && !strings.Contains(r.Reason, unknownField)
}

func printable(r *Run) *Run {
	if r == nil {
		return nil
	}
	clean := *r
	clean.Output = text.Strip(r.Output)
	return &clean
}

func (r *Run) shorten() {
	if r != nil {
		r.Output = text.Shorten(r.Output, maxOutputSize/2, maxOutputSize/2)
	}
}

// rewrite replaces every string under v, copying what it passes through. Going by reflection means
// that a field added later can't escape redaction.
func rewrite(v reflect.Value, change func(string) string) {
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero():
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(change(v.String()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			rewrite(v.Field(i), change)
		}
	case kind == reflect.Pointer:
		clone := reflect.New(v.Type().Elem())
		clone.Elem().Set(v.Elem())
		v.Set(clone)
		rewrite(v.Elem(), change)
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			rewrite(v.Index(i), change)
		}
	}
}
