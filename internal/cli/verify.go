package cli

import (
	"github.com/spf13/cobra"

	"triagebox/internal/admin/verify"
	"triagebox/internal/host/signing"
)

func newVerify(*options) *cobra.Command {
	var keyPaths []string
	cmd := &cobra.Command{
		Use:   "verify DIR --key PUBLIC_KEY...",
		Short: "Check a job's results against its signed dossier, offline",
		Long: "Check that one of the keys signed DIR/dossier.json and that DIR holds exactly the signed files.\n" +
			"A failed job's dossier verifies too: read the outcome that is printed.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			signed, err := verify.Results(args[0], keyPaths...)
			if err != nil {
				return err
			}
			return signed.Print(cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringArrayVar(&keyPaths, "key", nil, "a `file` of public keys, such as the host's "+signing.PublicKeyFile+", or a directory of *.pub files; may be repeated")
	return cmd
}
