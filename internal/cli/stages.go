package cli

import (
	"github.com/spf13/cobra"

	"triagebox/internal/policy"
	"triagebox/stages/driver"
)

// runnerCommand makes a command of a function that has reported its own failure and chosen the exit code.
func runnerCommand(use, short string, args cobra.PositionalArgs, run func(*cobra.Command, []string) int) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short + " (called by GitLab Runner)", Args: args,
		RunE: func(cmd *cobra.Command, args []string) error { return exitCode(run(cmd, args)) },
	}
}

func newConfig(o *options) *cobra.Command {
	return runnerCommand("config", "Print a job's settings", cobra.NoArgs, func(cmd *cobra.Command, _ []string) int {
		return driver.Config(cmd.Context(), o.inCourier(cmd), cmd.OutOrStdout(), cmd.ErrOrStderr())
	})
}

func newPrepare(o *options) *cobra.Command {
	return runnerCommand("prepare", "Build and prove a job's isolation", cobra.NoArgs, func(cmd *cobra.Command, _ []string) int {
		return driver.Prepare(cmd.Context(), o.inCourier(cmd), cmd.OutOrStdout())
	})
}

func newRun(*options) *cobra.Command {
	return runnerCommand("run SCRIPT SUBSTAGE", "Act on one sub-stage of a job", cobra.ExactArgs(2), func(cmd *cobra.Command, args []string) int {
		return driver.Run(cmd.Context(), args[1], cmd.OutOrStdout())
	})
}

func newCleanup(*options) *cobra.Command {
	return runnerCommand("cleanup", "Remove all of a job but its results", cobra.NoArgs, func(cmd *cobra.Command, _ []string) int {
		return driver.Cleanup(cmd.Context(), cmd.ErrOrStderr())
	})
}

func (o *options) inCourier(cmd *cobra.Command) driver.Loader {
	return func() (*policy.Policy, error) { return driver.LoadPolicy(cmd.Context(), o.path()) }
}
