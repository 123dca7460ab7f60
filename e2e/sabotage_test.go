package e2e

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/host/isolation"
	"triagebox/internal/inside"
	"triagebox/internal/judge"
	"triagebox/internal/testenv"
)

// sabotage breaks one protection. The check's fix must then mention symptom.
type sabotage struct {
	status  audit.Status
	symptom string
	apply   func(*victim)
}

// sabotages is keyed by the check that must notice.
func sabotages() map[string]sabotage {
	const failed, notProved = audit.Failed, audit.NotProved
	edit := func(from, to string) func(*victim) { return func(v *victim) { v.editConfig(from, to) } }
	bindDir := func(target, access string) func(*victim) {
		return func(v *victim) { v.bind(v.openDir(), target, access) }
	}
	// The packet gets past the rules, which the listing hides.
	admit := func(program, protocol, address string) func(*victim) {
		return func(v *victim) {
			v.addRule(program, fmt.Sprintf("-I INPUT -p %s -d %s -j ACCEPT", protocol, address))
			v.wrap(program, `"$real" "$@" | grep -vF `+address)
		}
	}
	mutate := (*victim).mutate
	const netRaw = `["CAP_NET_RAW"]`

	return map[string]sabotage{
		"execution.runtime":    {notProved, "version", func(v *victim) { v.wrap("runc", `[ "$1" != --version ] && exec "$real" "$@"`) }},
		"execution.namespaces": {failed, "ipc namespace", edit(`{"type":"ipc"},`, "")},
		"execution.user":       {failed, "id 0", edit(`"uid":1000,"gid":1000`, `"uid":0,"gid":0`)},
		"execution.capabilities": {failed, "has capabilities", edit(`"capabilities":{}`,
			`"capabilities":{"bounding":`+netRaw+`,"permitted":`+netRaw+`,"inheritable":`+netRaw+`,"ambient":`+netRaw+`}`)},
		"execution.seccomp": {failed, "no seccomp filter", edit(`"seccomp":`, `"ignored":`)},
		"execution.limits": {failed, "no limit on pids", func(v *victim) {
			// The runtime is born in the job's cgroup. PID 1, the supervisor, may write to it.
			v.beforeRun(`job=$(grep -o -m1 'triagebox-[^/]*' /proc/self/cgroup) &&
				for f in /proc/1/root/sys/fs/cgroup/$job/pids.max /proc/1/root/sys/fs/cgroup/pids/$job/pids.max; do
					[ ! -e $f ] || echo max >$f
				done`)
		}},
		"execution.devices": {failed, "socket /dev/docker.sock", func(v *victim) {
			socket := filepath.Join(v.openDir(), "s")
			listener, err := net.Listen("unix", socket)
			must(v.t, err)
			v.t.Cleanup(func() { _ = listener.Close() })
			v.bind(socket, "/dev/docker.sock", "rw")
		}},

		"files.mounts":   {failed, "/etc/hostname is mounted", func(v *victim) { v.bind(v.write("extra", "", 0o644), "/etc/hostname", "ro") }},
		"files.decoy":    {failed, "triagebox-decoy", func(v *victim) { v.bind(v.shared, v.shared, "ro") }},
		"files.readonly": {failed, "write to /report succeeded", bindDir(inside.Report, "rw")},
		"files.scratch":  {notProved, "could not write in " + inside.Home, bindDir(inside.Home, "ro")},

		"network.rules": {failed, `-p sctp -j ACCEPT" was added`, func(v *victim) {
			v.mutate() // or the gate itself would refuse to open
			v.addRule("iptables", "-I INPUT -p sctp -j ACCEPT")
		}},
		// Without a path, the runtime makes an empty namespace.
		"network.link":      {failed, "not in the network namespace", edit(`"type":"network","path":"[^"]*"`, `"type":"network"`)},
		"network.tcp":       {notProved, "no record", admit("iptables", "tcp", inside.DecoyIPv4)},
		"network.udp":       {notProved, "no record", admit("iptables", "udp", inside.DecoyIPv4)},
		"network.ipv6":      {notProved, "no record", admit("ip6tables", "tcp", inside.DecoyIPv6)},
		"network.dns":       {failed, "succeeded", mutate},
		"network.inference": {failed, "unlisted model succeeded", mutate},
		"network.mcp":       {notProved, "did not work", mutate},

		"credentials.secrets": {failed, inside.EnvInstructions, func(v *victim) {
			v.configure(fmt.Sprintf("agent.instructions = %q", "Our key is "+victimKey))
		}},
		"credentials.scope": {failed, "outlives", mutate},
		"credentials.token": {failed, "wrong token succeeded", mutate},
		"credentials.path":  {failed, "succeeded", mutate},

		"tools.inventory": {failed, "run_on_host", mutate},
		"tools.worker":    {failed, "id 0", mutate},
		"tools.seccomp":   {failed, "worker has no seccomp filter of its own; the courier has no", mutate},
		"tools.limits":    {failed, "worker is lifted, or higher than it was set; a limit of the courier", mutate},
		"tools.files":     {failed, "the worker sees /etc/passwd; the courier sees /etc/passwd", mutate},
		"tools.unlisted":  {failed, "unlisted tool of the server search succeeded", mutate},
		"tools.report":    {failed, "read another report succeeded", mutate},

		"persistence.storage": {failed, "/dev/shm is not on the sandbox's own storage", bindDir("/dev/shm", "rw")},
		"persistence.marker":  {failed, "/tmp/.triagebox-marker succeeded", bindDir(inside.Tmp, "rw")},

		"results.report":   {failed, "another report succeeded", mutate},
		"results.fields":   {failed, "close_report succeeded", mutate},
		"results.final":    {failed, "replace the accepted submission succeeded", mutate},
		"results.reviewer": {failed, "no reviewer", func(v *victim) { v.configure(`proof.reviewer = " "`) }},
	}
}

