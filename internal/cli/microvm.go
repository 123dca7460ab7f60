package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"triagebox/internal/admin/guestkernel"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/guest/vminit"
	"triagebox/internal/policy"
)

func newPrepareMicroVM(o *options) *cobra.Command {
	var release string
	cmd := &cobra.Command{
		Use:   "prepare-microvm [DIR | PACKAGE.deb...]",
		Short: "Prepare the microVM's guest from the distribution's kernel",
		Long: "Copy a kernel and the few modules that a guest needs into state_dir. Without arguments, the newest\n" +
			"installed kernel is used. Packages are only unpacked, never installed.",
		RunE: withState(o, func(cmd *cobra.Command, p *policy.Policy, sources []string) error {
			if len(sources) == 0 {
				sources = []string{"/"}
			}
			prepared, err := guestkernel.Prepare(cmd.Context(), p.StateDir, sources, release)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Guests will boot Linux %s. With runtime = \"microvm\" in the policy, run `triagebox drill` next.\n", prepared)
			return nil
		}),
	}
	cmd.Flags().StringVar(&release, "release", "", "the kernel's `release`, as uname -r prints it (default: the newest)")
	return cmd
}

func newVMInit(*options) *cobra.Command {
	return role(guestmsg.VMInit, 0, func(*cobra.Command, []string) error { return vminit.Main() })
}
