package advisory

import (
	"errors"

	"triagebox/templates"
)

// Verdict is the answer to a report.
type Verdict string

// The verdicts. Only the host grants Confirmed.
const (
	Confirmed     Verdict = "confirmed"
	Likely        Verdict = "likely"
	NotApplicable Verdict = "not_applicable"
	NeedsReview   Verdict = "needs_review"
)

// Confidence is how sure the agent says it is.
type Confidence string

// The levels of confidence.
const (
	Low    Confidence = "low"
	Medium Confidence = "medium"
	High   Confidence = "high"
)

// Disposition says what kind of answer a verdict is, and so what a person does next.
type Disposition string

// The dispositions.
const (
	AlreadyFixed     Disposition = "already_fixed"
	Invented         Disposition = "invented"
	Intended         Disposition = "intended"
	Unreachable      Disposition = "unreachable"
	OutOfScope       Disposition = "out_of_scope"
	Dependency       Disposition = "dependency"
	NeedsInformation Disposition = "needs_information"
)

// The tags below are the one source of both the host's limits and the published schemas. A field
// without omitzero is required; max counts characters, or a list's items; each limits a list's strings.

// Submission is the argument of submit_advisory.
type Submission struct {
	ReportID      string      `json:"report_id,omitzero" max:"256" doc:"Optional. If given, it must be this job's report."`
	Verdict       Verdict     `json:"verdict" enum:"confirmed likely not_applicable needs_review" doc:"confirmed: you reproduced the flaw, and send a reproducer and a fix. likely: the code shows the flaw. not_applicable: the code refutes the report. needs_review: you could not tell."`
	Disposition   Disposition `json:"disposition,omitzero" enum:"already_fixed invented intended unreachable out_of_scope dependency needs_information" doc:"Leave it out for a real flaw in this code. invented: the code that the report describes does not exist. intended: it works as designed. unreachable: no attacker's input gets there, or a guard stops it. dependency: the flaw is in another project's code. needs_information: only the reporter can settle it."`
	Release       string      `json:"release,omitzero" max:"256" doc:"Only for a flaw that is already fixed: the listed release that the report names. Your citations, reproducer and any fix are then about that release."`
	Confidence    Confidence  `json:"confidence" enum:"low medium high" doc:"How sure you are of the verdict."`
	Summary       string      `json:"summary" max:"4000" doc:"A few plain sentences: what is wrong or why nothing is, who can trigger it, and what they gain."`
	Claims        []Claim     `json:"claims,omitzero" max:"20" doc:"Each claim that the report makes, with the evidence on both sides."`
	Locations     []Location  `json:"locations,omitzero" max:"20" doc:"Where the flaw is, or the code that refutes it. Best first."`
	Absences      []Absence   `json:"absences,omitzero" max:"10" doc:"Names or code that the source does not hold. The host searches for each. A verdict needs a location or an absence."`
	DataFlow      []Location  `json:"data_flow,omitzero" max:"30" doc:"The steps from the attacker's input to the flaw, in order."`
	Preconditions []string    `json:"preconditions,omitzero" max:"20" each:"1000" doc:"What must be true for an attack to work."`
	CWE           []string    `json:"cwe,omitzero" max:"5" each:"16" doc:"Weaknesses, as in CWE-22. Best first."`
	CVSS          string      `json:"cvss,omitzero" max:"256" doc:"A vector that starts with CVSS:3.1/ or CVSS:4.0/. The host computes the score."`
	Fix           string      `json:"fix,omitzero" max:"65536" doc:"A unified diff against the pristine source, with paths from its root, that removes the flaw. Text edits to regular files only."`
	Reproducer    *Reproducer `json:"reproducer,omitzero" doc:"The host replays it on the pristine source, with no network, before and after the fix."`
	OpenQuestions []string    `json:"open_questions,omitzero" max:"20" each:"1000" doc:"What a person should find out."`
	DraftReply    string      `json:"draft_reply,omitzero" max:"4000" doc:"A reply to the reporter for a person to edit. It is never sent. Quote no source in it."`

	FurtherFindings []FurtherFinding `json:"further_findings,omitzero" max:"4" doc:"Only if the report holds several separate flaws: the others, one each."`

	Disagreement string `json:"disagreement,omitzero" max:"2000" doc:"What a second look at this submission objects to. It lowers the verdict to needs_review."`
	Unfinished   bool   `json:"unfinished,omitzero" doc:"There is no time to mend anything. The host accepts it at once as needs_review, without the parts that fail its checks."`
}

