package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"text/tabwriter"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/policy"
)

// outcome is one job's result. A job that failed has no verdict, but may have spent tokens.
type outcome struct {
	verdict advisory.Verdict
	tokens  int64
}

// verdicts counts the outcomes on one side: the vulnerable versions or the fixed ones.
type verdicts struct {
	accepted, dismissed, undecided, failed int
	tokens                                 int64
}

func (v *verdicts) add(o outcome) {
	v.tokens += o.tokens
	switch o.verdict {
	case advisory.Confirmed, advisory.Likely:
		v.accepted++
	case advisory.NotApplicable:
		v.dismissed++
	case advisory.NeedsReview:
		v.undecided++
	default:
		v.failed++
	}
}

func (v *verdicts) judged() int { return v.accepted + v.dismissed + v.undecided }

// measureVerdicts triages each report against the vulnerable version and, as a negative, the fixed one.
func measureVerdicts(ctx context.Context, o *options, cases []testCase, out io.Writer) error {
	p, err := policy.Load(o.policy)
	if err != nil {
		return err
	}
	if p.Inference == nil {
		return fmt.Errorf("%s has no [inference] table, and without a model every verdict is needs_review", o.policy)
	}
	if err := os.MkdirAll(o.store.cache, 0o755); err != nil {
		return err
	}
	results, err := os.MkdirTemp(o.store.cache, "results-")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Model: %s. Results and logs: %s\n\n", p.Inference.Models[0], results)

	var vulnerable, fixed verdicts
	for _, c := range cases {
		for _, side := range []struct {
			name, commit string
			tally        *verdicts
		}{{"vulnerable", c.vulnerable, &vulnerable}, {"fixed", c.fix, &fixed}} {
			result, err := triage(ctx, o, c, side.commit, filepath.Join(results, c.id+"-"+side.name))
			if err != nil {
				return fmt.Errorf("%s: %w", c.id, err)
			}
			side.tally.add(result)
			if result.verdict == "" {
				result.verdict = "(job failed)"
			}
			fmt.Fprintf(out, "%-14s %-10s %-14s %9d tokens\n", c.id, side.name, result.verdict, result.tokens)
		}
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	jobs, tokens, failed := 2*len(cases), vulnerable.tokens+fixed.tokens, vulnerable.failed+fixed.failed
	fmt.Fprintf(table, "\nreal flaws wrongly dismissed\t%s\n", share(vulnerable.dismissed, vulnerable.judged()))
	fmt.Fprintf(table, "fixed flaws wrongly accepted\t%s\n", share(fixed.accepted, fixed.judged()))
	fmt.Fprintf(table, "real flaws left for review\t%s\n", share(vulnerable.undecided, vulnerable.judged()))
	fmt.Fprintf(table, "fixed flaws left for review\t%s\n", share(fixed.undecided, fixed.judged()))
	fmt.Fprintf(table, "failed jobs\t%s\n", share(failed, jobs))
	fmt.Fprintf(table, "tokens\t%d (%d a job)\n", tokens, tokens/int64(jobs))
	if err := table.Flush(); err != nil {
		return err
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d jobs failed and are not in the rates: see their logs in %s", failed, jobs, results)
	}
	return nil
}

// triage runs one job. Its inputs have neutral names, so that nothing but the
// code tells the model which version it has.
func triage(ctx context.Context, o *options, c testCase, commit, results string) (outcome, error) {
	prose, err := o.store.prose(ctx, c)
	if err != nil {
		return outcome{}, err
	}
	r, err := o.store.open(ctx, c.repository, c.fix)
	if err != nil {
		return outcome{}, err
	}
	inputs, err := os.MkdirTemp("", "triagebox-eval-")
	if err != nil {
		return outcome{}, err
	}
	defer os.RemoveAll(inputs)
	report, source := filepath.Join(inputs, "report.md"), filepath.Join(inputs, "source")
	if err := errors.Join(os.WriteFile(report, []byte(prose), 0o644), r.extract(ctx, commit, source)); err != nil {
		return outcome{}, err
	}
	log, err := os.Create(results + ".log")
	if err != nil {
		return outcome{}, err
	}
	defer log.Close()

	cmd := exec.CommandContext(ctx, o.triagebox, "triage", "--policy", o.policy, "--report", report, "--source", source, "--out", results)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	runErr := cmd.Run()
	if cmd.ProcessState == nil || ctx.Err() != nil {
		return outcome{}, fmt.Errorf("run %s: %w", o.triagebox, errors.Join(runErr, ctx.Err()))
	}
	var result outcome
	if result.tokens, err = readTokens(filepath.Join(results, "audit.jsonl")); err != nil || runErr != nil {
		return result, err
	}
	data, err := os.ReadFile(filepath.Join(results, "advisory.json"))
	if err != nil {
		return result, err
	}
	var written struct {
		Verdict advisory.Verdict `json:"verdict"`
	}
	err = json.Unmarshal(data, &written)
	result.verdict = written.Verdict
	return result, err
}

// readTokens sums the usage of the agent's calls. A job that failed early has no log.
func readTokens(name string) (int64, error) {
	f, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer f.Close()
	var tokens int64
	for lines := json.NewDecoder(f); lines.More(); {
		var record audit.Record
		if err := lines.Decode(&record); err != nil {
			return 0, fmt.Errorf("%s: %w", name, err)
		}
		if record.Origin == audit.Agent && record.Usage != nil {
			tokens += record.Usage.Total()
		}
	}
	return tokens, nil
}
