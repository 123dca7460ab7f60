package gitlab

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"triagebox/internal/text"
)

// The note's first line is the ledger. Text that an agent wrote lies between the first advisoryStart
// and the last advisoryEnd, both of which the host writes, so it can imitate neither to any effect.
const (
	markerPrefix  = "<!-- triagebox:"
	ledgerPrefix  = markerPrefix + "ledger "
	markerSuffix  = " -->"
	advisoryStart = "\n" + markerPrefix + "advisory" + markerSuffix + "\n\n"
	advisoryEnd   = "\n\n" + markerPrefix + "end" + markerSuffix

	placeholderText = "This note is reserved for an automated update."

	ledgerVersion = 1
	maxReason     = 600
)

// parseLedger reads a note that is known to be by our user, and internal.
func parseLedger(body string) (*ledger, error) {
	first, rest, _ := strings.Cut(strings.ReplaceAll(body, "\r", ""), "\n")
	data, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(strings.TrimPrefix(first, ledgerPrefix), markerSuffix))
	var l ledger
	if err != nil || json.Unmarshal(data, &l) != nil || l.Version != ledgerVersion {
		return nil, fmt.Errorf("triagebox's note was edited by hand, or written by a newer version (this one reads version %d): delete the note, or upgrade", ledgerVersion)
	}
	_, rest, _ = strings.Cut(rest, advisoryStart)
	if end := strings.LastIndex(rest, advisoryEnd); end >= 0 {
		l.advisory = rest[:end]
	}
	return &l, nil
}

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
			r.URL = ""
			bare.Runs = append(bare.Runs, r)
		}
	}
	return bare.marker() + placeholderText
}

func (l *ledger) body() string {
	var b strings.Builder
	b.WriteString(l.marker())
	current := l.last(run.hasVerdict)
	if len(l.Runs) > 0 {
		b.WriteString(status(l.Runs[len(l.Runs)-1], current.hasVerdict()))
	}
	if current.hasVerdict() {
		b.WriteString(advisoryStart + strings.TrimSpace(strings.ReplaceAll(l.advisory, "\r", "")) + advisoryEnd)
	}
	heading := "\n\n**Earlier verdicts**\n"
	for _, r := range slices.Backward(l.Runs) {
		if r.hasVerdict() && r.Job != current.Job {
			fmt.Fprintf(&b, "%s\n- %s on %s, at %s%s", heading, code(r.Verdict, 40), stamp(r.Started), code(shortCommit(r.Commit), 40), jobLink(r.URL))
			heading = ""
		}
	}
	return strings.TrimSpace(b.String())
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

func replyBody(r run) string {
	return fmt.Sprintf("%s\n\nThe verdict changed from %s to %s%s.", replyMarker(r.Job), code(r.Replaced, 40), code(r.Verdict, 40), jobLink(r.URL))
}

// code puts text in a code span on one line, where GitLab acts on no command, mention, link or tag.
func code(s string, limit int) string {
	return "`" + strings.ReplaceAll(text.Line(s, limit), "`", "'") + "`"
}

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
