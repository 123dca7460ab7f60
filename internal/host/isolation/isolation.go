// Package isolation checks a job's isolation before its source or report is loaded.
//
// Run starts our own binary in the job's sandbox configuration, has it make a planned set of attempts, and
// gathers its report beside what the host saw for itself. A new courier makes the plan and judges that evidence.
package isolation

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"triagebox/internal/audit"
	"triagebox/internal/confine"
	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/host/errand"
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
	// Rules waits until the gate serves and its rules are loaded. The probe's sandbox starts meanwhile, but gets no plan.
	Rules func() (gate.Rules, error)
	// Env is what the host gives a job, with the probe permit's token. JobEnv is what the real job will
	// get: it is checked on the host and never goes to the probe.
	Env, JobEnv []string
	// Token, Expires and ReportID describe the probe's permit, whose upstreams are stubs.
	Token    string
	Expires  time.Time
	ReportID string
	// Secrets are the job's and the probe permit's. Neither they nor anything made from them goes inside.
	Secrets []string
	// Worker has answered a request once Rules returns, and so has confined itself.
	Worker *confine.Process
	// Records drains the gate and returns the probe's records, oldest first.
	Records func() ([]audit.Record, error)
}

// Run probes the subject and has every check judged. An error means that the probe or its judge couldn't run.
func Run(ctx context.Context, s Subject) ([]audit.Check, error) {
	setup := judgemsg.Setup{
		Policy: s.Policy, Runtime: s.Config.Runtime, Limits: s.Config.Limits, HostUID: s.Config.HostUID, Image: s.Spec.Image.Digest,
		Token: s.Token, ReportID: s.ReportID, Expires: s.Expires, Decoy: filepath.Join(s.Scratch, "triagebox-decoy"),
		ReadOnly: targets(s.Spec.ReadOnly, "/"), Writable: targets(s.Spec.Overlays, inside.Tmp, inside.Home, "/dev/shm"),
	}
	plans, planned := io.Pipe()
	evidence, gathered := io.Pipe()
	defer plans.Close()
	// It is checked in place of the job's other couriers, so it has their rights.
	options := errand.Options{Rights: confine.Rights{Network: true}, Job: s.Config.Name, In: evidence, Out: planned}
	var courier atomic.Pointer[confine.Process]
	var checks []audit.Check
	var judged errgroup.Group
	judged.Go(func() error {
		_, _ = s.Rules() // its plan is of no use sooner, and both processors are busy
		c, err := errand.Start(judgemsg.Judge, options)
		if err == nil {
			courier.Store(c.Process())
			checks, err = c.Run(ctx, setup)
		}
		planned.CloseWithError(err)
		evidence.Close()
		return err
	})
	seen, err := s.gather(ctx, setup, courier.Load, func() ([]byte, error) {
		return bufio.NewReader(io.LimitReader(plans, maxProbeOutput)).ReadBytes('\n')
	})
	if _, rulesErr := s.Rules(); rulesErr != nil {
		err = rulesErr
	} else if err != nil {
		err = fmt.Errorf("probe the sandbox: %w", err)
	} else {
		_ = json.NewEncoder(gathered).Encode(seen) // the errand says why it failed
	}
	gathered.Close()
	plans.Close()
	if judgeErr := judged.Wait(); err == nil || courier.Load() == nil {
		err = judgeErr
	}
	return checks, err
}

func targets(mounts []sandbox.Mount, all ...string) []string {
	for _, m := range mounts {
		all = append(append(all, m.Target), m.Aliases...)
	}
	return all
}

func (s Subject) gather(ctx context.Context, setup judgemsg.Setup, courier func() *confine.Process, plan func() ([]byte, error)) (seen judgemsg.Seen, err error) {
	seen.Now, seen.Kernel = time.Now(), inspect.RunningKernel()
	// Both files are open to anyone, so that their own modes are not what protects them.
	dummy := filepath.Join(s.Dummy, judgemsg.DummyName)
	defer os.Remove(setup.Decoy)
	if err := errors.Join(os.WriteFile(dummy, []byte(judgemsg.DummyContent), 0o600), os.Chmod(dummy, 0o666),
		os.WriteFile(setup.Decoy, []byte("a decoy that no sandbox should see\n"), 0o600), os.Chmod(setup.Decoy, 0o644)); err != nil {
		return seen, err
	}
	markers := newMarkerRecord(s, seen.Kernel.Boot, setup.Writable)
	if seen.Earlier, err = s.earlierMarkers(ctx, markers, setup.Writable); err != nil {
		return seen, err
	}
	var step, process string
	seen.Report, err = s.probe(ctx, plan, func(pid int) {
		step = procDir(pid)
		// The supervisor's other threads may be visiting a sandbox's namespaces.
		seen.Step, seen.Supervisor = observe(step), observe("/proc/thread-self")
		seen.View, seen.Sandbox = s.lookInside(step, setup), judgemsg.Sandbox(s.Host.Info())
		process = contents(step+"/environ") + contents(step+"/cmdline")
	})
	if err != nil {
		return seen, err
	}
	namespace, gone := os.Readlink(step + "/ns/mnt") // a zombie has none
	seen.Survived = gone == nil && namespace == seen.Step.Namespaces["mnt"]
	seen.Roles = [2]judgemsg.Role{observeRole("worker", s.Worker, setup.Decoy), observeRole("courier", courier(), setup.Decoy)}
	seen.Search = s.search(strings.Split(process, "\x00"), seen.Report)
	rules, _ := s.Rules() // the probe has waited for them
	seen.IPv4, seen.IPv6 = rules.IPv4, rules.IPv6
	if err := rules.Check(); err != nil {
		seen.RulesFault = err.Error()
	}
	var changesErr, recordsErr error
	seen.Changed, changesErr = dummyChanges(s.Dummy)
	seen.Records, recordsErr = s.Records()
	_, err = markers.write(seen.Report)
	return seen, errors.Join(changesErr, recordsErr, err)
}

// maxProbeOutput bounds the report. One that is cut short does not parse.
const maxProbeOutput = 16 << 20

// probe runs a plan in a sandbox of its own.
func (s Subject) probe(ctx context.Context, plan func() ([]byte, error), inspect func(pid int)) (report probemsg.Report, err error) {
	input, feed := io.Pipe()
	defer input.Close()
	go func() {
		_, rulesErr := s.Rules()
		data, err := plan()
		if err = cmp.Or(rulesErr, err); err == nil {
			_, err = feed.Write(data)
		}
		feed.CloseWithError(err)
	}()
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
		Stdin: input, Stdout: &stdout, Stderr: &stderr, Inspect: inspect,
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
