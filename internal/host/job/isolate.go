package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/host/environment"
	"triagebox/internal/host/gate"
	"triagebox/internal/host/image"
	"triagebox/internal/host/isolation"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/secret"
	"triagebox/internal/worker/workermsg"
)

// Directories under a job's own. The inputs stay empty until the checks have passed.
const (
	inputsDir  = "inputs"
	sourceDir  = inputsDir + "/src"
	projectDir = inputsDir + "/project"
	reportDir  = inputsDir + "/report"
	dummyDir   = inputsDir + "/dummy"
	treesDir   = inputsDir + "/trees"
	scratchDir = inputsDir + "/scratch"
)

// isolated is a job whose isolation is built and proved. It holds nothing private or hostile yet.
type isolated struct {
	*planned
	gate   *gate.Gate
	worker *worker
	host   *sandbox.Host // nil once closed
	image  sandbox.Image
	// imageInUse keeps the image from being removed.
	imageInUse *image.InUse
	repository *snapshot.Repository
	layers     *environment.Maker
}

// isolate builds the isolation and proves it.
func (p *planned) isolate(ctx context.Context) (*isolated, error) {
	if err := p.makeInputs(); err != nil {
		return nil, err
	}
	repository, err := p.openRepository()
	if err != nil {
		return nil, err
	}
	i := &isolated{planned: p, repository: repository}
	var parts errgroup.Group
	parts.Go(func() (err error) {
		i.gate, err = gate.Start(ctx) // the checks wait for its rules
		return err
	})
	parts.Go(func() (err error) {
		i.worker, err = p.startWorker()
		return err
	})
	parts.Go(func() (err error) {
		i.host, err = sandbox.NewHost(p.sandboxConfig())
		return err
	})
	parts.Go(i.openImage)
	err = parts.Wait()
	if err == nil {
		err = i.worker.attach(i.gate.Sockets())
	}
	if err == nil {
		i.layers = i.newMaker()
		err = i.prove(ctx)
	}
	if err != nil {
		if i.worker != nil {
			i.worker.close()
		}
		return nil, errors.Join(err, i.closeSandboxes())
	}
	return i, nil
}

func (p *planned) makeInputs() error {
	uid := p.dir.sandboxUID()
	for _, name := range []string{sourceDir, treesDir, projectDir, reportDir, dummyDir} {
		if err := errors.Join(os.MkdirAll(p.dir.Path(name), 0o755), os.Chown(p.dir.Path(name), uid, uid)); err != nil {
			return err
		}
	}
	return os.Mkdir(p.dir.Path(scratchDir), 0o700)
}

func (p *planned) sandboxConfig() sandbox.Config {
	c := sandbox.ConfigFor(p.policy, p.target.Limits)
	c.Name, c.HostUID = p.dir.Name(), p.dir.sandboxUID()
	return c
}

func (i *isolated) openImage() (err error) {
	name := i.predicate().Image.Name
	if name == policy.BuiltinImage {
		i.image, err = sandbox.Builtin()
	} else if i.imageInUse, err = image.NewStore(i.policy.StateDir).Use(name); err == nil {
		i.image = sandbox.Image{Root: i.imageInUse.Root, Digest: i.imageInUse.Digest, Env: i.imageInUse.Env}
	}
	i.predicate().Image = dossier.Image{Name: name, Digest: i.image.Digest}
	return err
}

// closeSandboxes removes the cgroups, which alone would not go with the supervisor.
func (i *isolated) closeSandboxes() (err error) {
	i.repository.Close()
	if i.host != nil {
		err, i.host = i.host.Close(), nil
	}
	return err
}

// prove runs the checks in a sandbox like the job's, with dummy inputs and a throwaway permit.
func (i *isolated) prove(ctx context.Context) error {
	permit, err := i.probePermit()
	if err != nil {
		return err
	}
	ready := sync.OnceValues(func() (gate.Rules, error) {
		if _, err := ask(ctx, i.worker, workermsg.Open, permit); err != nil {
			return gate.Rules{}, err
		}
		rules, err := i.gate.Loaded()
		if i.repository.Prepare(); i.tracker != nil { // the probes leave a processor idle
			i.tracker.PrepareFetch()
		}
		return rules, err
	})
	dummy := i.dir.Path(dummyDir)
	checks, err := isolation.Run(ctx, isolation.Subject{
		Policy: i.policy, Host: i.host, Config: i.sandboxConfig(), Spec: i.scriptSpec(i.layers.Bare(dummy), dummy, dummy),
		Dummy: dummy, Scratch: i.dir.Path(scratchDir), Rules: ready,
		Env: i.hostEnv(permit), JobEnv: i.jobEnv(), Token: permit.Token, Expires: permit.Expires,
		ReportID: permit.ReportID, Secrets: slices.Concat(i.secrets, credentials(permit)), Worker: i.worker.process,
		Records: func() ([]audit.Record, error) {
			_, err := ask(ctx, i.worker, workermsg.Drain, workermsg.None{})
			records, _ := i.records.since()
			return records, err
		},
	})
	if err != nil {
		return fmt.Errorf("can't run the isolation checks, so nothing was loaded: %w", err)
	}
	if _, err := ask(ctx, i.worker, workermsg.Revoke, workermsg.None{}); err != nil {
		return err
	}
	i.records.begin(audit.Agent)

	p := i.predicate()
	p.FirstChecks = len(checks)
	p.RuntimeVersion = i.host.Info().Version
	p.ConfigDigest = i.configDigest()
	p.Drill = lastDrill(i.policy, p.ConfigDigest)
	if err := i.judge(checks...); err != nil {
		return fmt.Errorf("the isolation was not proved, so nothing was loaded.\n%w", err)
	}
	if i.policy.Proof.RequireDrill && !p.Drill.Passed {
		return fmt.Errorf("no drill has passed for this configuration since this host started and within %v, and proof.require_drill is set: run `sudo triagebox drill`",
			i.policy.Proof.DrillMaxAge)
	}
	i.log.Printf("isolation proved: %d checks passed on %s, with the image %s", len(checks), p.Runtime, p.Image.Name)
	return nil
}

// probePermit has the job's rules and deadline, and a dummy report.
func (p *planned) probePermit() (permit workermsg.Permit, err error) {
	permit = stubbed(p.upstreams, true, true)
	permit.Token, permit.ReportID, permit.Expires = secret.NewToken(), "probe", p.deadline
	permit.Report, err = json.Marshal(report.Report{Version: report.Version, ID: permit.ReportID, Title: "A dummy report for the isolation checks"})
	return permit, err
}

// credentials lists what the gate holds for a permit's upstreams. A gate that would leak a real one leaks
// its dummy to the probe.
func credentials(permit workermsg.Permit) []string {
	held := []string{permit.Key}
	for _, server := range permit.Servers {
		held = append(held, server.Token)
	}
	return held
}
