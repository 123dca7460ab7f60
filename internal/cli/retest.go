package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"triagebox/internal/admin/local"
	"triagebox/internal/gitref"
	"triagebox/internal/host/job"
	"triagebox/internal/host/joblog"
	"triagebox/internal/worker/workermsg"
)

func newRetest(o *options) *cobra.Command {
	var desc job.Description
	var refs []string
	var out string
	cmd := &cobra.Command{
		Use:   "retest RESULTS --source DIR --ref REF... --out DIR",
		Short: "Replay a report's saved reproducer on a fix",
		Long: "Replay the reproducer in a triage's results on its original commit, and then on each REF, with no model.\n" +
			"Without --ref, the source is taken as it is. The exit code is 0 only if the flaw is gone from every one.",
		Example:               "  sudo triagebox retest ./results --source ./project --ref fix-traversal --out ./retest",
		DisableFlagsInUseLine: true,
		Args:                  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 1 && refs == nil {
				return fmt.Errorf("unexpected argument %q: name one directory of results, and each ref with --ref", args[1])
			}
			if err := retestInputs(&desc, args[0], append(refs, args[1:]...), out); err != nil {
				return err
			}
			if err := o.localJob(&desc, &out); err != nil {
				return err
			}
			_, err = local.Run(cmd.Context(), desc, job.Step{}, out, cmd.OutOrStdout())
			if _, missing := os.Stat(filepath.Join(out, workermsg.FileRetest)); missing == nil {
				joblog.New(cmd.OutOrStdout()).Printf("results are in %s: start with retest.md", out)
			}
			if failure := job.AsFailure(err); failure != nil {
				joblog.New(cmd.ErrOrStderr()).Printf("ERROR: %v", failure)
				return exitCode(max(failure.Code, 1))
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&desc.Project.Dir, "source", "", "the `directory` of the git repository")
	flags.StringArrayVar(&refs, "ref", nil, "a branch, tag or commit to try: the `ref` with the fix; can be repeated")
	flags.StringVar(&out, "out", "", "the `directory` for the results")
	flags.StringVar(&desc.Target, "target", "", "take the image, setup and limits of this `target` of the policy")
	flags.StringVar(&desc.Image, "image", "", "use this `image`, which the policy must list")
	_, _ = cmd.MarkFlagRequired("source"), cmd.MarkFlagRequired("out")
	_, _ = cmd.MarkFlagDirname("source"), cmd.MarkFlagDirname("out")
	return cmd
}

func retestInputs(desc *job.Description, results string, refs []string, out string) error {
	if results == "" || desc.Project.Dir == "" || out == "" {
		return errors.New("RESULTS, --source and --out each need a path")
	}
	results, err := filepath.Abs(results)
	if err != nil {
		return err
	}
	if info, err := os.Stat(results); err == nil && info.IsDir() {
		results = filepath.Join(results, workermsg.FileJSON)
	} else if target, err := filepath.EvalSymlinks(results); err == nil { // only a name that the user typed may be a link
		results = target
	}
	if info, err := os.Lstat(results); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("there is no file %s, or it is a link: name the results of a triage, or their advisory.json", results)
	}
	if _, err := os.Stat(filepath.Join(out, workermsg.FileJSON)); err == nil {
		return errors.New("--out holds the results of a triage, which a retest would replace: name a new directory")
	}
	for _, ref := range refs {
		if err := gitref.Check(ref); err != nil {
			return err
		}
	}
	if desc.ReportFile, desc.Retest = results, new(job.Retest); len(refs) > 0 {
		desc.Project.Ref, desc.Retest.More = refs[0], refs[1:]
	}
	return nil
}
