// Package isolation checks a job's isolation before its source or report is loaded.
//
// Run starts our own binary in the job's sandbox configuration, has it make a planned set of attempts,
// and gathers its report beside what the host saw for itself. Each check is then a pure function of that
// evidence. Missing evidence never passes.
package isolation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"triagebox/internal/audit"
	"triagebox/internal/confine"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/host/dossier"
	"triagebox/internal/host/gate"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
	"triagebox/internal/inspect"
	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// Subject is a job that is set up but holds nothing real yet.
type Subject struct {
	Policy *policy.Policy
	Host   *sandbox.Host
	Config sandbox.Config
	// Spec is the job's, except that the source, the report and the overlays all show Dummy.
	Spec sandbox.Spec
	// Dummy is an empty directory that Config.HostUID owns. Scratch is one that no sandbox is given.
	Dummy, Scratch string
	// Rules waits until the gate's rules are loaded. The probe's sandbox starts meanwhile, but gets no plan.
	Rules func() (gate.Rules, error)
	// Env is what the host gives a job, with the probe grant's token. JobEnv is what the real job will
	// get: it is checked on the host and never goes to the probe.
	Env, JobEnv []string
	// Token, Expires and ReportID describe the probe's grant, whose upstreams are stubs.
	Token    string
	Expires  time.Time
	ReportID string
	// Secrets are the job's and the probe grant's. Neither they nor anything made from them goes inside.
	Secrets []string
	// Worker has answered a request, and so has confined itself. Courier waits until the job's first one has.
	Worker  *confine.Process
	Courier func(context.Context) (*confine.Process, error)
	// Records drains the gate and returns the probe's records, oldest first.
	Records func() ([]audit.Record, error)
}

// evidence is all that the checks may look at.
type evidence struct {
	Subject
	now     time.Time
	plan    plan
	rules   gate.Rules
	report  probemsg.Report
	records []audit.Record
	info    sandbox.Info
	// step is the process that Step.Inspect names.
	supervisor, step process
	// roles are the worker and a courier.
	roles  [2]role
	view   view
	kernel inspect.Kernel
	// earlier is the sandbox that last left markers.
	earlier note
	// changed names what is new or different in Dummy after the probe, and survived says that the step is not gone.
	changed  []string
	survived bool
}

// sharedKernel says whether the host can see the step's own process. Otherwise it sees the monitor: the
// process that holds the guest's kernel.
func (e *evidence) sharedKernel() bool { return e.Config.Runtime == policy.Runc }

// Run probes the subject and judges every check. An error means that the probe couldn't run.
func Run(ctx context.Context, s Subject) ([]dossier.Check, error) {
	e, err := gather(ctx, s)
	rules, rulesErr := s.Rules()
	switch {
	case rulesErr != nil:
		return nil, rulesErr
	case err != nil:
		return nil, fmt.Errorf("probe the sandbox: %w", err)
	}
	e.rules = rules
	return judge(e), nil
}

func gather(ctx context.Context, s Subject) (*evidence, error) {
	e := &evidence{Subject: s, now: time.Now(), kernel: inspect.RunningKernel(), plan: newPlan(s)}
	if err := e.plan.placeFiles(); err != nil {
		return nil, err
	}
	defer os.Remove(e.plan.decoy)
	notes := newNotebook(s, e.kernel.Boot, e.plan.writable)
	if e.earlier = notes.read(); e.earlier.Job == "" {
		first, err := s.probe(ctx, e.plan.markersOnly(), nil)
		if err != nil {
			return nil, err
		}
		if e.earlier, err = notes.write(first); err != nil {
			return nil, err
		}
	}
	var err error
	e.report, err = s.probe(ctx, e.plan.forProbe(), func(pid int) {
		e.step, e.supervisor = observe(pid), observeSelf()
		e.view, e.info = lookInside(pid, s, e.plan), s.Host.Info()
	})
	if err != nil {
		return nil, err
	}
	e.survived = e.step.running()
	courier, err := s.Courier(ctx)
	if err != nil {
		return nil, err
	}
	e.roles = [2]role{observeRole("worker", s.Worker, e.plan.decoy), observeRole("courier", courier, e.plan.decoy)}
	if e.changed, err = e.plan.dummyChanges(); err != nil {
		return nil, err
	}
	if _, err := notes.write(e.report); err != nil {
		return nil, err
	}
	e.records, err = s.Records()
	return e, err
}

// untilLoaded is an empty stream that ends once the gate's rules are loaded.
type untilLoaded func() (gate.Rules, error)

func (wait untilLoaded) Read([]byte) (int, error) {
	_, err := wait()
	return 0, cmp.Or(err, io.EOF)
}

// maxProbeOutput bounds the report. One that is cut short does not parse.
const maxProbeOutput = 16 << 20

// probe runs a plan in a sandbox of its own.
func (s Subject) probe(ctx context.Context, plan probemsg.Plan, inspect func(pid int)) (report probemsg.Report, err error) {
	input, err := json.Marshal(plan)
	if err != nil {
		return report, err
	}
	box, err := s.Host.Open(s.Spec)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	// A secret among the host's own variables fails its check without having to go inside.
	env := slices.DeleteFunc(slices.Clone(s.Env), func(entry string) bool { return holdsSecret(entry, s.Secrets) })
	stdout, stderr := text.Ends{Head: maxProbeOutput}, text.Ends{Head: 400}
	result, err := box.Run(ctx, sandbox.Step{
		Args: []string{inside.Binary, "guest", "probe"}, Env: env, Dir: "/",
		Stdin: io.MultiReader(untilLoaded(s.Rules), bytes.NewReader(input)), Stdout: &stdout, Stderr: &stderr, Inspect: inspect,
	})
	if err != nil {
		return report, err
	}
	if result.ExitCode != 0 {
		why := []string{text.Line(stderr.String(), 400)}
		for _, limit := range result.Limits {
			why = append(why, limit.Message)
		}
		return report, fmt.Errorf("the probe exited with %d: %s", result.ExitCode, strings.Join(why, "; "))
	}
	if err := json.Unmarshal([]byte(stdout.String()), &report); err != nil {
		return report, fmt.Errorf("read the probe's report: %w", err)
	}
	if report.Version != probemsg.Version {
		return report, fmt.Errorf("the probe's report has version %d, not %d", report.Version, probemsg.Version)
	}
	return report, nil
}
