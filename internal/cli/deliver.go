package cli

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"triagebox/internal/admin/deliver"
	"triagebox/internal/host/outbox"
)

func newDeliver(o *options) *cobra.Command {
	var (
		list    bool
		discard string
	)
	cmd := &cobra.Command{
		Use:   "deliver",
		Short: "Post the advisories that jobs could not deliver",
		Long: "Post what waits in the outbox, oldest first, each entry once. An entry that can't be\n" +
			"posted stays there, is listed with the reason, and makes the command fail.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := o.policy()
			if err != nil {
				return err
			}
			box := outbox.Open(p)
			switch {
			case cmd.Flags().Changed("discard"):
				return deliver.Discard(box, discard)
			case list:
				entries, err := deliver.List(box)
				if err == nil {
					printOutbox(cmd.OutOrStdout(), entries)
				}
				return err
			}
			log := hostLog(cmd.ErrOrStderr())
			entries, err := deliver.SendAll(cmd.Context(), box, func(line string) { log.Info(line) })
			for _, e := range entries {
				log.WithFields(logrus.Fields{"entry": e.Name, "report": e.ReportID, "posted": e.Delivered, "problem": e.Problem}).Info("tried")
			}
			if err != nil && len(entries) == 0 {
				return err
			}
			if stuck := printOutbox(cmd.OutOrStdout(), entries); stuck > 0 && err == nil {
				return fmt.Errorf("%d of %d stay in the outbox: mend the cause and run this again, or drop one with --discard ENTRY", stuck, len(entries))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "show what waits, and post nothing")
	cmd.Flags().StringVar(&discard, "discard", "", "remove an `entry` without posting it")
	cmd.MarkFlagsMutuallyExclusive("list", "discard")
	return cmd
}

// printOutbox returns how many entries are neither delivered nor in another process's hands.
func printOutbox(out io.Writer, entries []deliver.Status) (stuck int) {
	if len(entries) == 0 {
		fmt.Fprintln(out, "The outbox is empty.")
		return 0
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "ENTRY\tREPORT\tOUTCOME\tSTATE")
	for _, e := range entries {
		state := cmp.Or(e.Problem, "waiting")
		switch {
		case e.Delivered:
			state = "delivered"
		case e.Busy:
			state = "another process is sending it"
		default:
			stuck++
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", e.Name, e.ReportID, e.Outcome, state)
	}
	return stuck
}
