package bench

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"mime/multipart"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"triagebox/internal/policyfile"
)

const baselineImage = "localhost/busybox"

// podman has a storage of its own, with the same busybox as the built-in image.
type podman struct {
	*lab
	// base starts every command, and limits follows `run`.
	base, limits []string
	rootfs       string
}

func (l *lab) podman() *podman {
	dir, limits := l.mkdir(), policyfile.Default().Sandbox.Limits
	p := &podman{lab: l, rootfs: filepath.Join(dir, "rootfs")}
	p.base = []string{
		"podman", "--root", dir + "/root", "--runroot", dir + "/run", "--tmpdir", dir + "/tmp", "--network-config-dir", dir + "/net",
		"--storage-driver", "overlay", "--storage-opt", "overlay.skip_mount_home=true",
		"--runtime", "runc", "--cgroup-manager", "cgroupfs", "--events-backend", "file",
	}
	p.limits = []string{
		"--network=none", fmt.Sprintf("--memory=%d", limits.Memory), fmt.Sprintf("--memory-swap=%d", limits.Memory+limits.Swap),
		fmt.Sprintf("--cpus=%g", limits.CPUs), fmt.Sprintf("--pids-limit=%d", limits.PIDs),
		// Podman's own defaults are above what some hosts allow.
		"--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024",
	}
	l.run(l.command("sh", "-ec", `mkdir -p "$0/bin"; cd "$0/bin"; cp "$(command -v busybox)" .
		for name in $(./busybox --list); do [ -e "$name" ] || ln -s busybox "$name"; done
		tar -C "$0" -cf "$0.tar" .`, p.rootfs))
	l.run(p.podman("import", "--change", "ENV PATH=/bin", p.rootfs+".tar", baselineImage))
	return p
}

func (p *podman) podman(args ...string) *exec.Cmd { return p.command(slices.Concat(p.base, args)...) }

// runcBundle is runc's own default container, with our limits, to run `true`.
func (p *podman) runcBundle() string {
	dir, limits := p.mkdir(), policyfile.Default().Sandbox.Limits
	p.run(p.command("runc", "spec", "--bundle", dir))
	var spec specs.Spec
	p.must(json.Unmarshal([]byte(p.read(dir, "config.json")), &spec))
	const period = 100_000
	spec.Root.Path, spec.Process.Terminal, spec.Process.Args = p.rootfs, false, []string{"true"}
	spec.Linux.Resources.Memory = &specs.LinuxMemory{Limit: new(int64(limits.Memory)), Swap: new(int64(limits.Memory + limits.Swap))}
	spec.Linux.Resources.CPU = &specs.LinuxCPU{Quota: new(int64(limits.CPUs * period)), Period: new(uint64(period))}
	spec.Linux.Resources.Pids = &specs.LinuxPids{Limit: limits.PIDs}
	data, err := json.Marshal(spec)
	p.must(err)
	p.write(dir, "config.json", string(data))
	return dir
}

func measureTriage(l *lab, rounds int) []result {
	h, p := l.host(), l.podman()
	bundle := p.runcBundle()
	return []result{{
		work: "triage of the example", unit: seconds, limit: 1,
		method: "gate, checks, agent without a model, signed dossier and teardown, against one container that runs `true`",
		series: interleave(rounds,
			contender{"triagebox", func() float64 { return h.triage(example(exampleReport)).finishByAgent() }},
			contender{"podman run", func() float64 {
				return l.time(p.podman(slices.Concat([]string{"run", "--rm"}, p.limits, []string{baselineImage, "true"})...))
			}},
			contender{"runc run", func() float64 {
				return l.time(l.command("runc", "--root", bundle+"/state", "run", "--bundle", bundle, filepath.Base(l.dir)))
			}},
		),
	}}
}

