package cli

import (
	"github.com/spf13/cobra"

	"triagebox/internal/admin/trigger"
)

func newTrigger(o *options) *cobra.Command {
	var req trigger.Request
	cmd := &cobra.Command{
		Use:   "trigger {ID... | --label LABEL}",
		Short: "Start a pipeline for each of the given reports, or for a backlog",
		Example: "  triagebox trigger 41 42\n" +
			"  triagebox trigger --label security --dry-run\n" +
			"  triagebox trigger 42 --force --source-ref v1.4.2",
		RunE: func(cmd *cobra.Command, ids []string) error {
			p, err := o.policy()
			if err != nil {
				return err
			}
			req.IDs = ids
			return trigger.Run(cmd.Context(), p, req, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&req.Label, "label", "", "take every open issue with this `label` and no current advisory")
	flags.BoolVar(&req.Force, "force", false, "triage even a report that has not changed")
	flags.StringVar(&req.Target, "target", "", "triage against the policy's target with this `name`")
	flags.StringVar(&req.SourceRef, "source-ref", "", "triage against this branch, tag or commit (`ref`)")
	flags.IntVar(&req.PerMinute, "rate", 0, "start at most `N` pipelines a minute (default: as GitLab allows)")
	flags.BoolVar(&req.Inputs, "inputs", false, "pass the pipeline inputs, for a project that allows no pipeline variables")
	flags.BoolVar(&req.DryRun, "dry-run", false, "show what would start, and start nothing")
	return cmd
}