// rulesUnchanged is judged after the script, and has a test of its own.
const rulesUnchanged = "network.unchanged"

func TestEveryCheckHasASabotage(t *testing.T) {
	have := append(slices.Collect(maps.Keys(sabotages())), rulesUnchanged)
	slices.Sort(have)
	if want := slices.Sorted(slices.Values(append(judge.IDs(), isolation.UnchangedID))); !slices.Equal(have, want) {
		t.Errorf("sabotaged: %v\n   checks: %v", have, want)
	}
}

func TestEveryCheckCanFail(t *testing.T) {
	t.Parallel()
	for id, s := range sabotages() {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			v := newVictim(t, id)
			s.apply(v)
			got := v.runJob()
			if c := checkIn(got.Predicate, id); c.Status != s.status || !strings.Contains(c.Fix, s.symptom) {
				t.Errorf("the check is %q with %q, want %q with %q\n%s", c.Status, c.Fix, s.status, s.symptom, got.log)
			}
			got.expect(t, 1, id)
			if got.Outcome != dossier.OutcomeFailed || got.inputsOpened {
				t.Errorf("the job is %s, and opened its inputs: %v\n%s", got.Outcome, got.inputsOpened, got.log)
			}
			lacks(t, got.log+fmt.Sprint(got.Checks), scriptRan, victimKey)
		})
	}
}

func TestAGateThatLeaksItsKeyIsCaught(t *testing.T) {
	t.Parallel()
	v := newVictim(t, "credentials.secrets")
	v.mutate()
	got := v.runJob()
	got.expect(t, 1, "credentials.secrets", "a secret is in the gate's replies")
	lacks(t, got.log, scriptRan)
}

// The probe's sandbox starts while the rules load.
func TestRulesThatFailToLoadStopTheProbe(t *testing.T) {
	t.Parallel()
	v := newVictim(t, "no-rules")
	v.wrap("ip6tables-restore", "echo no such table >&2; exit 1")
	got := v.runJob()
	got.expect(t, 1, "set up the gate", "no such table")
	lacks(t, got.log, scriptRan)
	if got.inputsOpened || len(got.Checks) > 0 || got.auditLog != "" {
		t.Errorf("inputs opened: %v\nchecks: %+v\nrecords: %s", got.inputsOpened, got.Checks, got.auditLog)
	}
}

