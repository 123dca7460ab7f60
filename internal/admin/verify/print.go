package verify

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/text"
)

// Print writes who signed, and the main facts.
func (p *Signed) Print(out io.Writer) error {
	fmt.Fprintf(out, "Verified: every file is as signed by %s\n", p.KeyID)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name string, values ...string) {
		if value := strings.TrimSpace(strings.Join(values, " ")); value != "" {
			fmt.Fprintf(table, "  %s\t%s\n", name, text.Line(value, 300))
		}
	}
	row("job", p.Kind, p.Job, "at", p.Started.Format(time.RFC3339))
	row("outcome", p.Outcome)
	row("reason", p.Reason)
	row("checks", fmt.Sprintf("%d of %d passed", dossier.CountPassed(p.Checks), len(p.Checks)))
	for _, c := range p.Checks {
		if c.Status != audit.Passed {
			row(string(c.Status), c.ID)
		}
	}
	row("verdict", p.Verdict)
	row("report", p.Report.ID)
	row("source", p.Source.Repository, p.Source.Commit)
	if p.Pipeline != nil {
		row("pipeline", p.Pipeline.Project, p.Pipeline.URL)
	}
	row("runtime", p.Runtime, p.RuntimeVersion)
	row("image", p.Image.Name, p.Image.Digest)
	row("policy", p.PolicyDigest)
	return table.Flush()
}
