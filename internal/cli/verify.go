package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"triagebox/internal/host/dossier"
	"triagebox/internal/text"
)

func newVerify(*options) *cobra.Command {
	var keyPath string
	cmd := &cobra.Command{
		Use:   "verify DIR --key PUBLIC_KEY",
		Short: "Check a job's results against its signed dossier, offline",
		Long: "Check that the key signed DIR/dossier.json and that DIR holds exactly the signed files.\n" +
			"A failed job's dossier verifies too: read the outcome that is printed.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if keyPath == "" {
				return errors.New("name the public key with --key: it is " + dossier.PublicKeyFile + " in the state_dir of the host that ran the job")
			}
			key, err := dossier.ReadPublicKey(keyPath)
			if err != nil {
				return err
			}
			signed, err := dossier.Verify(args[0], key)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Verified: every file is as signed by %s\n", dossier.KeyID(key))
			return printPredicate(cmd.OutOrStdout(), signed)
		},
	}
	cmd.Flags().StringVar(&keyPath, "key", "", "the host's public key `file`, "+dossier.PublicKeyFile)
	return cmd
}

func printPredicate(out io.Writer, p *dossier.Predicate) error {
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
		if c.Status != dossier.Passed {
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
