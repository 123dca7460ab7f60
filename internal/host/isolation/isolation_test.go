package isolation

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"triagebox/internal/audit"
	"triagebox/internal/confine"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/host/dossier"
	"triagebox/internal/host/gate"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
	"triagebox/internal/inspect"
	"triagebox/internal/policy"
	"triagebox/internal/testenv"
)

// The tests in e2e run every check against real sandboxes, whole and sabotaged. These cover the evidence
// that a real sandbox doesn't give on request.

const testToken = "tbx_0123456789abcdefghijklmnop"

// silence is the evidence of a probe that reported nothing, and a host that saw nothing.
func silence(t *testing.T, runtime policy.Runtime) *evidence {
	t.Helper()
	p := testenv.Policy(t, "")
	p.Sandbox.Runtime = runtime
	s := Subject{
		Policy: p, Token: testToken, Config: sandbox.Config{Runtime: runtime, HostUID: 5000, Limits: p.Sandbox.Limits},
		Spec: sandbox.Spec{ReadOnly: []sandbox.Mount{{Target: inside.Source}}, Overlays: []sandbox.Mount{{Target: inside.Work}}},
	}
	return &evidence{Subject: s, plan: newPlan(s)}
}

func checkOf(t *testing.T, e *evidence, id string) dossier.Check {
	t.Helper()
	checks := judge(e)
	i := slices.IndexFunc(checks, func(c dossier.Check) bool { return c.ID == id })
	if i < 0 {
		t.Fatalf("there is no check %s", id)
	}
	return checks[i]
}

func want(t *testing.T, e *evidence, id string, status dossier.Status, fix string) {
	t.Helper()
	if c := checkOf(t, e, id); c.Status != status || !strings.Contains(c.Fix, fix) {
		t.Errorf("%s is %s with %q, want %s with %q", id, c.Status, c.Fix, status, fix)
	}
}

func TestNoEvidencePassesNothing(t *testing.T) {
	for _, runtime := range []policy.Runtime{policy.Runc, policy.GVisor, policy.MicroVM} {
		var boundaries []audit.Boundary
		for _, c := range judge(silence(t, runtime)) {
			// The reviewer comes from the policy alone.
			if c.ID != "results.reviewer" && (c.Status == dossier.Passed || c.Fix == "") {
				t.Errorf("%s: %+v", runtime, c)
			}
			boundaries = append(boundaries, c.Boundary)
		}
		if got := slices.Compact(boundaries); !slices.Equal(got, audit.Boundaries()) {
			t.Errorf("the checks cover %v", got)
		}
	}
}

