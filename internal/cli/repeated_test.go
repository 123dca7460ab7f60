package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestNoFlagOfAnyCommandIsReplacedInSilence(t *testing.T) {
	root := newRoot()
	var lists []string
	var try func(cmd *cobra.Command)
	try = func(cmd *cobra.Command) {
		path := strings.Fields(cmd.CommandPath())[1:]
		cmd.InheritedFlags() // this merges them into Flags
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			one, two := "--"+f.Name+"=1", "--"+f.Name+"=0"
			if err := refuseRepeats(root, slices.Concat(path, []string{one, two})); err == nil {
				lists = append(lists, f.Value.Type())
			} else if !strings.Contains(err.Error(), "--"+f.Name+" takes one value") {
				t.Errorf("%v: %v", path, err)
			}
			if err := refuseRepeats(root, slices.Concat(path, []string{one, one, "--", two})); err != nil {
				t.Errorf("%v refuses what replaces nothing: %v", path, err)
			}
		})
		for _, sub := range cmd.Commands() {
			try(sub)
		}
	}
	try(root)
	if len(lists) == 0 || slices.ContainsFunc(lists, func(kind string) bool { return !strings.HasSuffix(kind, "Array") && !strings.HasSuffix(kind, "Slice") }) {
		t.Errorf("the flags that may be repeated have the types %v", lists)
	}
	if code := Main([]string{"--policy", "a", "version", "--policy", "b"}); code != 1 {
		t.Errorf("exit code %d", code)
	}
}
