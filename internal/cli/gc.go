package cli

import (
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"triagebox/internal/admin/gc"
)

func newGC(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "gc",
		Short: "Remove what dead jobs left, and results and layers past their retention",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := o.policyOrDefault()
			if err != nil {
				return err
			}
			c, err := gc.Collect(cmd.Context(), p)
			for _, lost := range c.Lost {
				hostLog(cmd.ErrOrStderr()).Warn(lost)
			}
			if err != nil {
				return err
			}
			hostLog(cmd.OutOrStdout()).WithFields(logrus.Fields{"dead_jobs": c.Dead, "expired_results": c.Results, "expired_layers": c.Layers, "live_jobs": c.Live}).Info("collected")
			return nil
		},
	}
}
