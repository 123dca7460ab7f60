package cli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"triagebox/internal/admin/setup"
)

func newInit(o *options) *cobra.Command {
	var answers setup.Answers
	var noInput bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a policy, the runner's template and the CI job",
		Long: "Write a commented policy, and beside it the runner's template, the CI job and the credential files.\n" +
			"On a terminal, it asks for what the flags leave out. Credentials come from a hidden prompt or a file.",
		Example: "  sudo triagebox init\n" +
			"  sudo triagebox init --no-input --gitlab-url https://gitlab.example.com --project security/triage \\\n" +
			"    --gitlab-token-from token.txt --provider anthropic --model-key-from - < key.txt",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if answers.PolicyPath, err = filepath.Abs(o.path()); err != nil {
				return err
			}
			if answers.Binary, err = os.Executable(); err != nil {
				return err
			}
			in := os.Stdin
			if noInput {
				in = nil
			}
			return setup.Run(cmd.Context(), answers, in, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, q := range answers.Questions() {
		flags.StringVar(q.Value, q.Flag, "", q.Usage)
	}
	flags.StringVar(&answers.TokenFrom, "gitlab-token-from", "", "copy the access token from this `file`, or - for standard input")
	flags.StringVar(&answers.KeyFrom, "model-key-from", "", "copy the API key from this `file`, or - for standard input")
	flags.BoolVar(&answers.Force, "force", false, "replace files that exist; a credential stays unless a new one is given")
	flags.BoolVar(&noInput, "no-input", false, "never prompt")
	_ = cmd.RegisterFlagCompletionFunc("provider", cobra.FixedCompletions(setup.Providers(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
