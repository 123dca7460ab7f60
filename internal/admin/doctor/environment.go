package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/environment"
	"triagebox/internal/host/image"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/policy"
)

const environmentCheck = "environment"

// environments does for each target what a job would before its agent starts, and then runs the project's
// tests. The layers that it makes serve later jobs.
func (e *exam) environments(ctx context.Context) {
	targets := e.policy.Targets
	if len(targets) == 1 && e.Target == "" { // a lone target is taken by every job
		e.Target = targets[0].Name
	}
	if e.Source != "" && e.Target == "" || len(targets) == 0 {
		targets = append([]policy.Target{e.policy.OwnProject()}, targets...)
	}
	if e.Target != "" && !slices.ContainsFunc(targets, func(t policy.Target) bool { return t.Name == e.Target }) {
		e.note(environmentCheck, Failed, fmt.Sprintf("the policy has no target %q", e.Target), "correct --target")
	}
	for _, t := range targets {
		name := cmp.Or(t.Name, "[sandbox]")
		switch {
		case t.Setup+t.Fetch+t.Build+t.Test == "" && t.Image == policy.BuiltinImage && e.Source == "":
		case !e.root:
			e.note(environmentCheck, Skipped, name+": its commands were not tried", withSudo)
		case e.anyFailed("image", "mounts", "runtime"):
			e.note(environmentCheck, Skipped, name+": no sandbox can start", "mend the checks above first")
		default:
			found := &Check{}
			err := e.tryEnvironment(ctx, t, found)
			if err != nil {
				found.Status, found.Detail = Failed, err.Error()
				found.Fix = cmp.Or(found.Fix, "mend the command, the image or the registry; docs/dependencies.md lists the usual causes")
			}
			found.ID, found.Detail = environmentCheck, name+": "+found.Detail
			e.add(*found)
		}
	}
}

func (e *exam) anyFailed(ids ...string) bool {
	return slices.ContainsFunc(e.report.Checks, func(c Check) bool { return c.Status == Failed && slices.Contains(ids, c.ID) })
}

// tryEnvironment fills in found as far as it gets.
func (e *exam) tryEnvironment(ctx context.Context, t policy.Target, found *Check) error {
	config := sandbox.ConfigFor(e.policy, t.Limits).Alone()
	host, err := sandbox.NewHost(config)
	if err != nil {
		return err
	}
	defer host.Close()
	m := &environment.Maker{
		Policy: e.policy, Target: t, Host: host, Job: config.Name, Record: func(audit.Record) error { return nil },
		Limit: func() time.Duration { return t.Timeout.Duration / 2 },
		Log:   func(format string, args ...any) { found.Items = append(found.Items, fmt.Sprintf(format, args...)) },
	}
	defer m.Release()
	if t.Image == policy.BuiltinImage {
		m.Image, err = sandbox.Builtin()
	} else if inUse, useErr := image.NewStore(e.policy.StateDir).Use(t.Image); useErr == nil {
		defer inUse.Close()
		m.Image = sandbox.Image{Root: inUse.Root, Digest: inUse.Digest, Env: inUse.Env}
	} else {
		err = useErr
	}
	if err != nil {
		return err
	}
	checkout := ""
	if e.Target == t.Name {
		checkout = e.Source
	}
	found.Fix = "check --source, or the target's repository and token"
	return e.withCode(ctx, t, checkout, config.HostUID, func(dir string, info snapshot.Info) error {
		if found.Fix = ""; info.Commit == "" {
			return tryPrograms(ctx, m, dir, found)
		}
		return tryProject(ctx, m, environment.Tree{Dir: dir, Digest: info.TreeDigest}, found)
	})
}

func tryProject(ctx context.Context, m *environment.Maker, tree environment.Tree, found *Check) error {
	spec, err := m.Spec(ctx, tree, false)
	if err != nil {
		return err
	}
	// A replay has this long for the tests.
	limit := m.Policy.Agent.ReplayTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit.Duration, fmt.Errorf("it took over %v (agent.replay_timeout)", limit))
	defer cancel()
	if err := m.Try(ctx, spec, guestmsg.Layer{Setup: m.Target.Setup, Command: m.Target.Test}); err != nil {
		found.Fix = "mend the policy's test or setup, or the image: until then, no fix can be tested"
		return fmt.Errorf("the policy's test failed: %w", err)
	}
	found.Status, found.Detail = OK, "its environment is built, and its tests pass"
	if m.Target.Test == "" {
		found.Status, found.Detail, found.Fix = Warning, "its environment is built, but no tests were run", "set test or toolchain in the policy, so that fixes are tested"
	}
	return nil
}

// tryPrograms starts what the policy's first command needs. A later one's program may be made by an earlier.
func tryPrograms(ctx context.Context, m *environment.Maker, empty string, found *Check) error {
	t, preset := m.Target, policy.FindToolchain(m.Target.Toolchain)
	programs := []string{"ls", preset.Program}
	if words := strings.Fields(cmp.Or(t.Fetch, t.Build, t.Test)); len(words) > 0 && !strings.ContainsAny(words[0], "=/#$'\"`(){}<>;&|\\") {
		programs = append(programs, words[0])
	}
	// A program that is there but lacks its loader or a library ends with 127 too.
	script := "for p in " + guestmsg.Quote(slices.DeleteFunc(programs, func(p string) bool { return p == "" })...) + `; do
	path=$(command -v "$p") || { echo "$p: command not found"; exit 127; }
	case $path in /*) "$path" --version >/tmp/said 2>&1 || [ $? -lt 126 ] || { cat /tmp/said; exit 127; };; esac
done`
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, errors.New("its programs did not start within 2 minutes"))
	defer cancel()
	if err := m.Try(ctx, m.Bare(empty), guestmsg.Layer{NoSource: true, Setup: t.Setup, Command: script}); err != nil {
		found.Fix = "import an image that has the toolchain, or check the mounts and the PATH that setup exports"
		return fmt.Errorf("the image %s can't run the policy's commands: %w", t.Image, err)
	}
	found.Status, found.Detail = Skipped, "its programs start, but nothing was built or tested, since only a job can fetch its code"
	if found.Fix = "run `sudo triagebox doctor --source CHECKOUT`"; t.Name != "" {
		found.Fix = fmt.Sprintf("run `sudo triagebox doctor --target %s --source CHECKOUT`, or give the target a deploy token", t.Name)
	}
	return nil
}
