// Command zones prints the lines and the modules that each zone's code imports, and fails if an import
// breaks a rule. Run it as `make audit`.
package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	t, err := load(".")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	t.print(os.Stdout)
	faults := t.faults()
	for _, fault := range faults {
		fmt.Fprintln(os.Stderr, "broken rule:", fault)
	}
	if len(faults) > 0 {
		os.Exit(1)
	}
}

func (t tree) print(out io.Writer) {
	for _, zone := range []string{"root", "worker", "courier", "guest", "admin"} {
		side := t.side(zone)
		fmt.Fprintf(out, "%s: %d lines of ours, %d in its own folders; %d modules\n", zone, t.lines(side), t.lines(t.in(zone)), len(t.modules(side)))
		for _, path := range side {
			if t[path].own {
				fmt.Fprintf(out, "  %6d  %s\n", t[path].lines, path)
			}
		}
		for _, name := range t.modules(side) {
			fmt.Fprintf(out, "  module  %s\n", name)
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "root, in another program that calls package stages and so parses the policy itself: %d lines of ours\n", t.lines(t.closure([]string{"stages"})))
	fmt.Fprintf(out, "the whole binary: %d lines of ours; %d modules\n", t.lines(t.side("cli")), len(t.modules(t.side("cli"))))
}
