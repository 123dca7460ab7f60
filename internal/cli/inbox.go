package cli

import (
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"triagebox/internal/admin/inbox"
	"triagebox/internal/courier/couriermsg"
)

func newInbox(o *options) *cobra.Command {
	formats := map[couriermsg.InboxFormat]*bool{}
	cmd := &cobra.Command{
		Use:   "inbox [RESULTS]",
		Short: "List the open reports, most urgent first",
		Long: "List the open reports of the policy's tracker, or those in a directory of results, most urgent\n" +
			"first and with duplicates under the first.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := o.policyOrDefault()
			if err != nil {
				return err
			}
			var options inbox.Options
			if len(args) > 0 {
				options.Results = args[0]
			}
			for format, chosen := range formats {
				if *chosen {
					options.Format = format
				}
			}
			err = inbox.Show(cmd.Context(), p, options, cmd.OutOrStdout())
			if err != nil && strings.HasSuffix(err.Error(), syscall.EPIPE.Error()) { // as under `head`; a courier's error is only text
				return exitCode(1)
			}
			return err
		},
	}
	for format, usage := range map[couriermsg.InboxFormat]string{
		couriermsg.InboxJSON: "write JSON", couriermsg.InboxCSV: "write CSV, for a spreadsheet",
		couriermsg.InboxHTML: "write one page with charts, for a browser", couriermsg.InboxNote: "keep it in an internal note on tracker.inbox_issue",
	} {
		formats[format] = cmd.Flags().Bool(string(format), false, usage)
	}
	cmd.MarkFlagsMutuallyExclusive("json", "csv", "html", "post")
	return cmd
}
