package cli

import (
	"github.com/spf13/cobra"

	"triagebox/internal/admin/drill"
	"triagebox/internal/host/job"
)

func newDrill(o *options) *cobra.Command {
	var opts drill.Options
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "Run the acceptance exercise for this host and policy",
		Long: "Triage a sample report with an injected instruction, using an agent that obeys it, and run into each limit.\n" +
			"It uses dummy tokens, writes a dossier and JUnit XML, and exits non-zero unless every check passes.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := job.CheckHost(); err != nil {
				return err
			}
			p, err := o.policyOrDefault()
			if err != nil {
				return err
			}
			return drill.Run(cmd.Context(), p, opts, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&opts.Out, "out", "", "the `directory` for the results (the host keeps a copy in any case)")
	cmd.Flags().BoolVar(&opts.Live, "live", false, "add one small call to the real model and a read from the real tracker")
	_ = cmd.MarkFlagDirname("out")
	return cmd
}
