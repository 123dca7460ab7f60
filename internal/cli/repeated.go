package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseRepeats fails if a flag that holds one value is given two, since the second would replace the first in
// silence. Any other mistake in args is left for the command to name.
func refuseRepeats(root *cobra.Command, args []string) (refusal error) {
	cmd, rest, _ := root.Find(args)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.AddFlagSet(cmd.LocalFlags())
	flags.AddFlagSet(cmd.InheritedFlags())
	given := map[string]string{}
	_ = flags.ParseAll(rest, func(flag *pflag.Flag, value string) error {
		_, isList := flag.Value.(pflag.SliceValue)
		if first, repeated := given[flag.Name]; repeated && !isList && first != value {
			refusal = fmt.Errorf("--%s takes one value, and was given both %q and %q: keep one; see `%s --help`", flag.Name, first, value, cmd.CommandPath())
		}
		given[flag.Name] = value
		return refusal
	})
	return refusal
}
