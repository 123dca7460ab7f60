package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"triagebox/internal/admin/doctor"
	"triagebox/internal/host/job"
)

func newDoctor(o *options) *cobra.Command {
	var asJSON, quick bool
	var runnerConfig, source, target string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host, the policy and every upstream",
		Long: "Check the kernel, runtime, firewall, files and runner, and each upstream with its credential.\n" +
			"It rehearses a triage with each model, and first says what that costs if the model is hosted.\n" +
			"It writes nothing to a tracker. It fails if any check does.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A job looks for its programs in these too.
			if err := os.Setenv("PATH", job.SearchPath()); err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			report, err := doctor.Run(cmd.Context(), doctor.Options{
				PolicyPath: o.policyPath, RunnerConfig: runnerConfig, Source: source, Target: target, Getenv: os.Getenv,
				Quick: quick, Spend: func(cost string, long bool) bool { return confirmCost(cmd, cost, long) },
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
	cmd.Flags().BoolVar(&quick, "quick", false, "leave out the prompt that fills each model's window, which is most of the cost")
	cmd.Flags().StringVar(&runnerConfig, "runner-config", "", "the runner's configuration `file` (default "+doctor.DefaultRunnerConfig+")")
	cmd.Flags().StringVar(&source, "source", "", "build and test the checkout in this `directory`, as a job would")
	cmd.Flags().StringVar(&target, "target", "", "the `target` of the policy whose code --source holds")
	return cmd
}

// confirmCost asks only a person at a terminal, and only about the long prompt.
func confirmCost(cmd *cobra.Command, cost string, long bool) bool {
	fmt.Fprintln(cmd.ErrOrStderr(), cost)
	if !long || !term.IsTerminal(int(os.Stdin.Fd())) {
		return long
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Most of that is one prompt that fills the window. Send it? [Y/n] ")
	var answer string
	_, _ = fmt.Fscanln(cmd.InOrStdin(), &answer) // an empty line is yes
	return !strings.HasPrefix(strings.ToLower(answer), "n")
}
