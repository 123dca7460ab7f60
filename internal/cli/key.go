package cli

import (
	"crypto/ed25519"
	"fmt"
	"path/filepath"

	"triagebox/internal/host/signing"

	"github.com/spf13/cobra"
)

func newKey(o *options) *cobra.Command {
	cmd := &cobra.Command{Use: "key", Short: "Manage the key that signs dossiers", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(&cobra.Command{
		Use:   "rotate",
		Short: "Sign with a new key from now on, and keep the old public key for earlier dossiers",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := o.policyOrDefault()
			if err != nil {
				return err
			}
			key, err := signing.RotateKey(p.StateDir)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Dossiers are now signed by %s.\nGive your reviewers %s: it matches the new public key and every earlier one.\n",
				signing.KeyID(key.Public().(ed25519.PublicKey)), filepath.Join(p.StateDir, "dossier*.pub"))
			return nil
		},
	})
	return cmd
}
