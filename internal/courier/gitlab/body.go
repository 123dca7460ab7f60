package gitlab

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"triagebox/internal/inert"
	"triagebox/internal/text"
)

// The note's first line is the ledger, and a line follows for each advisory.json. Text that an agent wrote lies
// between the first advisoryStart and the last advisoryEnd, both of which the host writes, so it can imitate
// neither to any effect. An advisory that has another below it ends at a marker with its own digest, which it
// can't contain.
const (
	markerPrefix  = "<!-- triagebox:"
	ledgerPrefix  = markerPrefix + "ledger "
	savedPrefix   = markerPrefix + "saved "
	markerSuffix  = " -->"
	advisoryStart = "\n" + markerPrefix + "advisory" + markerSuffix + "\n\n"
	advisoryEnd   = "\n\n" + markerPrefix + "end" + markerSuffix

	placeholderText = "This note is reserved for an automated update."

	ledgerVersion = 1
	maxReason     = 600
	// maxNote is a little under GitLab's limit, since later jobs add lines.
	maxNote = 985_000
)

// parseLedger reads a note that is known to be by our user, and internal.
func parseLedger(body string) (*ledger, error) {
	first, rest, _ := strings.Cut(strings.ReplaceAll(body, "\r", ""), "\n")
	data, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(strings.TrimPrefix(first, ledgerPrefix), markerSuffix))
	var l ledger
	if err != nil || json.Unmarshal(data, &l) != nil || l.Version != ledgerVersion {
		return nil, fmt.Errorf("triagebox's note was edited by hand, or written by a newer version (this one reads version %d): delete the note, or upgrade", ledgerVersion)
	}
	head, rest, _ := strings.Cut(rest, advisoryStart)
	rest = rest[:max(strings.LastIndex(rest, advisoryEnd), 0)]
	for line := range strings.Lines(head) {
		if fields := strings.Split(line, " "); strings.HasPrefix(line, savedPrefix) && len(fields) == 6 {
			job, _ := base64.StdEncoding.DecodeString(fields[2])
			k := kept{job: string(job), packed: fields[4]}
			k.markdown, rest, _ = strings.Cut(rest, "\n\n"+partMarker(fields[3])+"\n")
			_, rest, _ = strings.Cut(rest, advisoryStart)
			if k.markdown == leftOutText {
				k.markdown = ""
			}
			l.kept = append(l.kept, k)
		}
	}
	if current := l.last(run.hasVerdict); l.kept == nil && current.hasVerdict() { // an earlier version wrote the note
		l.kept = []kept{{job: current.Job, markdown: rest}}
	}
	return &l, nil
}

const leftOutText = "This advisory is too long for the note. It is in its job's artifacts."

func (k kept) text() string { return cmp.Or(k.markdown, leftOutText) }

func (k kept) digest() string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(k.text()))) }

func partMarker(digest string) string { return markerPrefix + "part " + digest + markerSuffix }

func (l *ledger) marker() string {
	data, _ := json.Marshal(l) // strings, numbers, and times that a clock or JSON gave
	return ledgerPrefix + base64.StdEncoding.EncodeToString(data) + markerSuffix + "\n\n"
}

// placeholder is what a note is created with, when it may still turn out public. It keeps only what
// settles a race between two claims.
func (l *ledger) placeholder() string {
	bare := ledger{Version: ledgerVersion}
	for _, r := range l.Runs {
		if !r.hasVerdict() && r.Failure == "" {
			r.URL, r.Target, r.Ref, r.Commanded = "", "", "", false
			bare.Runs = append(bare.Runs, r)
		}
	}
	return bare.marker() + placeholderText
}

func (l *ledger) body() string {
	var b strings.Builder
	b.WriteString(l.marker())
	if len(l.Runs) > 0 {
		b.WriteString(status(l.Runs[len(l.Runs)-1], len(l.kept) > 0))
	}
	if o := l.Outcome; o != nil {
		fmt.Fprintf(&b, "\n**Outcome:** %s, recorded by %s.\n", code(o.Value, 40), code(o.By, 100))
	}
	if len(l.kept) > 1 {
		latest := l.last(run.hasVerdict)
		fmt.Fprintf(&b, "\n**This finding was proved, and stays until a retest shows that it is gone.** A later triage, further down, says %s at %s.\n",
			code(latest.Verdict, 40), latest.place())
	}
	for _, k := range l.kept {
		fmt.Fprintf(&b, "\n%s%s %s %s%s\n", savedPrefix, base64.StdEncoding.EncodeToString([]byte(k.job)), k.digest(), k.packed, markerSuffix)
	}
	for i, k := range l.kept {
		if r := l.runOf(k); i > 0 {
			fmt.Fprintf(&b, "\n\n%s\n\n---\n\n**A later triage**, on %s, at %s%s\n", partMarker(l.kept[i-1].digest()), stamp(r.Started), r.place(), jobLink(r.URL))
		}
		b.WriteString(advisoryStart + k.text())
	}
	if len(l.kept) > 0 {
		b.WriteString(advisoryEnd)
	}
	listRuns(&b, "Retests", l.Followups, func(r run) string { return r.Status })
	current := l.last(run.hasVerdict).Job
	listRuns(&b, "Earlier verdicts", slices.DeleteFunc(slices.Clone(l.Runs), func(r run) bool { return r.Job == current }), func(r run) string { return r.Verdict })
	return strings.TrimSpace(b.String())
}

// listRuns names the runs that have a result, newest first.
func listRuns(b *strings.Builder, title string, runs []run, result func(run) string) {
	heading := "\n\n**" + title + "**\n"
	for _, r := range slices.Backward(runs) {
		if result(r) != "" {
			fmt.Fprintf(b, "%s\n- %s on %s, at %s%s", heading, code(result(r), 40), stamp(r.Started), r.place(), jobLink(r.URL))
			heading = ""
		}
	}
}

// place names the code that a run was about.
func (r run) place() string {
	if r.Ref == "" {
		return code(shortCommit(r.Commit), 40)
	}
	return code(r.Ref, 100) + " (" + code(shortCommit(r.Commit), 40) + ")"
}

// status says what became of the latest job, unless it made the advisory.
func status(latest run, hasAdvisory bool) string {
	var line string
	switch {
	case latest.hasVerdict():
		return ""
	case latest.Failure != "":
		line = fmt.Sprintf("**Not triaged**%s: %s", jobLink(latest.URL), code(latest.Failure, 2*maxReason))
	default:
		line = fmt.Sprintf("**Triage in progress**%s. If this still stands after %s, the job was lost: start it again.", jobLink(latest.URL), stamp(latest.Deadline))
	}
	if hasAdvisory {
		line += "\n\nThe advisory below is from an earlier job."
	}
	return line + "\n"
}

func replyMarker(job string) string {
	return markerPrefix + "reply " + base64.StdEncoding.EncodeToString([]byte(job)) + markerSuffix
}

func code(s string, limit int) string { return inert.Code(text.Line(s, limit)) }

func shortCommit(commit string) string {
	if commit == "" {
		return "unknown"
	}
	return commit[:min(len(commit), 12)]
}

func jobLink(address string) string {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.User != nil || strings.ContainsAny(u.String(), " <>()`\\") {
		return ""
	}
	return " ([job](" + u.String() + "))"
}