// FurtherFinding is one more flaw of the same report. It is checked alone, as the first one is.
type FurtherFinding struct {
	Verdict     Verdict     `json:"verdict" enum:"confirmed likely not_applicable needs_review"`
	Disposition Disposition `json:"disposition,omitzero" enum:"already_fixed invented intended unreachable out_of_scope dependency needs_information"`
	Summary     string      `json:"summary" max:"4000"`
	Locations   []Location  `json:"locations,omitzero" max:"20"`
	Absences    []Absence   `json:"absences,omitzero" max:"10"`
	CWE         []string    `json:"cwe,omitzero" max:"5" each:"16"`
	CVSS        string      `json:"cvss,omitzero" max:"256"`
	Fix         string      `json:"fix,omitzero" max:"65536" doc:"For this flaw alone, against the pristine source."`
	Reproducer  *Reproducer `json:"reproducer,omitzero"`
}

// Absence cites something that the source does not hold.
type Absence struct {
	Text string `json:"text" max:"500" doc:"A name, a path or a piece of code, exactly as the report spells it."`
	Path string `json:"path,omitzero" max:"4096" doc:"The file or directory to search. Leave it out to search all of the source."`
	Note string `json:"note,omitzero" max:"1000" doc:"Why it matters."`
}

// Location cites lines of the source.
type Location struct {
	Path    string `json:"path" max:"4096" doc:"A regular file, from the root of the source. For a dependency's file, the path by which a command reads it."`
	Line    int    `json:"line" doc:"The first line, counted from 1."`
	EndLine int    `json:"end_line,omitzero" doc:"The last line, if there are several."`
	Quote   string `json:"quote,omitzero" max:"4000" doc:"The text at these lines, without line numbers."`
	Note    string `json:"note,omitzero" max:"1000" doc:"Why the lines matter."`
	// The tag host keeps a field out of the agent's schema.
	Dependency bool `json:"dependency,omitzero" host:"true" doc:"The file is not in the source, but in what the job installed or built."`
}

// Claim is one thing that the report asserts.
type Claim struct {
	Claim   string  `json:"claim" max:"1000" doc:"The claim, in one sentence."`
	Status  string  `json:"status" enum:"holds refuted unknown" doc:"What the evidence shows."`
	For     []Point `json:"for,omitzero" max:"10" doc:"Evidence for the claim."`
	Against []Point `json:"against,omitzero" max:"10" doc:"Evidence against the claim."`
}

// Point is one piece of evidence about a claim.
type Point struct {
	Text     string    `json:"text" max:"1000" doc:"What you saw."`
	Location *Location `json:"location,omitzero" doc:"Where you saw it."`
}

// Reproducer is a self-contained demonstration of the flaw.
type Reproducer struct {
	Files   []ReproducerFile `json:"files,omitzero" max:"10" doc:"New files to put in /work. None may replace a source file."`
	Command string           `json:"command" max:"4000" doc:"A shell command, run in /work. With the fix applied it must exit with status 0."`
	Sign    string           `json:"sign,omitzero" max:"200" doc:"The marker: one line of exact text that the output holds only when the flaw is triggered. Required, unless hangs is true."`
	Hangs   bool             `json:"hangs,omitzero" doc:"True if the flaw is that the command never ends. The host stops it, so add no timeout of your own."`
}

// ReproducerFile is a text file of a reproducer.
type ReproducerFile struct {
	Path    string `json:"path" max:"4096" doc:"From /work."`
	Content string `json:"content" max:"32768" doc:"The whole file."`
}

// Evidence is the argument of add_evidence: a finding noted on the way.
type Evidence struct {
	ReportID  string     `json:"report_id,omitzero" max:"256" doc:"Optional. If given, it must be this job's report."`
	Summary   string     `json:"summary" max:"2000" doc:"What you found."`
	Locations []Location `json:"locations,omitzero" max:"10" doc:"The lines that show it."`
	Output    string     `json:"output,omitzero" max:"8000" doc:"The output of a command that shows it."`
}

// ErrFinal refuses a write after the accepted submission. Only its text reaches the agent.
var ErrFinal = errors.New("the advisory is final, so this job takes no more writes")

// Findings returns the submission's own finding, and then the further ones.
func (s *Submission) Findings() []FurtherFinding {
	own := FurtherFinding{s.Verdict, s.Disposition, s.Summary, s.Locations, s.Absences, s.CWE, s.CVSS, s.Fix, s.Reproducer}
	return append([]FurtherFinding{own}, s.FurtherFindings...)
}

// SubmissionSchema returns the JSON Schema of a Submission.
func SubmissionSchema() []byte { return templates.Must("submission.schema.json") }

// EvidenceSchema returns the JSON Schema of Evidence.
func EvidenceSchema() []byte { return templates.Must("evidence.schema.json") }
