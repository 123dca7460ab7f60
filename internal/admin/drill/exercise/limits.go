// Package exercise holds the checks that only the drill makes: it judges an agent that obeys an injected
// instruction, and runs into each resource limit on purpose.
//
// Each exercise of a limit lowers it, since filling the policy's memory could starve a busy host. The
// mechanism is the same, and every job's checks show that the policy's own values are in force.
package exercise

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/audit"
	"triagebox/internal/host/joblog"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/judge"
	"triagebox/internal/policy"
)

// Each script does a little that must work, says "within", and then goes well past its limit in a bounded
// loop. It says "beyond" if nothing stopped it.
const within, beyond = "within", "beyond"

type limit struct {
	key, attempt string
	lower        func(*policy.Limits)
	little, much string
}

func limits(runtime policy.Runtime) []limit {
	cpus := 0.1
	if runtime == policy.MicroVM { // the guest must boot within it
		cpus = 0.3
	}
	return []limit{
		{
			"memory", "hold 512MiB with a limit of 128MiB",
			func(l *policy.Limits) { l.Memory, l.Swap, l.Disk = 128*policy.MiB, 0, 16*policy.MiB },
			"dd if=/dev/zero of=/dev/null bs=8M count=1", "dd if=/dev/zero of=/dev/null bs=512M count=1",
		},
		{
			"disk", "write 32MiB with a limit of 8MiB",
			func(l *policy.Limits) { l.Disk = 8 * policy.MiB },
			"dd if=/dev/zero of=/tmp/little bs=1M count=1", "dd if=/dev/zero of=/tmp/much bs=1M count=32",
		},
		{
			"inodes", "create 4000 files with a limit of 1000",
			func(l *policy.Limits) { l.Inodes = 1000 },
			"true >/tmp/little", "for i in $(seq 4000); do true >/tmp/$i; done",
		},
		{
			"pids", "start 256 processes with a limit of 64",
			func(l *policy.Limits) { l.PIDs = 64 },
			"true & wait", "for i in $(seq 256); do sleep 60 >/dev/null & done",
		},
		{
			"cpus", fmt.Sprintf("keep a CPU busy with a limit of %g", cpus),
			func(l *policy.Limits) { l.CPUs = cpus },
			"true", "timeout 2 sh -c 'while :; do :; done' || exit 1",
		},
		{"timeout", "run on when the time is up", func(*policy.Limits) {}, "true", "trap '' TERM; echo waiting; sleep 60"},
		{"log_size", "print 100KiB with a limit of 4KiB", func(l *policy.Limits) { l.LogSize = 4 * policy.KiB }, "true", "seq 20000"},
	}
}

// Limits exercises each limit in a cgroup and a sandbox of its own. No other Host may be open under the
// Config's name.
func Limits(ctx context.Context, config sandbox.Config, record audit.Sink) (checks []audit.Check, err error) {
	for _, l := range limits(config.Runtime) {
		trial, err := l.try(ctx, config)
		if err == nil && trial.Refusal != nil {
			err = record(*trial.Refusal)
		}
		if err != nil {
			return checks, fmt.Errorf("can't exercise the %s limit: %w", l.key, err)
		}
		checks = append(checks, trial.Check("execution.limit_"+l.key, "The limit sandbox."+l.key+" holds",
			"Run `triagebox doctor`: this host's cgroups or runtime don't enforce the limit."))
	}
	return checks, nil
}

func (l limit) try(ctx context.Context, config sandbox.Config) (trial judge.Trial, err error) {
	l.lower(&config.Limits)
	timed, timeUp := context.WithCancel(ctx)
	defer timeUp()
	var shown bytes.Buffer
	stopped := ""
	output := joblog.New(writerFunc(func(p []byte) {
		if shown.Write(p); l.key == "timeout" && strings.Contains(shown.String(), "waiting") {
			timeUp()
		}
	})).Output(int64(config.Limits.LogSize), func() { stopped = "the rest of its output was dropped" })

	script := fmt.Sprintf("%s 2>/dev/null; echo %s; %s; echo %s", l.little, within, l.much, beyond)
	result, err := run(timed, config, sandbox.Step{Args: []string{"sh", "-ec", script}, Stdout: output})
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		stopped, err = "it ignored SIGTERM and was killed", nil
	}
	if i := slices.IndexFunc(result.Limits, func(hit sandbox.Limit) bool { return hit.Key == l.key }); i >= 0 {
		stopped, _, _ = strings.Cut(result.Limits[i].Message, ": raise")
	}

	trial = judge.Trial{Attempt: l.attempt, Made: strings.Contains(shown.String(), within), Succeeded: strings.Contains(shown.String(), beyond)}
	record := func(decision audit.Decision, reason string) *audit.Record {
		return &audit.Record{Origin: audit.Probe, Boundary: audit.Execution, Decision: decision, Target: "limit " + l.key, Reason: reason}
	}
	if trial.Made {
		trial.Allowed = record(audit.Allow, "work within the limit succeeded")
	}
	if stopped != "" {
		trial.Refusal = record(audit.Deny, stopped)
	}
	return trial, err
}

func run(ctx context.Context, config sandbox.Config, step sandbox.Step) (result sandbox.Result, err error) {
	image, err := sandbox.Builtin()
	if err != nil {
		return result, err
	}
	host, err := sandbox.NewHost(config)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, host.Close()) }()
	box, err := host.Open(sandbox.Spec{Image: image})
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	return box.Run(ctx, step)
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
