package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"triagebox/internal/admin/metrics"
)

func newMetrics(o *options) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "metrics",
		Short: "Print this host's metrics in Prometheus's text format",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := o.policyOrDefault()
			if err != nil {
				return err
			}
			text, err := metrics.Text(p)
			if err != nil {
				return err
			}
			if out != "" {
				return metrics.WriteFile(out, text)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "replace this `file` instead, for the node exporter's textfile collector")
	return cmd
}
