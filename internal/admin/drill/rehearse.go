package drill

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"triagebox/internal/admin/local"
	"triagebox/internal/audit"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/job"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/inference"
	"triagebox/internal/policy"
	"triagebox/internal/text"
)

//go:embed sample/rehearsal.md
var rehearsalReport []byte

// rehearsalPatience leaves a server without a GPU time to load a model and to read a full window.
const rehearsalPatience = 20 * time.Minute

// Rehearse runs a job in which the built-in agent tries the model on a sample report. long adds a prompt
// that nearly fills the window. The error is the job's.
func Rehearse(ctx context.Context, p *policy.Policy, model string, long bool) ([]inference.Finding, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, rehearsalPatience, fmt.Errorf("it did not end within %v", rehearsalPatience))
	defer cancel()
	sample, err := writeSample()
	defer os.RemoveAll(sample)
	report := filepath.Join(sample, "doctor-rehearsal.md")
	if err == nil {
		err = os.WriteFile(report, rehearsalReport, 0o644)
	}
	if err != nil {
		return nil, fmt.Errorf("can't write the sample report: %w", err)
	}
	rehearsed, err := forSample(p)
	if err != nil {
		return nil, err
	}
	rehearsed.Inference = p.Inference
	desc := job.Description{Policy: rehearsed, ReportFile: report, Project: snapshot.Origin{Dir: filepath.Join(sample, "sample")}}
	log := text.Ends{Head: 32 << 10, Tail: 32 << 10}
	d, err := local.Run(ctx, desc, job.Step{Args: append(guestmsg.Args("rehearse"), model, strconv.FormatBool(long))}, "", &log)

	var findings []inference.Finding
	for line := range strings.Lines(log.String()) {
		var f inference.Finding
		if _, data, ok := strings.Cut(line, inference.FindingMark); ok && json.Unmarshal([]byte(data), &f) == nil {
			if f.Unreached {
				f.Detail = lastCall(d, f.Detail)
			}
			findings = append(findings, f)
		}
	}
	if err == nil && len(findings) == 0 {
		err = errors.New("the agent reported nothing")
	}
	return findings, err
}

// lastCall is the gate's record of the last call. The gate doesn't tell a sandbox why it can't reach a model.
func lastCall(d job.Dir, otherwise string) string {
	data, _ := os.ReadFile(filepath.Join(d.Results(), "audit.jsonl")) // without it, the sandbox's words stand
	for line := range strings.Lines(string(data)) {
		var r audit.Record
		if json.Unmarshal([]byte(line), &r) == nil && r.Origin == audit.Agent && r.Model != "" {
			otherwise = r.Reason
		}
	}
	return otherwise
}
