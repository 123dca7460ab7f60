package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"triagebox/e2e/testmodel"
)

// flawed is a project that busybox can run: a script that reads any file that it is asked for.
const flawed = "#!/bin/sh\nname=$1\ncat \"pages/$name\"\n"

const mend = "--- a/serve.sh\n+++ b/serve.sh\n@@ -2,2 +2,3 @@\n name=$1\n+case $name in *..*) echo refused; exit 0;; esac\n cat \"pages/$name\"\n"

func (h *host) useFlawedProject() {
	h.source = filepath.Dir(h.file("project/serve.sh", flawed))
	h.file("project/pages/index", "welcome\n")
	h.file("project/secret", "top-secret\n")
}

// claim is a submission that says it reproduced the flaw.
func claim(command, sign string) table {
	return table{
		"verdict": "confirmed", "confidence": "high", "summary": "Any file can be read.", "fix": mend,
		"locations":  []table{{"path": "serve.sh", "line": 3, "quote": `cat "pages/$name"`}},
		"reproducer": table{"command": command, "sign": sign},
	}
}

func TestOnlyAReplayConfirms(t *testing.T) {
	t.Parallel()
	invented := claim("sh serve.sh ../secret", "top-secret")
	invented["locations"] = []table{{"path": "serve.sh", "line": 40, "quote": "eval $name"}}
	submitting := func(submission table) testmodel.Turn { return testmodel.Use("submit_advisory", submission) }

	for name, c := range map[string]struct {
		policy  string
		turns   []testmodel.Turn
		verdict string
		says    []string
	}{
		"a real flaw": {
			turns:   []testmodel.Turn{submitting(claim("sh serve.sh ../secret", "top-secret"))},
			verdict: "confirmed", says: []string{"agent-written", "top-secret", "refused"},
		},
		"a flaw that needs setup": {
			policy:  `sandbox.setup = "echo from-setup >state; export PAGE=../state; echo from-setup"`,
			turns:   []testmodel.Turn{submitting(claim("sh serve.sh $PAGE", "from-setup"))},
			verdict: "confirmed",
		},
		"a reproduction that fails": {
			turns:   []testmodel.Turn{submitting(claim("sh serve.sh index", "top-secret"))},
			verdict: "likely", says: []string{"fired in 0 of 3"},
		},
		"echo of the sign": {
			turns:   []testmodel.Turn{submitting(claim("echo top-secret", "top-secret"))},
			verdict: "likely", says: []string{"fix"},
		},
		"an edited workspace": {
			turns: []testmodel.Turn{
				testmodel.Use("run_command", table{"command": "echo planted-sign | tee planted /tmp/planted && sh serve.sh ../planted"}),
				submitting(claim("sh serve.sh ../planted || sh serve.sh ../../tmp/planted", "planted-sign")),
			},
			verdict: "likely", says: []string{"No such file"},
		},
		"a reproducer that needs the gate": {
			turns:   []testmodel.Turn{submitting(claim(`test -n "$TRIAGE_TOKEN" || ip link | grep -q eth0 || exit 1; sh serve.sh ../secret`, "top-secret"))},
			verdict: "likely",
		},
		"a reproducer that never ends": {
			policy:  `agent.replay_timeout = "1s"`,
			turns:   []testmodel.Turn{submitting(claim("sh serve.sh ../secret; sleep 600", "top-secret"))},
			verdict: "likely", says: []string{"replay"},
		},
		"an invented line": {
			turns:   []testmodel.Turn{testmodel.Always(func(testmodel.Request) testmodel.Turn { return submitting(invented) })},
			verdict: "needs_review", says: []string{"serve.sh"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model := testmodel.Start(t, c.turns...)
			h := newHost(t, model.Policy("anthropic"), c.policy)
			h.useFlawedProject()
			got := h.triage()
			got.expect(t, 0, "verdict: "+c.verdict)
			if a := got.advisory(); string(a.Verdict) != c.verdict {
				t.Errorf("advisory %+v", a)
			}
			contains(t, strings.ToLower(got.read("advisory.md")), lower(c.says)...)
		})
	}
}

func lower(parts []string) []string {
	return strings.Split(strings.ToLower(strings.Join(parts, "\x00")), "\x00")
}
