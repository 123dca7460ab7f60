package cli

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"triagebox/internal/admin/doctor"
	"triagebox/internal/host/job"
)

func newDoctor(o *options) *cobra.Command {
	var asJSON bool
	var runnerConfig, source, target string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host, the policy and every upstream",
		Long: "Check the kernel, runtime, firewall, files and runner, and each upstream with its credential.\n" +
			"It makes one small call to each model, and writes nothing to a tracker. It fails if any check does.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A job looks for its programs in these too.
			if err := os.Setenv("PATH", job.SearchPath()); err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			report, err := doctor.Run(cmd.Context(), doctor.Options{
				PolicyPath: o.policyPath, RunnerConfig: runnerConfig, Source: source, Target: target, Getenv: os.Getenv,
				Found: func(c doctor.Check) {
					if !asJSON {
						fmt.Fprint(out, c)
					}
				},
			})
			if err != nil {
				return err
			}
			if asJSON {
				encoder := json.NewEncoder(out)
				encoder.SetIndent("", "  ")
				encoder.SetEscapeHTML(false)
				err = encoder.Encode(report)
			} else {
				_, err = fmt.Fprintf(out, "\n%s\n", report.Summary())
			}
			if err == nil && !report.OK {
				return exitCode(1)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().StringVar(&runnerConfig, "runner-config", "", "the runner's configuration `file` (default "+doctor.DefaultRunnerConfig+")")
	cmd.Flags().StringVar(&source, "source", "", "build and test the checkout in this `directory`, as a job would")
	cmd.Flags().StringVar(&target, "target", "", "the `target` of the policy whose code --source holds")
	return cmd
}
