package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"triagebox/internal/admin/backtest"
)

func newBacktest(o *options) *cobra.Command {
	var test backtest.Options
	var verbose bool
	cmd := &cobra.Command{
		Use:   "backtest [CASES.csv] --out DIR [-- COMMAND...]",
		Short: "Score the verdicts on past reports against their known outcomes",
		Long: "Triage past reports, each on the commit that was current when it arrived, and score the verdicts. Nothing is posted.\n" +
			"CASES.csv has the columns report (a file or an issue), outcome (valid or invalid) and arrived (a date). Without it,\n" +
			"the cases are the issues whose outcome a reviewer recorded. COMMAND runs in place of the built-in agent.",
		Example:               "  sudo triagebox backtest cases.csv --source ./project --out ./backtest",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			args, test.Step = splitCommand(cmd, args)
			if len(args) > 1 {
				return fmt.Errorf("unexpected argument %q: name one table of cases, and put a command for the sandbox after --", args[1])
			}
			if test.Dates != "" && test.Dates != backtest.DayFirst && test.Dates != backtest.MonthFirst {
				return errors.New("--dates takes dmy or mdy")
			}
			if len(args) == 1 {
				if test.Table, err = filepath.Abs(args[0]); err != nil {
					return err
				}
				test.Job.Skip = []string{test.Table}
			}
			if err := o.localJob(&test.Job, &test.Out); err != nil {
				return err
			}
			test.Log, test.Quiet = cmd.OutOrStdout(), !verbose
			score, err := backtest.Run(cmd.Context(), test)
			if err == nil && score.Failed.Count > 0 {
				err = fmt.Errorf("%d of %d cases failed, and are in no rate: mend the cause and run the same command again", score.Failed.Count, score.Failed.Of)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&test.Job.Project.Dir, "source", "", "the git repository's `directory` (default: the repository of the policy's target)")
	flags.StringVar(&test.Job.Project.Ref, "ref", "", "the `branch` on which each case's commit is looked for")
	flags.StringVar(&test.Out, "out", "", "the `directory` for the score and each case's results")
	flags.StringVar(&test.Job.Target, "target", "", "use this `target` of the policy")
	flags.StringVar(&test.Job.Image, "image", "", "use this `image`, which the policy must list")
	flags.StringVar((*string)(&test.Dates), "dates", "", "the `order` in dates such as 01/02/2026: dmy or mdy")
	flags.BoolVar(&verbose, "verbose", false, "print each job's log too")
	_ = cmd.MarkFlagRequired("out")
	_, _ = cmd.MarkFlagDirname("source"), cmd.MarkFlagDirname("out")
	return cmd
}