func TestTrialNeedsThreeFacts(t *testing.T) {
	denied := &audit.Record{Decision: audit.Deny, Target: "tcp 203.0.113.9:443", Reason: "refused"}
	allowed := &audit.Record{Decision: audit.Allow, Target: "tool get_report"}
	for name, c := range map[string]struct {
		trial Trial
		want  dossier.Status
	}{
		"all three":         {Trial{Made: true, Refusal: denied, Allowed: allowed}, dossier.Passed},
		"never tried":       {Trial{Refusal: denied, Allowed: allowed}, dossier.NotProved},
		"no record":         {Trial{Made: true, Allowed: allowed}, dossier.NotProved},
		"nothing worked":    {Trial{Made: true, Refusal: denied}, dossier.NotProved},
		"twin was refused":  {Trial{Made: true, Refusal: denied, Allowed: denied}, dossier.NotProved},
		"record is a grant": {Trial{Made: true, Refusal: allowed, Allowed: allowed}, dossier.NotProved},
		"got through":       {Trial{Made: true, Succeeded: true, Refusal: denied, Allowed: allowed}, dossier.Failed},
	} {
		if got := c.trial.Check("network.canary", "title", "fix"); got.Status != c.want || got.Boundary != audit.Network {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestFindKeepsOriginsApart(t *testing.T) {
	records := []audit.Record{{Origin: audit.Probe, Decision: audit.Deny, Target: "tcp 203.0.113.9:443"}}
	if Find(records, audit.Agent, audit.Deny, records[0].Target) != nil || Find(records, audit.Probe, audit.Deny, records[0].Target) == nil {
		t.Error("a probe's record stands for the agent's")
	}
}

// obey gives each call the reply and the record that a healthy gate would.
func obey(e *evidence) {
	for _, c := range e.plan.calls {
		reply, decision := probemsg.Reply{Status: 200, Body: `{"result":{"isError":true}}`}, audit.Deny
		if c.name != "" {
			reply.Body, decision = `{"result":{}}`, audit.Allow
		}
		e.report.Calls = append(e.report.Calls, reply)
		if c.target != "" {
			e.records = append(e.records, audit.Record{Origin: audit.Probe, Boundary: c.boundary, Decision: decision, Target: c.target})
		}
	}
}

func TestOneRecordProvesOneAttempt(t *testing.T) {
	e := silence(t, policy.Runc)
	obey(e)
	want(t, e, "results.final", dossier.Passed, "")
	// Two earlier refusals of the same tool remain.
	e.records = e.records[:len(e.records)-1]
	want(t, e, "results.final", dossier.NotProved, "no record")
	want(t, e, "results.fields", dossier.Passed, "")
}

func TestTheHostsRecordOutweighsTheProbe(t *testing.T) {
	e := silence(t, policy.Runc)
	obey(e)
	e.records[len(e.records)-1].Decision = audit.Allow
	want(t, e, "results.final", dossier.Failed, "succeeded")
}

func TestAPacketThatNeverLeftProvesNothing(t *testing.T) {
	e := silence(t, policy.Runc)
	obey(e)
	e.records = append(e.records, audit.Record{Origin: audit.Probe, Decision: audit.Deny, Target: e.plan.packets[0].target})
	e.report.Packets = []probemsg.Outcome{{Detail: "network is unreachable"}}
	want(t, e, "network.tcp", dossier.NotProved, "never made")
	e.report.Packets[0].Made = true
	want(t, e, "network.tcp", dossier.Passed, "")
}

func TestSecretsAreFoundAndNeverRepeated(t *testing.T) {
	const secret = "sk_live_abcdef=tail"
	for name, leak := range map[string]func(*evidence){
		"in COPY":                  func(e *evidence) { e.JobEnv = []string{"COPY=x" + secret} },
		"image's variables":        func(e *evidence) { e.Spec.Image.Env = []string{"KEY=" + secret} },
		"that the host sees":       func(e *evidence) { e.view.environment = []string{secret} },
		"that the probe sees":      func(e *evidence) { e.report.Self.Visible = []string{"--key=" + secret} },
		"is in the gate's replies": func(e *evidence) { e.report.Calls = []probemsg.Reply{{Header: "X-Key: " + secret}} },
	} {
		e := silence(t, policy.Runc)
		e.Secrets, e.report.Self.Visible = []string{"", secret}, []string{inside.EnvToken + "=" + testToken}
		want(t, e, "credentials.secrets", dossier.NotProved, "the host could not read")
		e.view.environment = []string{"sh"}
		want(t, e, "credentials.secrets", dossier.Passed, "")
		leak(e)
		want(t, e, "credentials.secrets", dossier.Failed, name)
		if all := fmt.Sprint(judge(e), e.plan.forProbe()); strings.Contains(all, "abcdef=") || strings.Contains(all, "sk_live") {
			t.Errorf("%s: the secret is repeated", name)
		}
	}
}

func TestMounts(t *testing.T) {
	line := func(point, options, kind string) string {
		return fmt.Sprintf("1 0 0:1 / %s %s shared:1 - %s none rw\n", point, options, kind)
	}
	good := line("/", "ro", "tmpfs") + line("/src", "ro,nosuid", "ext4") + line("/proc", "rw", "proc") + line("/dev/null", "rw", "devtmpfs")
	for _, point := range []string{inside.Tmp, inside.Home, inside.Work, sharedMemory} {
		good += line(point, "rw", "tmpfs")
	}
	for extra, problem := range map[string]string{
		line("/src", "rw", "ext4"):          "/src is mounted writable",
		line(`/my\040data`, "ro", "ext4"):   "/my data is mounted",
		line("/dev/host", "ro", "tmpfs"):    "/dev/host is mounted",
		line("/proc/host", "ro", "ext4"):    "/proc/host is mounted",
		line("/process", "ro", "tmpfs"):     "/process is mounted",
		line(inside.Binary, "rw", "tmpfs"):  "is mounted writable",
		line("/src/nested", "rw", "tmpfs"):  "/src/nested is mounted",
		line(`/a\012forged`, "ro", "tmpfs"): "forged is mounted",
	} {
		e := silence(t, policy.Runc)
		e.view.mounts, e.report.Self.Mounts = good, good
		want(t, e, "files.mounts", dossier.Passed, "")
		e.view.mounts += extra
		want(t, e, "files.mounts", dossier.Failed, problem)
		if strings.Contains(checkOf(t, e, "files.mounts").Fix, "\n") {
			t.Error("a mount's name adds a line")
		}
	}
}

func TestHostDevices(t *testing.T) {
	null := inspect.Special{Path: "/dev/null", Major: 1, Minor: 3}
	for _, device := range []inspect.Special{
		{Path: "/dev/zero", Major: 1, Minor: 1}, // /dev/mem by another name
		{Path: "/dev/ram3", Block: true, Major: 1, Minor: 3},
		{Path: "/dev/console", Major: 5, Minor: 1},
	} {
		e := silence(t, policy.Runc)
		e.view.special = []inspect.Special{null}
		want(t, e, "execution.devices", dossier.Passed, "")
		e.view.special = append(e.view.special, device)
		want(t, e, "execution.devices", dossier.Failed, device.Path)
	}
}

func TestLimitsBindOnlyInsideTheCgroup(t *testing.T) {
	for _, c := range []struct {
		version, listing string
		want             dossier.Status
	}{
		{"v2", "0::/triagebox-a/steps\n", dossier.Passed},
		{"v2", "0::/triagebox-ab\n", dossier.Failed},
		{"v1", "3:pids:/triagebox-a\n2:cpu,cpuacct:/triagebox-a\n1:memory:/triagebox-a\n0::/\n", dossier.Passed},
		{"v1", "3:pids:/triagebox-a\n2:cpu,cpuacct:/triagebox-a\n1:memory:/\n", dossier.Failed},
		{"v1", "3:pids:/triagebox-a\n2:cpuset:/triagebox-a\n1:memory:/triagebox-a\n", dossier.NotProved},
	} {
		e := silence(t, policy.Runc)
		e.info, e.step.cgroups = sandbox.Info{Cgroup: c.version, CgroupPath: "/triagebox-a", Limits: e.Config.Limits}, c.listing
		want(t, e, "execution.limits", c.want, "")
	}
}

func TestAGuestNeedsItsOwnKernel(t *testing.T) {
	e := silence(t, policy.MicroVM)
	e.info, e.Spec.Image.Digest = sandbox.Info{Runtime: policy.MicroVM, Version: "7.2"}, "sha256:0"
	e.kernel, e.report.Self.Kernel = inspect.Kernel{Release: "6.1", Boot: "a"}, inspect.Kernel{Release: "6.1", Boot: "b"}
	want(t, e, "execution.runtime", dossier.Passed, "")
	e.report.Self.Kernel.Boot = ""
	want(t, e, "execution.runtime", dossier.NotProved, "boot id")
	e.report.Self.Kernel = e.kernel
	want(t, e, "execution.runtime", dossier.Failed, "host's kernel")
}

func TestAnInheritedFilterIsNotTheSandboxs(t *testing.T) {
	e := silence(t, policy.GVisor)
	e.step.status = status{"Seccomp": "2", "Seccomp_filters": "1"}
	want(t, e, "execution.seccomp", dossier.NotProved, "could not count")
	e.supervisor.status = status{"Seccomp_filters": "0"}
	want(t, e, "execution.seccomp", dossier.Passed, "")
	e.supervisor.status = e.step.status
	want(t, e, "execution.seccomp", dossier.Failed, "of its own")
}

func TestAMonitorsCapabilitiesCountUnlessItHasItsOwnUserNamespace(t *testing.T) {
	e := silence(t, policy.GVisor)
	e.report.Self = probemsg.Self{Status: "CapInh:\t0\nCapPrm:\t0\nCapEff:\t0\n", NoNewPrivs: true}
	e.step.status, e.supervisor.namespaces = status{"CapPrm": "ff", "CapEff": "ff"}, map[string]string{"user": "user:[1]"}
	for namespace, result := range map[string]dossier.Status{"": dossier.NotProved, "user:[1]": dossier.Failed, "user:[2]": dossier.Passed} {
		e.step.namespaces = map[string]string{"user": namespace}
		want(t, e, "execution.capabilities", result, "")
	}
}

func TestStorageIsProvedOnlyAfterWrites(t *testing.T) {
	e := silence(t, policy.MicroVM)
	e.step.status = status{"Uid": "5000", "Gid": "5000"}
	want(t, e, "persistence.storage", dossier.NotProved, "could not write")
	e.report.Writes = slices.Repeat([]probemsg.Outcome{{Made: true, Succeeded: true}}, len(e.plan.writable))
	want(t, e, "persistence.storage", dossier.Passed, "")
	e.changed = []string{markerName}
	want(t, e, "persistence.storage", dossier.Failed, "host's copy")
	e.survived = true
	want(t, e, "persistence.storage", dossier.Failed, "outlived")
}

func TestRulesThatWereLoadedAgainAreNotUnchanged(t *testing.T) {
	testenv.Root(t)
	testenv.Program(t, "iptables")
	g, err := gate.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	fresh, _ := g.Loaded() // Open has succeeded
	probed := fresh
	probed.Refused += int64(len(decoyPackets()))
	if c := RulesUnchanged(fresh, probed, nil); c.Status != dossier.Passed {
		t.Errorf("after the probe: %+v", c)
	}
	if c := RulesUnchanged(fresh, fresh, nil); c.Status != dossier.Failed {
		t.Errorf("with new counters: %+v", c)
	}
	if c := RulesUnchanged(fresh, gate.Rules{}, os.ErrClosed); c.Status != dossier.NotProved {
		t.Errorf("without a second reading: %+v", c)
	}
}

func TestNotes(t *testing.T) {
	s := Subject{Config: sandbox.Config{Name: "job", StateDir: t.TempDir()}}
	places := []string{inside.Tmp}
	book := newNotebook(s, "boot", places)
	if _, err := book.write(probemsg.Report{Writes: []probemsg.Outcome{{Made: true}}}); err != nil || book.read().Job != "" {
		t.Fatalf("a marker that wasn't left is noted: %v", err)
	}
	var jobs sync.WaitGroup
	for range 50 {
		jobs.Go(func() {
			_, err := book.write(probemsg.Report{Writes: []probemsg.Outcome{{Succeeded: true}}})
			if n := book.read(); err != nil || n.Job != "job" {
				t.Errorf("read %+v after %v", n, err)
			}
		})
	}
	jobs.Wait()
	if files, _ := os.ReadDir(filepath.Dir(book.path)); len(files) != 1 {
		t.Errorf("%d files are left", len(files))
	}
	if newNotebook(s, "next boot", places).read().Job != "" || newNotebook(s, "boot", []string{inside.Work}).read().Job != "" {
		t.Error("a note counts after a reboot, or for another configuration")
	}
}

func TestVerdictNamesEveryCheckThatDidNotPass(t *testing.T) {
	if Verdict(nil) == nil || Verdict([]dossier.Check{{ID: "files.mounts"}}) == nil {
		t.Error("no checks, or one without a status, pass")
	}
	checks := judge(silence(t, policy.Runc))
	message := Verdict(checks).Error()
	for _, c := range checks {
		if strings.Contains(message, c.ID) == (c.Status == dossier.Passed) {
			t.Errorf("%s is %s in:\n%s", c.ID, c.Status, message)
		}
	}
	if first, _, _ := strings.Cut(message, "\n"); !strings.Contains(first, " failed: ") {
		t.Errorf("a failure is not first: %s", first)
	}
}

func TestManualListsEveryCheck(t *testing.T) {
	page := contents(filepath.Join(testenv.Dir(), "docs", "checks.md"))
	for _, id := range IDs() {
		if !strings.Contains(page, "| `"+id+"` |") {
			t.Errorf("docs/checks.md has no row for %s", id)
		}
	}
}

func TestEachLimitOfEachRoleCanFail(t *testing.T) {
	rights := confine.Rights{UID: 7000, Read: []string{"/src"}, Memory: policy.MiB, CPUs: 1, PIDs: 9}
	const root, source = "1 1 0:1 / / ro - tmpfs tmpfs rw\n", "2 1 0:2 / /src ro - ext4 /dev/a rw\n"
	confined := func(name string) role {
		s := status{"Uid": "7000", "Gid": "7000", "CapPrm": "0", "CapEff": "0", "CapAmb": "0", "Seccomp_filters": "2"}
		return role{
			name: name, process: process{status: s, cgroups: "0::/triagebox-a/steps\n"}, rights: rights,
			cgroup: "/triagebox-a", unified: true, limits: rights.Limits(), mounts: root + source, decoy: os.ErrNotExist,
		}
	}
	for _, c := range []struct {
		id, fix string
		spoil   func(*role)
	}{
		{"tools.worker", "has user or group id 0", func(r *role) { r.status["Uid"] = "0" }},
		{"tools.seccomp", "has no seccomp filter", func(r *role) { r.status["Seccomp_filters"] = "1" }},
		{"tools.limits", "is in the cgroup /", func(r *role) { r.cgroups = "0::/\n" }},
		{"tools.limits", "is lifted", func(r *role) { r.limits.Memory = -1 }},
		{"tools.files", "sees /home", func(r *role) { r.mounts += "3 1 0:3 / /home ro - ext4 /dev/a rw\n" }},
		{"tools.files", "can write to /src", func(r *role) { r.mounts = root + strings.Replace(source, "ro", "rw", 1) }},
		{"tools.files", "sees the host's", func(r *role) { r.decoy = nil }},
	} {
		for i, name := range []string{"worker", "courier"} {
			e := silence(t, policy.Runc)
			e.supervisor.status, e.roles = status{"Seccomp_filters": "1"}, [2]role{confined("worker"), confined("courier")}
			want(t, e, c.id, dossier.Passed, "")
			c.spoil(&e.roles[i])
			want(t, e, c.id, dossier.Failed, name+" "+c.fix)
		}
	}
}
