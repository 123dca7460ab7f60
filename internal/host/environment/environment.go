// Package environment gives a tree its dependencies and its first build, as read-only layers that jobs share.
//
//	the tree ─locks─► its lock files ─fetch─► dependencies ─build, with the tree─► the build
//
// Each step runs in a sandbox that has no report, and its result is cached by all that went into it. Root
// only moves and hashes what a step writes: a courier unpacks it.
package environment

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/flock"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/worker/workermsg"
)

// The steps.
const (
	stepLocks = "locks"
	stepFetch = "fetch"
	stepBuild = "build"
)

// Maker serves one job. Its layers stay in place until the process ends.
type Maker struct {
	Policy *policy.Policy
	Target policy.Target
	Host   *sandbox.Host
	Image  sandbox.Image
	Job    string
	// Limit says how long a step that starts now may take.
	Limit  func() time.Duration
	Record audit.Sink
	Log    func(format string, args ...any)

	mu sync.Mutex
	// mounts is the fingerprint of the policy's, once it is needed.
	mounts string
	layers []*layer
	failed map[string]error
}

// Tree is source code in a directory. Digest changes whenever anything in it does.
type Tree struct {
	Dir, Digest string
	// Brief says that it gets too few runs to repay warming the compiler's cache.
	Brief bool
}

// Bare is a sandbox with one tree and the toolchain, and no layer, network, report or project.
func (m *Maker) Bare(source string) sandbox.Spec {
	spec := sandbox.Spec{
		Image:    m.Image,
		ReadOnly: append([]sandbox.Mount{{Source: source, Target: inside.Source}}, sandbox.PolicyMounts(m.Policy)...),
		Overlays: []sandbox.Mount{{Source: source, Target: inside.Work}},
	}
	spec.Image.Env = slices.Concat(spec.Image.Env, policy.FindToolchain(m.Target.Toolchain).Variables)
	return spec
}

// Spec is Bare with the tree's layers. With an error it still has those that could be made. SkipBuild asks
// only for the build's $HOME, which is a cache, so then a failed build is no error.
func (m *Maker) Spec(ctx context.Context, tree Tree, skipBuild bool) (spec sandbox.Spec, err error) {
	spec = m.Bare(tree.Dir)
	if m.Target.Fetch == "" && m.Target.Build == "" {
		return spec, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	common, err := m.commonInputs()
	if err != nil {
		return spec, err
	}
	fetched := &layer{}
	if m.Target.Fetch != "" {
		if fetched, err = m.fetch(ctx, tree, common); err != nil {
			return spec, err
		}
	}
	spec.Fetched = fetched.dir
	step := guestmsg.Layer{Setup: m.Target.Setup, Toolchain: m.Target.Toolchain, Command: m.Target.Build, Cold: tree.Brief}
	if step.Command == "" && (step.Cold || policy.FindToolchain(step.Toolchain).Warm == "") {
		return spec, nil
	}
	built, err := m.layer(ctx, stepBuild, key(stepBuild, common, step, fetched.Digest, tree.Digest), func(ctx context.Context, dir string) (label, error) {
		return m.unpack(ctx, dir, spec, asJSON(step))
	})
	if err == nil {
		spec.Built, spec.SkipBuild = built.dir, skipBuild
	} else if skipBuild {
		err = context.Cause(ctx)
	}
	return spec, err
}

// Release lets gc have the layers, before the process ends.
func (m *Maker) Release() {
	for _, l := range m.layers {
		flock.Release(l.held)
	}
}

// commonInputs digests what goes into both a fetch and a build.
func (m *Maker) commonInputs() (_ string, err error) {
	if m.mounts == "" {
		m.mounts, err = rootfs.Fingerprint(rootfs.Sources(sandbox.PolicyMounts(m.Policy))...)
	}
	const format = 1
	return key("", format, m.Image.Digest, m.Policy.Sandbox.Mounts, m.mounts, policy.Toolchains()), err
}

func (m *Maker) fetch(ctx context.Context, tree Tree, common string) (*layer, error) {
	selection := guestmsg.Selection{Paths: m.Target.LockFiles}
	locks, err := m.layer(ctx, stepLocks, key(stepLocks, selection, tree.Digest), func(ctx context.Context, dir string) (label, error) {
		return m.keepLocks(ctx, dir, tree, selection)
	})
	if err != nil {
		return nil, err
	}
	step := guestmsg.Layer{Fetch: true, NoSource: true, Setup: m.Target.Setup, Toolchain: m.Target.Toolchain, Command: m.Target.Fetch}
	for _, r := range m.Policy.Registries {
		step.Registries = append(step.Registries, guestmsg.Registry{Kind: r.Kind, URL: r.URL, Variable: r.Variable(), Gate: inside.GateURL + workermsg.RegistryPath + r.Name})
	}
	return m.layer(ctx, stepFetch, key(stepFetch, common, step, locks.Digest), func(ctx context.Context, dir string) (made label, err error) {
		spec := m.Bare(filepath.Join(dir, "empty"))
		spec.ReadOnly = spec.ReadOnly[1:] // no /src
		files, err := os.Open(filepath.Join(locks.dir, locksFile))
		if err != nil {
			return made, err
		}
		defer files.Close()
		if err := os.Mkdir(spec.Overlays[0].Source, 0o755); err != nil {
			return made, err
		}
		err = m.withRegistries(ctx, func(ctx context.Context, network *os.File) (err error) {
			spec.Network = network
			made, err = m.unpack(ctx, dir, spec, asJSON(step), files)
			return err
		})
		if err != nil && len(m.Policy.Registries) == 0 {
			err = fmt.Errorf("%w (the policy has no [[registries]])", err)
		}
		return made, err
	})
}

// layer makes a layer once, and tries one that fails once in a job.
func (m *Maker) layer(ctx context.Context, step, key string, fill func(ctx context.Context, dir string) (label, error)) (*layer, error) {
	dir := filepath.Join(m.Policy.StateDir, storeDir, key)
	if i := slices.IndexFunc(m.layers, func(l *layer) bool { return l.dir == dir }); i >= 0 {
		return m.layers[i], nil
	} else if err := m.failed[key]; err != nil {
		return nil, err
	}
	began, how := time.Now(), "cached"
	limit := m.Limit()
	timed, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took over %v, its share of the job's time: raise sandbox.timeout", limit.Round(time.Second)))
	defer cancel()
	l, err := use(timed, dir, func(dir string) (label, error) {
		if step != stepLocks {
			m.Log("%s: running, since nothing is cached for these inputs", step)
		}
		made, err := fill(timed, dir)
		made.Step, made.Job, made.Made, how = step, m.Job, time.Now().UTC(), "made in "+time.Since(began).Round(time.Millisecond).String()
		return made, err
	})
	if err == nil {
		if m.layers = append(m.layers, l); step != stepLocks {
			m.Log("%s: %s, %s", step, how, l.room())
		}
		return l, m.Record(audit.Record{Origin: audit.Host, Boundary: audit.Persistence, Decision: audit.Allow, Target: "layer " + step, Reason: how, Digest: l.Digest})
	}
	if timed.Err() != nil {
		err = context.Cause(timed)
	}
	if err = fmt.Errorf("the policy's %s failed: %w", step, err); ctx.Err() == nil {
		if m.failed == nil {
			m.failed = map[string]error{}
		}
		m.failed[key] = err
	}
	return nil, errors.Join(err, m.Record(audit.Record{Origin: audit.Host, Boundary: audit.Persistence, Decision: audit.Deny, Target: "layer " + step, Reason: err.Error()}))
}
