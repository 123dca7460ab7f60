// Package agent is the built-in triage agent. It runs inside the sandbox, knows only what its
// variables say, and reaches nothing but the gate.
package agent

import (
	"context"
	"fmt"
	"io"

	"triagebox/internal/analysis"
	"triagebox/internal/report"
	"triagebox/internal/text"
)

// Main triages the job's report and submits an advisory. It returns nil once one is accepted.
func Main(ctx context.Context, getenv func(string) string, stdout io.Writer) error {
	c, err := configure(getenv)
	if err != nil {
		return err
	}
	return run(ctx, c, stdout)
}

// triage is what a job has, with a model or without.
type triage struct {
	config
	gate   *gateClient
	out    io.Writer
	report *report.Report
	found  *analysis.Result

	provider model
	replies  gateReplies
	// used sums the replies of every conversation.
	used usage
}

func run(ctx context.Context, c config, stdout io.Writer) error {
	return c.start(ctx, stdout, func(t *triage) error {
		if c.api == "" {
			return t.submitOwn(ctx, t.fromAnalysis("No model was used, so nothing here judges whether the report is true."))
		}
		return t.investigate(ctx)
	})
}

// start reads the report and analyses the source, and then does the work.
func (c config) start(ctx context.Context, stdout io.Writer, work func(*triage) error) error {
	g, err := openGate(ctx, c)
	if err != nil {
		return err
	}
	defer g.close()
	t := &triage{config: c, gate: g, out: stdout, replies: gateReplies{next: g.transport}}
	if t.report, err = g.report(ctx); err != nil {
		return err
	}
	t.say("Report %s: %s", t.report.ID, t.report.Title)
	if t.found, err = analysis.Analyze(ctx, c.source, t.report.Text(), t.report.AttachmentNames()...); err != nil {
		return fmt.Errorf("analysing the source: %w", err)
	}
	t.say("%s", t.findings())
	return work(t)
}

// say writes one line of progress.
func (t *triage) say(format string, args ...any) {
	_, _ = fmt.Fprintln(t.out, text.Line(fmt.Sprintf(format, args...), 400)) // a closed log is no reason to lose an advisory
}
