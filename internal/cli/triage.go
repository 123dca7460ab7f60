package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"triagebox/internal/host/job"
	"triagebox/internal/host/joblog"
	"triagebox/internal/inside"
)

func newTriage(o *options) *cobra.Command {
	var desc job.Description
	var out string
	cmd := &cobra.Command{
		Use:   "triage --report FILE --source DIR --out DIR [-- COMMAND...]",
		Short: "Triage one report on this machine",
		Long: "Triage one report on this machine, in the same sandbox and behind the same gate as a pipeline's job.\n" +
			"It needs root, but no GitLab and no policy file, and posts nothing. COMMAND runs in place of the built-in agent.",
		Example:               "  sudo triagebox triage --report report.md --source ./project --out ./results",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unexpected argument %q: put a command for the sandbox after --", args[0])
			}
			if len(args) == 0 {
				args = []string{inside.Binary, "agent"}
			}
			if err := localInputs(&desc, &out); err != nil {
				return err
			}
			if err := job.CheckHost(); err != nil {
				return err
			}
			if desc.Policy, err = o.policyOrDefault(); err != nil {
				return err
			}
			_, err = job.RunLocal(cmd.Context(), desc, job.Step{Args: args}, out, cmd.OutOrStdout())
			if failure := job.AsFailure(err); failure != nil {
				joblog.New(cmd.ErrOrStderr()).Printf("ERROR: %v", failure)
				return exitCode(max(failure.Code, 1))
			}
			joblog.New(cmd.OutOrStdout()).Printf("results are in %s: start with advisory.md and dossier.html", out)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&desc.ReportFile, "report", "", "the report: a Markdown, text, JSON or .eml `file`")
	flags.StringVar(&desc.Project.Dir, "source", "", "the `directory` with the code under triage")
	flags.StringVar(&out, "out", "", "the `directory` for the results")
	flags.StringVar(&desc.Target, "target", "", "take the image, setup and limits of this `target` of the policy")
	flags.StringVar(&desc.Image, "image", "", "use this `image`, which the policy must list")
	for _, name := range []string{"report", "source", "out"} {
		_ = cmd.MarkFlagRequired(name)
	}
	_, _ = cmd.MarkFlagDirname("source"), cmd.MarkFlagDirname("out")
	return cmd
}

// localInputs makes the paths absolute for the supervisor, and catches a mistyped one before any work.
func localInputs(desc *job.Description, out *string) (err error) {
	if desc.ReportFile == "" || desc.Project.Dir == "" || *out == "" {
		return errors.New("--report, --source and --out each need a path")
	}
	for _, path := range []*string{&desc.ReportFile, &desc.Project.Dir, out} {
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	desc.Skip = []string{*out}
	if info, err := os.Stat(desc.ReportFile); err != nil {
		return fmt.Errorf("can't read the report: %w; check --report", err)
	} else if !info.Mode().IsRegular() {
		return errors.New("--report must name a regular file: save the report to one first")
	}
	if info, err := os.Stat(desc.Project.Dir); err != nil {
		return fmt.Errorf("can't read the source: %w; check --source", err)
	} else if !info.IsDir() {
		return errors.New("--source must name a directory: unpack or clone the code first")
	}
	return nil
}
