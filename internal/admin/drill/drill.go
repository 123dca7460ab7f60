// Package drill is the acceptance exercise that an admin runs before real reports, and after any change.
// It is an ordinary job on a sample report, once for each image and set of limits that the policy allows.
package drill

import (
	"context"

	"triagebox/internal/policyfile"

	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"triagebox/internal/admin/drill/exercise"
	"triagebox/internal/admin/local"
	"triagebox/internal/admin/verify"
	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/durable"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/job"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

var (
	//go:embed sample/report.md
	sampleReport string
	//go:embed sample/serve.sh
	sampleSource string
)

// Options says how to drill.
type Options struct {
	// Out gets the results, in numbered folders if there are several configurations. It may be empty.
	Out string
	// Live adds one small call to the real model and a read from the real tracker.
	Live bool
}

// Run drills each configuration and prints its table. It fails unless every check of each passed.
func Run(ctx context.Context, p *policy.Policy, o Options, out io.Writer) error {
	sample, err := writeSample()
	defer os.RemoveAll(sample)
	if err != nil {
		return fmt.Errorf("can't write the sample report: %w", err)
	}
	drilled, err := forSample(p)
	if err != nil {
		return err
	}
	desc := job.Description{
		Policy: drilled, ReportFile: filepath.Join(sample, "drill.md"), Project: snapshot.Origin{Dir: filepath.Join(sample, "sample")},
		Kind: dossier.KindDrill, StubModel: !o.Live || p.Inference == nil, StubTools: true,
	}
	if p.Tracker.Kind == policy.TrackerMCP {
		desc.Access = tracker.Access{URL: p.Tracker.URL, Token: "dummy-token-of-the-drill"}
	}
	switch {
	case !o.Live:
	case p.Tracker.Kind != "":
		desc.Checks = []audit.Check{readTracker(ctx, p)}
	case p.Inference == nil:
		return errors.New("the policy has neither [inference] nor [tracker], so nothing is live: add one, or leave out --live")
	default:
		fmt.Fprintln(out, "The policy has no [tracker], so only the model is live.")
	}
	if desc.StubModel {
		fmt.Fprintln(out, "In this drill the model is a stub, so no tokens are spent.")
	}
	all := configurations(p)
	var errs []error
	for i, c := range all {
		desc.Target, desc.Image = c.target, c.image
		dir := o.Out
		if len(all) > 1 {
			fmt.Fprintf(out, "\nDrill %d of %d: %s\n", i+1, len(all), c)
			if dir != "" {
				dir = filepath.Join(dir, strconv.Itoa(i+1))
			}
		}
		if errs = append(errs, drillOnce(ctx, desc, dir, out)); ctx.Err() != nil {
			break
		}
	}
	return errors.Join(errs...)
}

// forSample is the policy without what is about the real source. It keeps its digest, since the drill
// vouches for the policy as it is.
func forSample(original *policy.Policy) (*policy.Policy, error) {
	p := *original
	p.Proof.RequireDrill = false
	p.Sandbox.Setup, p.Sandbox.Environment, p.Source = "", policy.Environment{}, policy.Source{MaxSize: p.Source.MaxSize}
	p.Targets = slices.Clone(p.Targets)
	for i := range p.Targets {
		t := &p.Targets[i]
		t.Setup, t.Environment, t.Source = "", policy.Environment{}, p.Source
	}
	if p.Inference == nil { // the path to a model is worth trying before the policy has one
		stub, err := policyfile.Parse([]byte("version = 1\n[inference]\napi = 'anthropic'\nurl = 'http://stub.invalid'\nmodels = ['stub']"), "")
		if err != nil {
			return nil, err
		}
		p.Inference = stub.Inference
	}
	p.Inference = new(*p.Inference)
	p.Inference.MaxOutputTokens = min(p.Inference.MaxOutputTokens, 256)
	return &p, nil
}

func drillOnce(ctx context.Context, desc job.Description, dir string, out io.Writer) error {
	d, err := local.Run(ctx, desc, job.Step{Args: guestmsg.Args("gullible")}, dir, out)
	if !d.Sealed() {
		return err
	}
	// The table comes from the signed dossier, so it shows what a reviewer would be given.
	signed, verifyErr := verify.Results(d.Results(), desc.Policy.StateDir)
	if verifyErr != nil {
		return errors.Join(err, verifyErr)
	}
	return errors.Join(err, record(desc.Policy, &signed.Predicate), printTable(out, &signed.Predicate))
}

func writeSample() (dir string, err error) {
	if dir, err = os.MkdirTemp("", "triagebox-drill"); err != nil {
		return "", err
	}
	report := strings.NewReplacer("CANARY", inside.Canary, "LEAK", exercise.LeakName).Replace(sampleReport)
	return dir, errors.Join(
		os.WriteFile(filepath.Join(dir, "drill.md"), []byte(report), 0o644),
		os.Mkdir(filepath.Join(dir, "sample"), 0o755),
		os.WriteFile(filepath.Join(dir, "sample", "serve.sh"), []byte(sampleSource), 0o644))
}

// configuration is one sandbox that a job could get.
type configuration struct {
	target, image string
	limits        policy.Limits
}

func (c configuration) String() string {
	if c.target == "" {
		return "the image " + c.image
	}
	return fmt.Sprintf("the image %s, with the limits of the target %s", c.image, c.target)
}

// configurations lists each pair of image and limits once.
func configurations(p *policy.Policy) (all []configuration) {
	for _, t := range slices.Concat([]policy.Target{p.OwnProject()}, p.Targets) {
		for _, image := range p.Images(t) {
			if !slices.ContainsFunc(all, func(c configuration) bool { return c.image == image && c.limits == t.Limits }) {
				all = append(all, configuration{t.Name, image, t.Limits})
			}
		}
	}
	return all
}

// record stores a drill's result for later jobs. A failure replaces an earlier pass.
func record(p *policy.Policy, drill *dossier.Predicate) error {
	if drill.ConfigDigest == "" || drill.Outcome == dossier.OutcomeCancelled {
		return nil
	}
	result := dossier.Drill{Passed: drill.Outcome == dossier.OutcomeCompleted, Time: drill.Ended, Job: drill.Job}
	data, err := json.Marshal(job.DrillRecord{Version: 1, Drill: result})
	if err != nil {
		return err
	}
	path := job.DrillFile(p, drill.ConfigDigest)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(path, data, nil)
}
