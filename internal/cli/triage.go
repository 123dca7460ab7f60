package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"triagebox/internal/admin/batch"
	"triagebox/internal/admin/local"
	"triagebox/internal/host/job"
	"triagebox/internal/host/joblog"
	"triagebox/internal/inside"
)

func newTriage(o *options) *cobra.Command {
	var b batch.Options
	var reports []string
	var many bool
	cmd := &cobra.Command{
		Use:   "triage --report FILE... --source DIR [--ref REF] --out DIR [-- COMMAND...]",
		Short: "Triage reports on this machine",
		Long: "Triage a report on this machine, in the same sandbox and behind the same gate as a pipeline's job.\n" +
			"It needs root, but no GitLab and no policy file, and posts nothing. COMMAND runs in place of the built-in agent.\n" +
			"Several reports, or a directory of them, are a batch: each gets a directory in --out, and the same command goes on after an interrupt.",
		Example:               "  sudo triagebox triage --report report.md --source ./project --out ./results",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if args, b.Step = splitCommand(cmd, args); len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: give each report its own --report or name their directory, and put a command for the sandbox after --", args[0])
			}
			if b.Job.Project.Dir == "" {
				return errNoPath
			}
			isDir, err := reportPaths(reports)
			if err != nil {
				return err
			}
			if err := o.localJob(&b.Job, &b.Out); err != nil {
				return err
			}
			if b.Log = cmd.OutOrStdout(); many || isDir || len(reports) > 1 {
				return batch.Triage(cmd.Context(), b, reports)
			}
			b.Job.ReportFile = reports[0]
			return triageOne(cmd, b)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&reports, "report", nil, "a report's `file`, or a directory of them; may be repeated")
	flags.StringVar(&b.Job.Project.Dir, "source", "", "the `directory` with the code under triage")
	flags.StringVar(&b.Job.Project.Ref, "ref", "", "triage this `ref` (a branch, tag or commit) of the git repository, not the directory as it is")
	flags.StringVar(&b.Out, "out", "", "the `directory` for the results")
	flags.StringVar(&b.Job.Target, "target", "", "take the image, setup and limits of this `target` of the policy")
	flags.StringVar(&b.Job.Image, "image", "", "use this `image`, which the policy must list")
	flags.BoolVar(&many, "batch", false, "make a batch of one file too, with a job for each of its findings")
	flags.BoolVar(&b.Quiet, "quiet", false, "in a batch, print only the progress and not the jobs' logs")
	for _, name := range []string{"report", "source", "out"} {
		_ = cmd.MarkFlagRequired(name)
	}
	_, _ = cmd.MarkFlagDirname("source"), cmd.MarkFlagDirname("out")
	return cmd
}

func triageOne(cmd *cobra.Command, b batch.Options) error {
	_, err := local.Run(cmd.Context(), b.Job, b.Step, b.Out, b.Log)
	if failure := job.AsFailure(err); failure != nil {
		joblog.New(cmd.ErrOrStderr()).Printf("ERROR: %v", failure)
		return exitCode(max(failure.Code, 1))
	}
	joblog.New(b.Log).Printf("results are in %s: start with advisory.md and dossier.html", b.Out)
	return nil
}

// splitCommand parts a command's own arguments from the step after "--", which is by default the built-in agent.
func splitCommand(cmd *cobra.Command, args []string) ([]string, job.Step) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 || dash == len(args) {
		return args, job.Step{Args: []string{inside.Binary, "agent"}}
	}
	return args[:dash], job.Step{Args: args[dash:]}
}

var errNoPath = errors.New("--report, --source and --out each need a path")

// reportPaths makes the paths absolute, and catches a mistyped one before any work.
func reportPaths(paths []string) (hasDir bool, err error) {
	for i, path := range paths {
		if path == "" {
			return false, errNoPath
		}
		if paths[i], err = filepath.Abs(path); err != nil {
			return false, err
		}
		info, err := os.Stat(paths[i])
		if err != nil {
			return false, fmt.Errorf("can't read the report: %w; check --report", err)
		} else if !info.Mode().IsRegular() && !info.IsDir() {
			return false, errors.New("--report must name a regular file or a directory: save the report to a file first")
		}
		hasDir = hasDir || info.IsDir()
	}
	return hasDir, nil
}

// localJob does the same for the source, if there is one, and the results. Then it loads the policy.
func (o *options) localJob(desc *job.Description, out *string) (err error) {
	if *out == "" {
		return errNoPath
	}
	if *out, err = filepath.Abs(*out); err != nil {
		return err
	}
	if desc.Skip = append(desc.Skip, *out); desc.Project.Dir != "" {
		if desc.Project.Dir, err = filepath.Abs(desc.Project.Dir); err != nil {
			return err
		}
		if info, err := os.Stat(desc.Project.Dir); err != nil {
			return fmt.Errorf("can't read the source: %w; check --source", err)
		} else if !info.IsDir() {
			return errors.New("--source must name a directory: unpack or clone the code first")
		}
	}
	if err := job.CheckHost(); err != nil {
		return err
	}
	desc.Policy, err = o.policyOrDefault()
	return err
}
