package main

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/testenv"
)

func loaded(t *testing.T) tree {
	t.Helper()
	all, err := load(testenv.Dir())
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestEveryRuleHolds(t *testing.T) {
	for _, fault := range loaded(t).faults() {
		t.Error(fault)
	}
}

// Each case adds one import to the real tree, so a rule that names a folder which has gone is noticed.
func TestEveryRuleCanFail(t *testing.T) {
	all, tried := loaded(t), map[string]bool{}
	for _, c := range []struct{ from, to, want string }{
		{"executor", "internal/worker/proxy", "(root) imports"},
		{"internal/host/job", "internal/courier/gitlab", "(root) imports"},
		{"internal/host/job", "netpolicy", "(root) imports"},
		{"internal/host/gate", "executor", "only the stage commands"},
		{"internal/text", "archive/tar", "the parser archive/tar"},
		{"internal/host/gate", "internal/advisory", "the parser internal/advisory"},
		{"internal/courier/page", "html/template", "keeps the linker"},
		{"internal/worker/proxy", "internal/host/gate", "(worker) imports"},
		{"internal/courier/gitlab", "internal/worker/proxy", "(courier) imports"},
		{"internal/guest/agent", "internal/courier/gitlab", "(guest) imports"},
		{"internal/admin/verify", "internal/guest/agent", "(admin) imports"},
		{"internal/cli", "internal/testenv", "(cli) imports"},
		{"cmd/triagebox", "e2e/testgitlab", "(cli) imports"},
		{"netpolicy", "internal/courier/gitlab", "(library) imports"},
		{"internal/cli", "stages", "(cli) imports"},
		{"internal/guest/probemsg", "internal/guest/probe", "(messages) imports"},
		{"internal/text", "internal/host/gate", "(shared) imports"},
	} {
		if !all[c.from].own || all[c.to].imports == nil {
			t.Fatalf("%s or %s has gone", c.from, c.to)
		}
		changed, p := maps.Clone(all), all[c.from]
		p.imports = append(slices.Clone(p.imports), c.to)
		changed[c.from], tried[zoneOf(c.from)] = p, true
		named := func(fault string) bool {
			return strings.HasPrefix(fault, c.from) && strings.Contains(fault, c.to) && strings.Contains(fault, c.want)
		}
		if !slices.ContainsFunc(changed.faults(), named) {
			t.Errorf("%s may import %s", c.from, c.to)
		}
	}
	for _, z := range zones() {
		if !tried[z.name] {
			t.Errorf("no case breaks the rule of %s", z.name)
		}
	}
}

func TestRootsLinesIncludeWhatItImports(t *testing.T) {
	small := tree{
		"executor":       {own: true, lines: maxRootLines - 2, imports: []string{"internal/text"}},
		"internal/text":  {own: true, lines: 1, imports: []string{"internal/deep"}},
		"internal/deep":  {own: true},
		"internal/guest": {own: true, lines: 100},
	}
	if faults := small.faults(); faults != nil {
		t.Errorf("just under the limit: %q", faults)
	}
	small["internal/deep"] = pkg{own: true, lines: 1}
	if faults := small.faults(); len(faults) != 1 || !strings.Contains(faults[0], "must stay under") {
		t.Errorf("at the limit: %q", faults)
	}
}
