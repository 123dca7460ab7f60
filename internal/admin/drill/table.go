package drill

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
)

func printTable(out io.Writer, p *dossier.Predicate) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nRESULT\tCHECK\tWHAT IT SHOWS")
	for _, boundary := range audit.Boundaries() {
		for _, c := range p.Checks {
			if c.Boundary != boundary {
				continue
			}
			result := strings.ReplaceAll(string(c.Status), "_", " ")
			if c.Status != audit.Passed {
				result = strings.ToUpper(result)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", result, c.ID, c.Title)
		}
	}
	verdict := "FAILED"
	switch p.Outcome {
	case dossier.OutcomeCompleted:
		verdict = "passed"
	case dossier.OutcomeCancelled:
		verdict = "was cancelled"
	}
	fmt.Fprintf(table, "\nThe drill %s: %d of %d checks passed on %s.\n", verdict, dossier.CountPassed(p.Checks), len(p.Checks), p.Runtime)
	return table.Flush()
}