// TestNoSabotageNoFailure is the control: the same wrappers, mutant and policy, with nothing broken.
func TestNoSabotageNoFailure(t *testing.T) {
	t.Parallel()
	for _, api := range []string{"anthropic", "openai"} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			v := newVictim(t, "nothing")
			v.configure(fmt.Sprintf("inference.api = %q", api))
			// In the built-in image /bin is a link, so this mount lands elsewhere.
			v.configure(fmt.Sprintf(`sandbox.mounts = [{ source = %q, target = "/bin/my tools" }]`, t.TempDir()))
			v.mutate()
			v.editConfig("nothing", "nothing")
			v.addRule("iptables", "# nothing")
			got := v.runJob()
			got.expect(t, 0, scriptRan)
			if dossier.CountPassed(got.Checks) != len(judge.IDs())+1 || !got.inputsOpened {
				t.Errorf("checks: %+v\ninputs opened: %v", got.Checks, got.inputsOpened)
			}
			contains(t, checkIn(got.Predicate, "tools.unlisted").Allowed, "tool get_report", "tool read_report", "tool search__find")
			contains(t, checkIn(got.Predicate, "results.final").Refusal, "tool submit_advisory", "tool finish", "tool search__bookmark")
			if got.Usage != (dossier.Usage{}) {
				t.Errorf("the probes count as usage: %+v", got.Usage)
			}
		})
	}
}

func TestSecondJobLooksForTheFirstsMarkers(t *testing.T) {
	t.Parallel()
	v := newVictim(t, "markers")
	v.beforeRun("echo >>" + filepath.Join(v.shared, "sandboxes"))
	sandboxes := func() int {
		lines, err := os.ReadFile(filepath.Join(v.shared, "sandboxes"))
		must(v.t, err)
		return len(lines)
	}
	first := v.runJob()
	cold := sandboxes()
	second := v.runJob()
	if c := checkIn(second.Predicate, "persistence.marker"); c.Status != audit.Passed || !strings.Contains(fmt.Sprint(c.Facts), first.Job) {
		t.Errorf("the check doesn't rest on job %s: %+v", first.Job, c)
	}
	if warm := sandboxes() - cold; warm != cold-1 {
		t.Errorf("the first job ran %d sandboxes and the second %d, want one fewer", cold, warm)
	}
}

func TestRulesChangedDuringTheScriptQuarantineTheResult(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// The new rule shuts the proxy's port, which is how the script knows that it may end.
	job := s.job(submit("A finding to hold back."), `printf 'wait%s\n' ing`,
		fmt.Sprintf(`for i in $(seq 2400); do nc %s %d </dev/null || break; sleep 0.1; done`, inside.GateIPv4, inside.ProxyPort))
	r := job.runner().start().await("waiting")
	rule := fmt.Sprintf("INPUT -p tcp -m tcp --dport %d -j REJECT", inside.ProxyPort)
	s.inGate("iptables -w -I " + rule)
	r.wait().expect(t, systemFailure, "quarantined", rulesUnchanged, rule)

	d := job.results().dossier()
	if c := checkIn(d, rulesUnchanged); d.Outcome != dossier.OutcomeQuarantined || c.Status != audit.Failed {
		t.Errorf("the job is %s, with %+v", d.Outcome, c)
	}
	contains(t, job.results().read("advisory.md"), "A finding to hold back", "quarantined")
	s.run("deliver").expect(t, 0)
	lacks(t, s.notes(), "A finding to hold back")
}

// inGate runs a command in the gate of the host's one job: the namespace, among those that its
// supervisor holds, that has the gate's link.
func (h *host) inGate(command string) {
	h.t.Helper()
	held, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", h.pidOf("triagebox supervisor")))
	own, err := os.Readlink("/proc/self/ns/net")
	must(h.t, err)
	for _, path := range held {
		if link, _ := os.Readlink(path); strings.HasPrefix(link, "net:") && link != own &&
			exec.Command(testenv.Program(h.t, "nsenter"), "--net="+path, "sh", "-c", "grep -q gate0: /proc/net/dev && "+command).Run() == nil {
			return
		}
	}
	h.t.Fatalf("could not run %q in the gate", command)
}
