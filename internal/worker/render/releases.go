package render

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/inert"
	"triagebox/internal/text"
	"triagebox/internal/worker/workermsg"
)

func statusWords(s advisory.ReleaseStatus) string {
	return map[advisory.ReleaseStatus]string{advisory.Affected: "**affected**", advisory.NotAffected: "not affected", advisory.Unknown: "unknown"}[s]
}

// commitLink avoids the commit's own page, where a link would leave a "mentioned in" note.
func commitLink(repository, id string) string {
	return inert.Link(inert.Code(id[:min(len(id), 12)]), repository, "/-/tree/"+id, "")
}

// cell keeps outside text within its column.
func cell(s string) string { return inert.Code(strings.ReplaceAll(text.Line(s, 500), "|", "¦")) }

func withReason(words, reason string) string {
	if reason == "" {
		return words
	}
	return words + ": " + cell(reason)
}

func (p *page) releasesLine() string {
	var parts []string
	for _, kind := range []struct {
		status advisory.ReleaseStatus
		words  string
	}{{advisory.Affected, "**Affected releases:** "}, {advisory.Unknown, "Unknown: "}} {
		var names []string
		for _, r := range p.Releases {
			if r.Status == kind.status {
				names = append(names, inert.Code(r.Ref))
			}
		}
		if names != nil {
			parts = append(parts, kind.words+strings.Join(names, ", ")+".")
		} else if kind.status == advisory.Affected && p.Releases != nil {
			parts = append(parts, kind.words+"none was shown to be.")
		}
	}
	if p.IntroducedIn != "" {
		parts = append(parts, "**Introduced in** "+commitLink(p.Repository, p.IntroducedIn)+".")
	}
	if p.FixedIn != "" {
		parts = append(parts, "**Fixed in** "+commitLink(p.Repository, p.FixedIn)+".")
	}
	return strings.Join(parts, " ")
}

func (p *page) releases() {
	if p.Releases == nil && p.Bisection == nil {
		return
	}
	p.add("### Releases and history, from the host's runs")
	fixWords := map[advisory.FixStatus]string{
		advisory.FixWorks: "applies and works", advisory.FixFails: "applies, but does not work", advisory.FixApplies: "applies; not shown to work",
		advisory.FixDoesNotApply: "does not apply", advisory.FixUnknown: "not tried",
	}
	link := func(id string) string { return commitLink(p.Repository, id) }
	if table := "| Release | Commit | Flaw | Suggested fix |\n|---|---|---|---|"; p.Releases != nil {
		for _, r := range p.Releases {
			table += fmt.Sprintf("\n| %s | %s | %s | %s |", cell(r.Ref), link(r.Commit), withReason(statusWords(r.Status), r.Reason), fixWords[r.Fix])
		}
		p.add(table)
	}
	if p.ReleasesLeftOut > 0 {
		p.add(fmt.Sprintf("Older releases that were not run: %d. The policy's `max_releases` sets how many are.", p.ReleasesLeftOut))
	}
	switch b := p.Bisection; {
	case b == nil:
	case p.IntroducedIn != "":
		p.add("The reproducer fires on " + link(b.Affected) + ", and not on its parent.")
	case b.NotAffected != "":
		p.add(withReason("The flaw came in after "+link(b.NotAffected)+", and by "+link(b.Affected)+". The search could go no closer", b.Reason))
	case b.Affected != "":
		p.add(withReason("The flaw is at least as old as "+link(b.Affected)+". No earlier commit was shown to be free of it", b.Reason))
	default:
		p.add(withReason("The commit that brought the flaw in was not found", b.Reason))
	}
}

// RetestHeadline says in one line how a retest went.
func RetestHeadline(status advisory.ReleaseStatus, passed bool) string {
	switch {
	case passed:
		return "The flaw is gone."
	case status == advisory.NotAffected:
		return "The flaw is gone, but the project's tests now fail."
	case status == advisory.Affected:
		return "The flaw is still there."
	}
	return "The runs can't tell whether the flaw is gone."
}

// RetestFiles returns the files of a retest that has been redacted, by name.
func RetestFiles(r *advisory.Retest, headline string) (map[string][]byte, error) {
	md := "## Retest: " + headline + "\n\nThe host replayed the saved reproducer of report " + inert.Code(r.ReportID) +
		", with no model.\n\n| Ref | Commit | Flaw | The project's tests |\n|---|---|---|---|\n"
	before := 0 // the findings of the advisories above
	for i, row := range slices.Concat(r.Releases, []advisory.Retested{r.Original}, r.FurtherOriginals) {
		name, flaw := cell(row.Ref), withReason(statusWords(row.Status), row.Reason)
		tests := withReason(strings.ReplaceAll(string(row.Tests), "_", " "), row.TestsDetail)
		if i >= len(r.Releases) {
			if name += ", as triaged"; row.Tests == advisory.NotRun {
				tests = ""
			}
		}
		for n, status := range row.Findings {
			if len(row.Findings) > 1 || len(r.FurtherOriginals) > 0 {
				flaw += fmt.Sprintf("; finding %d: %s", before+n+1, statusWords(status))
			}
		}
		if i >= len(r.Releases) {
			before += len(row.Findings)
		}
		md += fmt.Sprintf("| %s | %s | %s | %s |\n", name, commitLink(r.Repository, row.Commit), flaw, tests)
	}
	md += "\nThis shows only what that reproducer tries. Another input may still reach the flaw.\n"
	data, err := json.MarshalIndent(r, "", "  ")
	return map[string][]byte{workermsg.FileRetest: append(data, '\n'), workermsg.FileRetestMarkdown: []byte(md)}, err
}
