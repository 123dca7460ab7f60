package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"triagebox/internal/policyfile"
)

// measureVerdicts has `triagebox backtest` triage each report against the vulnerable version and, as a negative,
// the fixed one. The results stay, so that a run that was stopped goes on where it was.
func measureVerdicts(ctx context.Context, o *options, cases []testCase, out io.Writer) error {
	p, err := policyfile.Load(o.policy)
	if err != nil {
		return err
	}
	if p.Inference == nil {
		return fmt.Errorf("%s has no [inference] table, and without a model every verdict is needs_review", o.policy)
	}
	results := filepath.Join(o.store.cache, "backtest")
	inputs, err := os.MkdirTemp("", "triagebox-eval-") // outside any repository
	if err != nil {
		return err
	}
	defer os.RemoveAll(inputs)
	table, err := os.Create(filepath.Join(inputs, "cases.csv"))
	if err != nil {
		return err
	}
	defer table.Close()
	rows := [][]string{{"report", "outcome", "source_dir"}}
	for _, c := range cases {
		for _, side := range [...]struct{ name, commit, outcome string }{{"vulnerable", c.vulnerable, "valid"}, {"fixed", c.fix, "invalid"}} {
			name := c.id + "-" + side.name
			if err := writeInputs(ctx, &o.store, c, side.commit, filepath.Join(inputs, name)); err != nil {
				return fmt.Errorf("%s: %w", c.id, err)
			}
			rows = append(rows, []string{name + ".md", side.outcome, name + "/source"})
		}
	}
	if err := csv.NewWriter(table).WriteAll(rows); err != nil {
		return err
	}
	fmt.Fprintf(out, "Model: %s. Results: %s\n\n", p.Inference.Models[0], results)
	cmd := exec.CommandContext(ctx, o.triagebox, "backtest", table.Name(), "--policy", o.policy, "--out", results)
	cmd.Stdout, cmd.Stderr = out, out
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("run %s backtest: %w", o.triagebox, err)
	}
	return nil
}

// writeInputs writes path.md and path/source. The tree has no .git of its own, and the backtest hides both names.
func writeInputs(ctx context.Context, s *store, c testCase, commit, path string) error {
	prose, err := s.prose(ctx, c)
	if err != nil {
		return err
	}
	r, err := s.open(ctx, c.repository, c.fix)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path+".md", []byte(prose), 0o644), r.extract(ctx, commit, filepath.Join(path, "source")))
}
