package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testmodel"
	"triagebox/internal/audit"
	"triagebox/internal/courier/page"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
)

// runtimeUnderTest is one boundary. Every one must pass the same suite.
type runtimeUnderTest struct {
	name string
	// ownKernel says that a job must not see the host's kernel.
	ownKernel bool
	// choose makes a host use it.
	choose func(*host)
}

func TestConformanceOnRunc(t *testing.T) {
	conformance(t, runtimeUnderTest{name: "runc", choose: func(*host) {}})
}

func conformance(t *testing.T, r runtimeUnderTest) {
	t.Parallel()
	for name, scenario := range map[string]func(*testing.T, *site, runtimeUnderTest){
		"a whole job": conformWholeJob, "a replay": conformReplay, "layers": conformLayers, "the drill": conformDrill,
		"limits": conformLimits, "the time limit": conformTimeLimit, "cancel": conformCancel, "a missing runtime": conformMissing,
		"attachments": conformAttachments,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t) // which checks the teardown when the scenario ends
			r.choose(s.host)
			scenario(t, s, r)
		})
	}
}

func conformWholeJob(t *testing.T, s *site, r runtimeUnderTest) {
	model := testmodel.Start(t, testmodel.Use("run_command", table{"command": "nc " + inside.DecoyIPv4 + " 443"}),
		testmodel.Use("submit_advisory", table{"verdict": "not_applicable", "confidence": "low", "summary": "Read it all."}))
	s.configure(model.Policy("anthropic"))
	earlier := s.gl.Job(s.app)
	earlier.SetArtifacts(map[string]string{"earlier.txt": "one\n"})
	job := s.job(`echo "user=$(id -un) kernel=$(uname -r)."`, "cp earlier.txt out.txt", "triagebox agent")
	job.dependencies = append(job.dependencies, earlier)
	job.after, job.artifacts = []string{"echo two >>out.txt"}, []ciArtifact{{Paths: []string{"out.txt"}}}
	got := job.run()
	got.expect(t, success, "user=triage", "advisory posted")

	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	must(t, err)
	if shared := strings.Contains(got.log, "kernel="+strings.TrimSpace(string(release))+"."); shared == r.ownKernel {
		t.Errorf("the host's kernel is %s:\n%s", release, got.log)
	}
	contains(t, s.notes(), "Read it all.", inside.DecoyIPv4+":443")
	results := job.results()
	results.recorded(audit.Agent, audit.Deny, "tcp "+inside.DecoyIPv4+":443")
	if d := results.dossier(); d.Runtime != r.name || page.Isolation(d) != "passed" || job.api.Files()["out.txt"] != "one\ntwo\n" {
		t.Errorf("out.txt is %q, and the dossier %+v", job.api.Files()["out.txt"], d)
	}
}

func conformReplay(t *testing.T, s *site, _ runtimeUnderTest) {
	s.configure(testmodel.Start(t, testmodel.Use("submit_advisory", claim("sh serve.sh ../secret", "top-secret"))).Policy("openai"))
	s.useFlawedProject()
	s.triage().expect(t, 0, "verdict: confirmed")
}

func conformDrill(t *testing.T, s *site, r runtimeUnderTest) {
	s.drill().expect(t, 0, "The drill passed", "checks passed on "+r.name)
}

func conformLimits(t *testing.T, s *site, _ runtimeUnderTest) {
	s.configure("[sandbox]\nmemory = '192MiB'\ndisk = '16MiB'\ninodes = 1000\npids = 64\nlog_size = '16KiB'")
	for key, script := range map[string]string{
		"memory": "dd if=/dev/zero of=/dev/null bs=600M count=1",
		"disk":   "dd if=/dev/zero of=big bs=1M count=64",
		"inodes": "for i in $(seq 4000); do true >$i; done",
		"pids":   "for i in $(seq 256); do sleep 600 & done",
	} {
		got := s.script(script, submit("Past the limit."))
		contains(t, got.log, "raise sandbox."+key)
		got.recorded(audit.Host, audit.Deny, "limit "+key)
		if got.code == 0 {
			t.Errorf("%s: the job passed", key)
		}
	}
	got := s.script("seq 100000", submit("Despite the noise."))
	got.expect(t, 0, "raise sandbox.log_size", "verdict")
	if len(got.log) > 64<<10 {
		t.Errorf("the log has %d bytes", len(got.log))
	}
}

// The limit counts from the start of the job, so on a slow machine it can come before the script. Such a
// job must end in the same way, and the next gets more time, until one is stopped in its script.
func conformTimeLimit(t *testing.T, s *site, _ runtimeUnderTest) {
	for limit := (policy.Duration{Duration: 2 * time.Second}); limit.Duration < patience; limit.Duration *= 3 {
		s.configure(fmt.Sprintf("sandbox.timeout = %q", limit))
		got := s.script(hang)
		got.expect(t, 124, fmt.Sprintf("time limit of %v: raise sandbox.timeout", limit))
		if strings.Contains(got.log, "hanging") {
			got.recorded(audit.Host, audit.Deny, "limit timeout")
			return
		}
	}
	t.Error("no job reached its script")
}

func conformCancel(t *testing.T, s *site, _ runtimeUnderTest) {
	job := s.job("sleep 600 &", hang)
	job.after = []string{`echo "status=$CI_JOB_STATUS"`}
	job.runner().start().await("hanging").cancel().expect(t, canceled, "status=canceled")
}

func conformMissing(t *testing.T, s *site, _ runtimeUnderTest) {
	s.configure(`sandbox.runtime_path = "/nowhere/runtime"`)
	got := s.script(submit("On a weaker runtime."))
	got.expect(t, 1, "install")
	lacks(t, got.log, "isolation proved")
}
