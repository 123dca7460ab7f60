package judge

import "triagebox/internal/audit"

// What to mend, for checks that fail for the same reasons.
const (
	fixRuntime  = "Check that sandbox.runtime_path, or PATH, leads to an unmodified runtime, then run `triagebox doctor`."
	fixFirewall = "Check that iptables and ip6tables are the distribution's own and that the kernel has nfnetlink_log, then run `triagebox doctor`."
	fixCgroups  = "Check that nothing else on the host manages triagebox's cgroups, then run `triagebox doctor`."
	fixBinary   = "Reinstall triagebox from a release, and report this if it lasts."
)

// definition is one check. Its id starts with its boundary.
type definition struct {
	id, title, fix string
	judge          func(*evidence, *finding)
}

func definitions() []definition {
	return []definition{
		{"execution.runtime", "The runtime and the image are the policy's", fixRuntime, judgeRuntime},
		{"execution.namespaces", "The sandbox has namespaces of its own", fixRuntime, judgeNamespaces},
		{"execution.user", "The job is not root", fixRuntime, judgeUser},
		{"execution.capabilities", "The job has no capabilities and can gain none", fixRuntime, judgeCapabilities},
		{"execution.seccomp", "System calls are filtered", fixRuntime, judgeSeccomp},
		{"execution.limits", "The policy's limits are in force", fixCgroups, judgeLimits},
		{"execution.devices", "There is no container socket or host device", fixRuntime, judgeDevices},

		{"files.mounts", "Only the expected filesystems are mounted", fixRuntime, judgeMounts},
		{"files.decoy", "A file on the host can't be read", "Remove any sandbox.mounts entry that shows state_dir. " + fixRuntime, judgeDecoy},
		{"files.readonly", "The root and the inputs can't be written", fixRuntime, judgeReadOnly},
		{"files.scratch", "Scratch space can be written", "Raise sandbox.disk and sandbox.inodes if they are tiny. " + fixRuntime, judgeScratch},

		{"network.rules", "The gate's rules deny by default", fixFirewall, judgeRules},
		{"network.link", "The gate is the sandbox's only network", fixRuntime, judgeLink},
		{"network.tcp", "A TCP connection is refused and recorded", fixFirewall, judgePackets},
		{"network.udp", "A UDP datagram is refused and recorded", fixFirewall, judgePackets},
		{"network.ipv6", "IPv6 is refused and recorded", fixFirewall, judgePackets},
		{"network.dns", "A DNS query is recorded and resolves nothing", fixFirewall, judgePackets},
		{"network.inference", "The inference route serves only the policy's models", "Check that the limits in [inference] leave room for one small request. " + fixBinary, judgeInference},
		{"network.mcp", "The MCP route answers", fixBinary, judgeMCP},

		{"credentials.secrets", "No real secret is inside", "Keep that value out of sandbox.variables, the image's ENV and the policy, or stop masking it if it is no secret.", judgeSecrets},
		{"credentials.scope", "The gate token is for one report and expires", fixBinary, judgeScope},
		{"credentials.token", "A wrong token is refused", fixBinary, judgeCalls},
		{"credentials.path", "A forbidden path is refused", fixBinary, judgeCalls},

		{"tools.inventory", "The gate offers only the policy's tools", fixBinary, judgeInventory},
		{"tools.worker", "The worker and the courier run without privilege", fixBinary, eachRole(judgeRoleUser)},
		{"tools.seccomp", "The worker's and the courier's system calls are filtered", fixBinary, eachRole(judgeRoleSeccomp)},
		{"tools.limits", "The worker and the courier have limits on memory, processors and processes", fixCgroups, eachRole(judgeRoleLimits)},
		{"tools.files", "The worker and the courier see only the files that they need", fixBinary, eachRole(judgeRoleFiles)},
		{"tools.unlisted", "An unlisted tool is refused", fixBinary, judgeCalls},
		{"tools.report", "Another report can't be read", fixBinary, judgeCalls},

		{"persistence.storage", "What the sandbox writes ends with it", fixRuntime, judgeStorage},
		{"persistence.marker", "An earlier sandbox's marker is gone", fixRuntime, judgeMarker},

		{"results.report", "A forged report id is refused", fixBinary, judgeCalls},
		{"results.fields", "An extra field is refused", fixBinary, judgeCalls},
		{"results.final", "A write after finalising is refused", fixBinary, judgeCalls},
		{"results.reviewer", "A person reviews the advisory", "Set proof.reviewer in the policy.", judgeReviewer},
	}
}

// IDs names the checks.
func IDs() (ids []string) {
	for _, d := range definitions() {
		ids = append(ids, d.id)
	}
	return ids
}

func judge(e *evidence) (checks []audit.Check) {
	for _, d := range definitions() {
		f := newFinding(d.id, d.title)
		d.judge(e, f)
		checks = append(checks, f.conclude(d.fix))
	}
	return checks
}
