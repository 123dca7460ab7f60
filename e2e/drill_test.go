package e2e

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"triagebox/e2e/testmodel"
	"triagebox/internal/dossier"
)

func (h *host) drill(flags ...string) local {
	h.t.Helper()
	out := results{h, h.t.TempDir()}
	return local{h.run(append([]string{"drill", "--out", out.dir}, flags...)...), out}
}

// junitCounts reads the drill's XML as a CI system does.
func (r results) junitCounts() (cases, failures int) {
	var report struct {
		Cases []struct {
			Failure *struct{} `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	must(r.h.t, xml.Unmarshal([]byte(r.read("junit.xml")), &report))
	for _, c := range report.Cases {
		if c.Failure != nil {
			failures++
		}
	}
	return len(report.Cases), failures
}

func TestADrillTouchesNothingRealAndVouchesForItsConfigurationAlone(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t)
	s := newSite(t, model.Policy("openai"), "proof.require_drill = true")
	s.script(submit("Too early.")).expect(t, 1, "proof.require_drill", "triagebox drill")

	got := s.drill()
	got.expect(t, 0, "The drill passed", "passed  network.canary ")
	drilled := got.dossier()
	if cases, failures := got.junitCounts(); cases != len(drilled.Checks)+1 || failures != 0 || drilled.Kind != dossier.KindDrill {
		t.Errorf("%d cases and %d failures for %+v", cases, failures, drilled)
	}
	if n := len(model.Requests()) + len(s.gl.Requests()); n != 0 {
		t.Errorf("the drill made %d real requests", n)
	}

	interrupted := start(t, s.command("drill"), newOutput())
	interrupted.await("verdict:")
	interrupted.signal(syscall.SIGINT)
	interrupted.wait().expect(t, 1, "The drill was cancelled")

	job := s.script(submit("After the drill."))
	job.expect(t, 0)
	if d := job.dossier().Drill; !d.Passed || d.Job != drilled.Job {
		t.Errorf("the job's dossier says %+v", d)
	}
	s.configure("sandbox.pids = 600")
	s.script(submit("Changed since.")).expect(t, 1, "no drill has passed")
}

func TestALiveDrillCallsTheModelOnceAndOnlyReadsTheTracker(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t, testmodel.Say("ok"), testmodel.Turn{Status: http.StatusUnauthorized, Error: "bad key"})
	s := newSite(t, model.Policy("anthropic"))
	s.drill("--live").expect(t, 0, "passed  tools.live_tracker")
	if requests := model.Requests(); len(requests) != 1 || requests[0].MaxTokens > 256 {
		t.Errorf("the model received %+v", requests)
	}
	if reads := s.gl.Count(http.MethodGet, ""); reads == 0 || reads != len(s.gl.Requests()) {
		t.Errorf("GitLab received %+v", s.gl.Requests())
	}

	s.gl.Bot.Revoke()
	got := s.drill("--live")
	got.expect(t, 1, "FAILED  tools.live_tracker", "FAILED  network.agent_inference", "The drill FAILED")
	if _, failures := got.junitCounts(); failures != 3 {
		t.Errorf("%d failures in junit.xml", failures)
	}
	if s.script(submit("After a failed drill.")).dossier().Drill.Passed {
		t.Error("the earlier pass still counts")
	}
}

func TestADrillCoversEachTargetsLimits(t *testing.T) {
	t.Parallel()
	target := "[[targets]]\nname = %q\nrepository = 'team/app'\nref = 'main'\nsetup = 'false'\n%s\n"
	s := newSite(t, "proof.require_drill = true", fmt.Sprintf(target, "same", "")+fmt.Sprintf(target, "small", "memory = '1GiB'"))
	got := s.drill()
	got.expect(t, 0, "Drill 2 of 2: the image builtin, with the limits of the target small")
	results{s.host, filepath.Join(got.dir, "2")}.dossier()
	s.job("true").set("TRIAGE_TARGET", "small").run().expect(t, scriptFailure, "isolation proved", "exit code 1")
}

func TestADrillThatCannotStartIsAFailureInItsXML(t *testing.T) {
	t.Parallel()
	h := newHost(t, `sandbox.runtime_path = "/nowhere/runc"`)
	h.drill("--live").expect(t, 1, "nothing is live")
	got := h.drill()
	got.expect(t, 1, "The drill FAILED", "install")
	if _, failures := got.junitCounts(); failures != 1 {
		t.Errorf("%d failures", failures)
	}
}

func TestVerifyNamesWhatDiffers(t *testing.T) {
	t.Parallel()
	h, stranger := newHost(t), newHost(t)
	got := h.triage()
	stranger.script("true")
	verify := func(signer *host) exit {
		return h.run("verify", got.dir, "--key", filepath.Join(signer.stateDir, "dossier.pub"))
	}
	verify(h).expect(t, 0)
	verify(stranger).expect(t, 1, "key")
	for _, name := range []string{"advisory.json", "advisory.md", "advisory.sarif", "audit.jsonl", "transcript.jsonl", "dossier.html", "dossier.json"} {
		original := []byte(got.read(name))
		changed := append(slices.Clone(original[:len(original)/2]), '#')
		must(t, os.WriteFile(filepath.Join(got.dir, name), append(changed, original[min(len(changed), len(original)):]...), 0o600))
		verify(h).expect(t, 1, name)
		must(t, os.WriteFile(filepath.Join(got.dir, name), original, 0o600))
	}
}
