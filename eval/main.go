// Command eval measures triagebox on real advisories from public
// databases. It builds and runs none of the projects' code. See docs/evaluation.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
)

type options struct {
	duplicates        bool
	cases, part       string
	limit             int
	store             store
	policy, triagebox string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "eval:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	var o options
	flags := flag.NewFlagSet("eval", flag.ContinueOnError)
	flags.StringVar(&o.cases, "cases", "eval/cases.tsv", "the list of cases")
	flags.StringVar(&o.part, "part", "", "only the cases of this part: tuning or unseen")
	flags.IntVar(&o.limit, "limit", 0, "only the first so many cases")
	flags.StringVar(&o.store.clones, "clones", "", "a folder of existing clones, bare or not; nothing is then downloaded")
	flags.StringVar(&o.store.cache, "cache", ".cache/eval", "where clones, trees and results are kept")
	flags.StringVar(&o.store.remote, "remote", "https://github.com", "the server to clone from")
	flags.StringVar(&o.store.database, "database", "", "the commit of "+goDatabase+" to read, instead of the usual one")
	flags.StringVar(&o.policy, "policy", "", "measure the verdicts of this policy's model, instead of ranking")
	flags.StringVar(&o.triagebox, "triagebox", "bin/triagebox", "the binary that -policy runs")
	flags.BoolVar(&o.duplicates, "duplicates", false, "measure the candidates for duplicates, instead of ranking")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if o.duplicates {
		credit(append(slices.Collect(maps.Keys(queueSources)), cveDatabases...), out)
		pairs, err := o.store.pairs(ctx)
		if err != nil {
			return err
		}
		return measureDuplicates(slices.DeleteFunc(pairs, func(p pair) bool { return o.part != "" && p.part != o.part }), out)
	}
	cases, err := readCases(o.cases)
	if err != nil {
		return err
	}
	cases = slices.DeleteFunc(cases, func(c testCase) bool { return o.part != "" && c.part != o.part })
	if o.limit > 0 {
		cases = cases[:min(len(cases), o.limit)]
	}
	if len(cases) == 0 {
		return fmt.Errorf("no case is selected: %s must list some, and -part must be %q or %q", o.cases, partTuning, partUnseen)
	}
	var used []string
	for _, c := range cases {
		used = append(used, c.database)
	}
	credit(used, out)
	if o.policy != "" {
		return measureVerdicts(ctx, &o, cases, out)
	}
	return measureRanking(ctx, &o.store, cases, out)
}

// share formats n of total as "3/4 (75%)".
func share(n, total int) string {
	if total == 0 {
		return "-"
	}
	return fmt.Sprintf("%d/%d (%.0f%%)", n, total, 100*float64(n)/float64(total))
}