// podmanExecutor is the least that runs a job. The image has no git, so the host checks out.
const podmanExecutor = `case $1 in
config) echo '{"builds_dir": "/builds", "cache_dir": "/cache"}' ;;
prepare) exec $PODMAN run --detach --name "$NAME" $LIMITS --volume "$BUILDS:/builds" --workdir /builds "$IMAGE" sleep 3600 ;;
run)
	if [ "$3" = get_sources ]; then
		git -C "$BUILDS" init --quiet --template=
		git -C "$BUILDS" fetch --quiet --depth 1 "$REPOSITORY" "$COMMIT"
		git -C "$BUILDS" checkout --quiet "$COMMIT"
	fi
	exec $PODMAN exec --interactive "$NAME" sh -e <"$2" ;;
cleanup) exec $PODMAN rm --force --ignore --time 0 "$NAME" ;;
esac`

// makeArtifact is the work that both executors' scripts share.
const makeArtifact = "mkdir " + artifactDir + " && cp " + exampleFlaw + " " + artifactDir

func (l *lab) checkArtifact(files map[string]string) {
	l.expect(files[artifactDir+"/"+filepath.Base(exampleFlaw)], l.read(example(exampleSource), exampleFlaw))
}

func (p *podman) job(repo repository) float64 {
	j := p.pipeline(repo, func(args ...string) *exec.Cmd {
		return p.command(append([]string{"sh", "-ec", podmanExecutor, "executor"}, args...)...)
	})
	builds := p.mkdir()
	j.env = append(j.env, "PODMAN="+strings.Join(p.base, " "), "LIMITS="+strings.Join(p.limits, " "), "IMAGE="+baselineImage,
		fmt.Sprint("NAME=job", j.job.ID), "BUILDS="+builds, "REPOSITORY="+j.job.RepoURL(), "COMMIT="+repo.commit, "GIT_SSL_CAINFO="+p.gitlab.CAFile)
	j.script = func(subStage string) string {
		if subStage == "build_script" {
			return makeArtifact
		}
		return ":"
	}
	took := j.all() + j.upload(builds)
	p.checkArtifact(j.job.Files())
	return took
}

// upload stands in for the runner's artifact helper, without the cost of starting one.
func (p *pipeline) upload(builds string) float64 {
	began := time.Now()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", "artifacts.zip")
	p.must(err)
	archive, name := zip.NewWriter(file), artifactDir+"/"+filepath.Base(exampleFlaw)
	entry, err := archive.Create(name)
	p.must(err)
	data, err := os.ReadFile(filepath.Join(builds, name))
	p.must(err)
	_, err = entry.Write(data)
	p.must(err)
	p.must(archive.Close())
	p.must(form.Close())
	url := fmt.Sprintf("%s/api/v4/jobs/%d/artifacts?artifact_format=zip&artifact_type=archive", p.gitlab.URL, p.job.ID)
	request, err := http.NewRequestWithContext(p.ctx, http.MethodPost, url, &body)
	p.must(err)
	request.Header.Set("Content-Type", form.FormDataContentType())
	request.Header.Set("Job-Token", p.job.Token)
	request.Close = true
	reply, err := p.gitlab.Client().Do(request)
	p.must(err)
	defer reply.Body.Close()
	p.expect(reply.Status, "201")
	return time.Since(began).Seconds()
}

func measureJob(l *lab, rounds int) []result {
	h, p, repo := l.runnerHost(), l.podman(), l.exampleRepository()
	var jobs []triageJob
	r := result{
		work: "whole job", unit: seconds, limit: 0.4,
		method: "the same calls, commit and artifact for both executors; only ours also proves, reads an issue, runs the agent and posts",
		series: interleave(rounds,
			contender{"triagebox", func() float64 {
				j := h.job(repo, makeArtifact, "triagebox agent")
				took := j.all()
				l.checkArtifact(j.verifyByAgent())
				jobs = append(jobs, j)
				return took
			}},
			contender{"podman executor", func() float64 { return p.job(repo) }},
		),
	}
	for _, name := range slices.Concat(beforeScript, []string{"build_script"}, afterScript) {
		part := series{name: name}
		for _, j := range jobs[1:] { // the first was the warm-up
			part.values = append(part.values, j.calls[name].took.Seconds())
		}
		r.parts = append(r.parts, part)
	}
	return []result{r}
}
