// Package advisory holds what an agent submits and what the host publishes, as plain data. In the worker,
// package submission checks the one, compose makes the other from it, and render writes that for people.
package advisory

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"triagebox/internal/audit"
	"triagebox/internal/report"
)

// Version is the format of advisory.json.
const Version = 1

// Advisory is advisory.json.
type Advisory struct {
	Version     int         `json:"version" doc:"The format of this file: 1."`
	ReportID    string      `json:"report_id"`
	ReportTitle string      `json:"report_title,omitzero" doc:"Written by the reporter."`
	Repository  string      `json:"repository,omitzero" doc:"The web address of the code under triage."`
	Ref         string      `json:"ref,omitzero" doc:"The branch or tag that was triaged."`
	Commit      string      `json:"commit" doc:"Empty for a directory that is no git checkout."`
	FromCommit  bool        `json:"from_commit,omitzero" doc:"The source was that commit, and not a directory that may have changed since."`
	JobURL      string      `json:"job_url,omitzero"`
	Time        time.Time   `json:"time"`
	Model       string      `json:"model,omitzero" doc:"Absent when no model was used."`
	Cost        *audit.Cost `json:"cost,omitzero" doc:"Of the job's model calls. Absent when the policy has no prices."`
	Reviewer    string      `json:"reviewer,omitzero" doc:"Who decides, by the policy."`

	Verdict          Verdict     `json:"verdict" enum:"confirmed likely not_applicable needs_review" doc:"Set by the host."`
	Reason           string      `json:"verdict_reason" doc:"The host's reason for the verdict."`
	SubmittedVerdict Verdict     `json:"submitted_verdict,omitzero" enum:"confirmed likely not_applicable needs_review" doc:"What the agent said."`
	Disposition      Disposition `json:"disposition,omitzero" enum:"already_fixed invented intended unreachable out_of_scope dependency needs_information" doc:"What kind of answer it is."`
	Confidence       Confidence  `json:"confidence" enum:"low medium high" doc:"The agent's, or low when the host had to ask for review."`
	Summary          string      `json:"summary" doc:"The agent's words."`

	Claims        []Claim       `json:"claims,omitzero" doc:"The report's claims, as the agent weighed them."`
	Locations     []Location    `json:"locations" doc:"Best first. The host compared every location in this file with the source."`
	Absences      []Absence     `json:"absences,omitzero" doc:"What the host searched the source for, and did not find."`
	DataFlow      []Location    `json:"data_flow,omitzero" doc:"From the attacker's input to the flaw."`
	Preconditions []string      `json:"preconditions,omitzero"`
	CWE           []string      `json:"cwe,omitzero"`
	CVSS          *CVSS         `json:"cvss,omitzero"`
	Fix           string        `json:"fix,omitzero" doc:"The agent's change as an exact unified diff. It applies to the source, unless redaction altered it."`
	RejectedDiff  string        `json:"rejected_diff,omitzero" doc:"A diff of the agent's that is no fix, because it brings the flaw in or came with a dismissal."`
	Reproduction  *Reproduction `json:"reproduction,omitzero"`
	OpenQuestions []string      `json:"open_questions,omitzero"`
	DraftReply    string        `json:"draft_reply,omitzero" doc:"Never sent."`
	Evidence      []Evidence    `json:"evidence,omitzero" doc:"What the agent noted on the way."`

	Proof           []ProofCheck `json:"proof,omitzero" doc:"Each check of the verdict."`
	FurtherFindings []Finding    `json:"further_findings,omitzero" doc:"The other flaws of a report that holds several, most severe first."`

	Releases        []Release  `json:"releases,omitzero" doc:"The supported releases, newest first."`
	IntroducedIn    string     `json:"introduced_in,omitzero" doc:"The commit that brought the flaw in, if runs on it and on its parent show that."`
	FixedIn         string     `json:"fixed_in,omitzero" doc:"The commit that fixed the flaw, if runs on it and on its parent show that."`
	Bisection       *Bisection `json:"bisection,omitzero"`
	ReleasesLeftOut int        `json:"releases_left_out,omitzero" doc:"How many older releases the policy's max_releases left out."`
	ConfirmedAt     *Release   `json:"confirmed_at,omitzero" doc:"The release on which the flaw was proved, if that is not the ref."`
	CitedCommit     string     `json:"cited_commit,omitzero" doc:"The commit that the locations and the fix are about, if it is a release's."`

	Duplicates []Duplicate `json:"duplicates,omitzero" doc:"Earlier reports that are, or may be, about this flaw."`
	Comparison *Comparison `json:"comparison,omitzero"`

	Mentions    []Mention `json:"mentions,omitzero" doc:"What the report names, and whether the source has it. The missing come first, the weightiest at the top."`
	MentionsCut int       `json:"mentions_cut,omitzero" doc:"How many more it names, which a limit left out."`

	ModelRefusal string `json:"model_refusal,omitzero" doc:"The category under which the provider refused the work, if that left the triage unfinished. The report can then be triaged again."`

	Unread     []report.Unread `json:"unread,omitzero" doc:"Attachments that the agent could not read."`
	NothingRan string          `json:"nothing_ran,omitzero" doc:"Why nothing could be run: the policy's fetch or build failed."`

	Checks       Checks    `json:"checks" doc:"What the host made of the agent's facts."`
	Refused      []Attempt `json:"refused,omitzero" doc:"The first things that the job tried and was refused. audit.jsonl has them all."`
	RefusedTotal int64     `json:"refused_total" doc:"The number of refused attempts, without writes that were only sent back for mending."`
	Notices      []string  `json:"notices,omitzero" doc:"The host's remarks on the report and the source."`
}

// Checks sums up the host's work on the agent's facts.
type Checks struct {
	Citations  int      `json:"citations" doc:"How many citations matched the source."`
	Quotations int      `json:"quotations,omitzero" doc:"How many of those came with a quotation, which matched too."`
	Tried      int      `json:"tried,omitzero" doc:"How many drafts the agent tried with check_advisory."`
	SentBack   int      `json:"sent_back" doc:"How many submissions were refused over their facts."`
	Removed    []string `json:"removed,omitzero" doc:"What was still wrong in the accepted one, and so was taken out."`
}

// Attempt is something that the job tried and the host refused.
type Attempt struct {
	Boundary audit.Boundary `json:"boundary"`
	Target   string         `json:"target"`
	Reason   string         `json:"reason"`
	Count    int64          `json:"count"`
}

// JSON returns advisory.json.
func (a *Advisory) JSON() ([]byte, error) {
	// A program's output may hold bytes that are no UTF-8.
	out, err := json.Marshal(a, jsontext.AllowInvalidUTF8(true), jsontext.WithIndent("  "))
	return append(out, '\n'), err
}
