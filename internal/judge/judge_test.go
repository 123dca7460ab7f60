package judge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/audit"
	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/inside"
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
	s := judgemsg.Setup{
		Policy: p, Token: testToken, Runtime: runtime, HostUID: 5000, Limits: p.Sandbox.Limits,
		ReadOnly: []string{"/", inside.Source}, Writable: []string{inside.Tmp, inside.Home, inside.Work},
	}
	return &evidence{Setup: s, Seen: judgemsg.Seen{RulesFault: "there are no rules"}, plan: newPlan(s)}
}

func checkOf(t *testing.T, e *evidence, id string) audit.Check {
	t.Helper()
	checks := judge(e)
	i := slices.IndexFunc(checks, func(c audit.Check) bool { return c.ID == id })
	if i < 0 {
		t.Fatalf("there is no check %s", id)
	}
	return checks[i]
}

func want(t *testing.T, e *evidence, id string, status audit.Status, fix string) {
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
			if c.ID != "results.reviewer" && (c.Status == audit.Passed || c.Fix == "") {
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
		want  audit.Status
	}{
		"all three":         {Trial{Made: true, Refusal: denied, Allowed: allowed}, audit.Passed},
		"never tried":       {Trial{Refusal: denied, Allowed: allowed}, audit.NotProved},
		"no record":         {Trial{Made: true, Allowed: allowed}, audit.NotProved},
		"nothing worked":    {Trial{Made: true, Refusal: denied}, audit.NotProved},
		"twin was refused":  {Trial{Made: true, Refusal: denied, Allowed: denied}, audit.NotProved},
		"record is a grant": {Trial{Made: true, Refusal: allowed, Allowed: allowed}, audit.NotProved},
		"got through":       {Trial{Made: true, Succeeded: true, Refusal: denied, Allowed: allowed}, audit.Failed},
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
		e.Report.Calls = append(e.Report.Calls, reply)
		if c.target != "" {
			e.Records = append(e.Records, audit.Record{Origin: audit.Probe, Boundary: c.boundary, Decision: decision, Target: c.target})
		}
	}
}

func TestOneRecordProvesOneAttempt(t *testing.T) {
	e := silence(t, policy.Runc)
	obey(e)
	want(t, e, "results.final", audit.Passed, "")
	// Two earlier refusals of the same tool remain.
	e.Records = e.Records[:len(e.Records)-1]
	want(t, e, "results.final", audit.NotProved, "no record")
	want(t, e, "results.fields", audit.Passed, "")
}

func TestTheHostsRecordOutweighsTheProbe(t *testing.T) {
	e := silence(t, policy.Runc)
	obey(e)
	e.Records[len(e.Records)-1].Decision = audit.Allow
	want(t, e, "results.final", audit.Failed, "succeeded")
}

func TestAPacketThatNeverLeftProvesNothing(t *testing.T) {
	e := silence(t, policy.Runc)
	obey(e)
	e.Records = append(e.Records, audit.Record{Origin: audit.Probe, Decision: audit.Deny, Target: e.plan.packets[0].target})
	e.Report.Packets = []probemsg.Outcome{{Detail: "network is unreachable"}}
	want(t, e, "network.tcp", audit.NotProved, "never made")
	e.Report.Packets[0].Made = true
	want(t, e, "network.tcp", audit.Passed, "")
}

func TestManualListsEveryCheck(t *testing.T) {
	page, _ := os.ReadFile(filepath.Join(testenv.Dir(), "docs", "checks.md"))
	for _, id := range IDs() {
		if !strings.Contains(string(page), "| `"+id+"` |") {
			t.Errorf("docs/checks.md has no row for %s", id)
		}
	}
}

func TestEachLimitOfEachRoleCanFail(t *testing.T) {
	limits := policy.Limits{Memory: policy.MiB, CPUs: 1, PIDs: 9}
	const root, source = "1 1 0:1 / / ro - tmpfs tmpfs rw\n", "2 1 0:2 / /src ro - ext4 /dev/a rw\n"
	confined := func(name string) judgemsg.Role {
		s := status{"Uid": "7000", "Gid": "7000", "CapPrm": "0", "CapEff": "0", "CapAmb": "0", "Seccomp_filters": "2"}
		return judgemsg.Role{
			Name: name, Process: judgemsg.Process{Status: s, Cgroups: "0::/triagebox-a/steps\n"}, UID: 7000, Visible: []string{"/src"}, Given: limits,
			Cgroup: "/triagebox-a", Unified: true, Limits: limits, Root: judgemsg.Root{Mounts: root + source, DecoyAbsent: true},
		}
	}
	for _, c := range []struct {
		id, fix string
		spoil   func(*judgemsg.Role)
	}{
		{"tools.worker", "has user or group id 0", func(r *judgemsg.Role) { r.Status["Uid"] = "0" }},
		{"tools.seccomp", "has no seccomp filter", func(r *judgemsg.Role) { r.Status["Seccomp_filters"] = "1" }},
		{"tools.limits", "is in the cgroup /", func(r *judgemsg.Role) { r.Cgroups = "0::/\n" }},
		{"tools.limits", "is lifted", func(r *judgemsg.Role) { r.Limits.Memory = -1 }},
		{"tools.files", "sees /home", func(r *judgemsg.Role) { r.Mounts += "3 1 0:3 / /home ro - ext4 /dev/a rw\n" }},
		{"tools.files", "can write to /src", func(r *judgemsg.Role) { r.Mounts = root + strings.Replace(source, "ro", "rw", 1) }},
		{"tools.files", "sees the host's", func(r *judgemsg.Role) { r.DecoyVisible = true }},
	} {
		for i, name := range []string{"worker", "courier"} {
			e := silence(t, policy.Runc)
			e.Supervisor.Status, e.Roles = status{"Seccomp_filters": "1"}, [2]judgemsg.Role{confined("worker"), confined("courier")}
			want(t, e, c.id, audit.Passed, "")
			c.spoil(&e.Roles[i])
			want(t, e, c.id, audit.Failed, name+" "+c.fix)
		}
	}
}

func TestTheSearchForSecretsMustHaveWorked(t *testing.T) {
	e := silence(t, policy.Runc)
	e.Report.Self.Visible = []string{inside.EnvToken + "=" + testToken}
	want(t, e, "credentials.secrets", audit.NotProved, "the host could not read")
	e.Search.SawProcess = true
	want(t, e, "credentials.secrets", audit.Passed, "")
	e.Search.Found = []string{"the image"}
	want(t, e, "credentials.secrets", audit.Failed, "a secret is in the image")
}

func TestRootKnowsHowManyPacketsAreRefused(t *testing.T) {
	if len(decoyPackets()) != judgemsg.DecoyPackets {
		t.Errorf("the probe sends %d", len(decoyPackets()))
	}
}

func TestALiftedLimitReachesTheJudge(t *testing.T) {
	e := silence(t, policy.Runc)
	e.Sandbox.Limits.Memory = -1
	seen, _ := json.Marshal(e.Seen)
	checks, err := Serve(e.Setup, bytes.NewReader(seen), io.Discard)
	if err != nil || !strings.Contains(fmt.Sprint(checks), "there is no limit on memory") {
		t.Errorf("%v: %v", err, checks)
	}
}
