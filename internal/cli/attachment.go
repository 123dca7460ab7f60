package cli

import (
	"os"

	"github.com/spf13/cobra"

	"triagebox/internal/guest/attachment"
)

func newAttachment(*options) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "attachment FILE",
		Short: "Print a PDF's or DOCX's text, or list an archive (inside a job's sandbox)",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return attachment.Command(cmd.Context(), args[0], dir, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&dir, "unpack", "", "also unpack an archive into this `directory`")
	return cmd
}

func openingSteps() []*cobra.Command {
	return []*cobra.Command{
		role("open", 0, func(cmd *cobra.Command, _ []string) error {
			return attachment.OpenAll(cmd.Context(), os.Stdin, os.Stdout)
		}),
		role("open-one", 2, func(_ *cobra.Command, args []string) error { return attachment.OpenOne(args[0], args[1]) }),
	}
}
