package job

import (
	"context"
	"errors"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"triagebox/internal/courier/mcp"
	"triagebox/internal/host/dossier"
	"triagebox/internal/host/image"
	"triagebox/internal/host/outbox"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
	"triagebox/internal/upstream"
	"triagebox/internal/worker"
	"triagebox/internal/worker/tools"
	"triagebox/netpolicy"
)

// Directories under a job's own. The inputs stay empty until the checks have passed.
const (
	inputsDir  = "inputs"
	sourceDir  = inputsDir + "/src"
	projectDir = inputsDir + "/project"
	reportDir  = inputsDir + "/report"
	dummyDir   = inputsDir + "/dummy"
	scratchDir = inputsDir + "/scratch"
)

// prepare builds the isolation and proves it.
func (j *job) prepare(ctx context.Context) error {
	if err := j.configure(ctx); err != nil {
		return err
	}
	if err := j.makeInputs(); err != nil {
		return err
	}
	var parts errgroup.Group
	parts.Go(func() (err error) {
		j.gate, err = netpolicy.Start(ctx) // the checks wait for its rules
		return err
	})
	parts.Go(func() (err error) {
		j.worker, err = worker.Start(worker.Config{
			UID: j.dir.workerUID(), Source: j.dir.Path(sourceDir),
			Audit: j.records.fromWorker, Transcript: j.records.transcribe, Failed: j.abort,
		})
		return err
	})
	parts.Go(j.openHost)
	parts.Go(j.openImage)
	if err := parts.Wait(); err != nil {
		return err
	}
	if err := j.worker.Attach(j.gate.Sockets()); err != nil {
		return err
	}
	if j.tracker != nil {
		upstream.Warm() // the probes leave a processor idle
	}
	if err := j.prove(ctx); err != nil {
		return err
	}
	j.phase = proved
	return j.journal.save(j.dir)
}

// configure settles what the job may have, before anything is built.
func (j *job) configure(ctx context.Context) (err error) {
	if j.desc.ReportFile == "" {
		if j.tracker, err = outbox.Tracker(j.policy, j.desc.Access); err != nil {
			return err
		}
		if t, ok := j.tracker.(*mcp.Tracker); ok {
			j.desc.Access = t.Access() // the gate must dial the URL as it was checked
		}
		j.journal.Delivery = &tracker.Delivery{
			Job: j.dir.Name(), JobURL: j.jobURL(), ReportID: j.desc.ReportID, Access: j.desc.Access, Failure: j.predicate().Reason,
		}
	}
	if err := j.readCredentials(); err != nil {
		return err
	}
	target, err := chooseTarget(j.policy, j.desc, func() ([]string, error) { return j.tracker.Labels(ctx, j.desc.ReportID) })
	if err != nil {
		return err
	}
	j.setTarget(target)
	j.output = j.log.Output(int64(target.LogSize), func() {
		j.log.Printf("the job hit its log limit of %v, so later output is dropped: raise %s", target.LogSize, j.policyKey("log_size"))
	})
	if j.predicate().Image.Name, err = chooseImage(j.policy, target, j.desc.Image); err != nil {
		return err
	}
	j.admitVariables()
	return sandbox.CheckMounts(j.policy)
}

func (j *job) jobURL() string {
	if j.desc.Pipeline == nil {
		return ""
	}
	return j.desc.Pipeline.URL
}

// readCredentials gathers what the worker will need, and every secret that must stay out of the sandbox.
func (j *job) readCredentials() (err error) {
	j.secrets = slices.Clone(j.desc.Secrets)
	for _, file := range j.policy.TokenFiles() {
		// One that can't be read fails the job where it is needed, which may be nowhere.
		if secret, err := policy.ReadSecret(file); err == nil {
			j.secrets = append(j.secrets, secret)
		}
	}
	if inference := j.policy.Inference; inference != nil {
		j.grant.Inference, j.predicate().Model = inference, inference.Models[0]
		dummies := j.desc.Drill != nil && !j.desc.Drill.Live // a drill may come before the key does
		if j.grant.Key, err = policy.ReadSecret(inference.KeyFile); err != nil && !dummies {
			return err
		}
		if j.grant.Settings, err = upstream.Load(inference.Connection); err != nil {
			return err
		}
	}
	j.grant.Tracker, j.grant.Servers, err = tools.Upstreams(j.policy, j.desc.Access.URL, j.desc.Access.Token)
	return err
}

func (j *job) makeInputs() error {
	uid := j.dir.sandboxUID()
	for _, name := range []string{sourceDir, projectDir, reportDir, dummyDir} {
		if err := errors.Join(os.MkdirAll(j.dir.Path(name), 0o755), os.Chown(j.dir.Path(name), uid, uid)); err != nil {
			return err
		}
	}
	return os.Mkdir(j.dir.Path(scratchDir), 0o700)
}

func (j *job) sandboxConfig() sandbox.Config {
	s := j.policy.Sandbox
	return sandbox.Config{
		Name: j.dir.Name(), Runtime: s.Runtime, RuntimePath: s.RuntimePath, Emulate: s.Emulate,
		StateDir: j.policy.StateDir, Limits: j.target.Limits, HostUID: j.dir.sandboxUID(),
	}
}

func (j *job) openHost() (err error) {
	j.host, err = sandbox.NewHost(j.sandboxConfig())
	return err
}

func (j *job) openImage() (err error) {
	name := j.predicate().Image.Name
	if name == policy.BuiltinImage {
		j.image, err = sandbox.Builtin()
	} else if j.lease, err = image.NewStore(j.policy.StateDir).Use(name); err == nil {
		j.image = sandbox.Image{Root: j.lease.Root, Digest: j.lease.Digest, Env: j.lease.Env}
	}
	j.predicate().Image = dossier.Image{Name: name, Digest: j.image.Digest}
	return err
}
