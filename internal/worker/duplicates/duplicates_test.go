package duplicates

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"triagebox/internal/advisory"
	"triagebox/internal/similar"
	"triagebox/internal/worker/replay"
)

// In these tests the source is one line. A fix adds words to it, and a reproducer fires unless its own word is there.
func fixing(words string) string {
	return "--- a/code\n+++ b/code\n@@ -1 +1,2 @@\n line\n+" + words + "\n"
}

func needing(word string) *advisory.Reproduction {
	return &advisory.Reproduction{Reproducer: advisory.Reproducer{Command: word, Sign: "secret of " + word}}
}

// report has trees that map a commit to the words that it holds.
func report(fix string, trees map[string]string) Report {
	return Report{
		Advisory: &advisory.Advisory{
			Verdict: advisory.Confirmed, Fix: fixing(fix), Reproduction: needing("ours"),
			Locations: []advisory.Location{{Path: "code", Line: 1}}, CWE: []string{"CWE-22"},
		},
		Source: fstest.MapFS{"code": {Data: []byte("line\n")}}, Commit: "today",
		Since: func(context.Context, string, []string) []string { return []string{"between"} },
		Holds: func(_ context.Context, commit string) bool { return commit == "then" },
		Run: func(_ context.Context, r replay.Request) replay.Result {
			code := trees[r.Commit]
			for _, f := range r.Patch {
				code += string(f.Data)
			}
			switch {
			case strings.Contains(code, "no-build"):
				return replay.Result{Phase: replay.Build, ExitCode: 1}
			case strings.Contains(code, "crash"):
				return replay.Result{Phase: replay.Command, Completed: true, ExitCode: 1}
			}
			return replay.Result{Phase: replay.Command, Completed: true, MarkerSeen: !strings.Contains(code, r.Command)}
		},
	}
}

func earlier(fix, cwe string) similar.Candidate {
	return similar.Candidate{
		ReportID: "1", Alike: true, Commit: "then", Fix: fix, Reproduction: needing("theirs"),
		Profile: similar.Profile{Places: []similar.Place{{Path: "code", Line: 3}}, CWE: []string{cwe}},
	}
}

func TestOnlyBothDirectionsProveADuplicate(t *testing.T) {
	const both = "ours theirs"
	for name, c := range map[string]struct {
		ourFix  string
		earlier similar.Candidate
		trees   map[string]string
		want    advisory.Relation
	}{
		"each fix stops both":              {both, earlier(fixing(both), "CWE-22"), nil, advisory.SameFlaw},
		"their fix disables the feature":   {"ours", earlier(fixing(both), "CWE-22"), nil, advisory.Possible},
		"their fix does not build":         {both, earlier(fixing(both+" no-build"), "CWE-22"), nil, advisory.Possible},
		"their fix makes ours crash":       {both, earlier(fixing(both+" crash"), "CWE-22"), nil, advisory.Possible},
		"their fix does not apply":         {both, earlier(strings.Replace(fixing(both), " line", " other", 1), "CWE-22"), nil, advisory.Possible},
		"two flaws in one function":        {"ours", earlier(fixing("theirs"), "CWE-22"), nil, ""},
		"it survives their suggested fix":  {both, earlier(fixing("theirs"), "CWE-22"), nil, advisory.SurvivesFix},
		"it survives their merged fix":     {"ours", earlier(fixing("theirs"), "CWE-22"), map[string]string{"": "theirs"}, advisory.SurvivesFix},
		"another weakness beside a fix":    {"ours", earlier(fixing("theirs"), "CWE-79"), map[string]string{"": "theirs"}, advisory.Possible},
		"it returns after their fix":       {both, earlier(fixing(both), "CWE-22"), map[string]string{"between": both}, advisory.Returned},
		"a commit between did not build":   {both, earlier(fixing(both), "CWE-22"), map[string]string{"between": "no-build"}, advisory.SameFlaw},
		"theirs is unproved, and close":    {both, similar.Candidate{Alike: true}, nil, advisory.Possible},
		"theirs is unproved, and far away": {both, similar.Candidate{}, nil, ""},
	} {
		got, _ := report(c.ourFix, c.trees).Compare(t.Context(), []similar.Candidate{c.earlier})
		if got = append(got, advisory.Duplicate{}); got[0].Relation != c.want || got[0].Proved != (c.want == advisory.SameFlaw) {
			t.Errorf("%s: got %+v, want %q", name, got[0], c.want)
		}
	}
}

func TestAtMostThreeArePossibleAndLaterOnesNeedProof(t *testing.T) {
	var candidates []similar.Candidate
	for i := range 5 {
		candidates = append(candidates, similar.Candidate{ReportID: fmt.Sprint("close-", i), Alike: true, Later: i == 0})
	}
	same, later := earlier(fixing("ours theirs"), "CWE-22"), earlier(fixing("ours theirs"), "CWE-22")
	survived := earlier(fixing("theirs"), "CWE-22")
	later.ReportID, later.Later, survived.ReportID = "9", true, "survived"
	before, after := report("ours theirs", nil).Compare(t.Context(), append(candidates, same, later, survived))
	var ids []string
	for _, d := range slices.Concat(before, after) {
		ids = append(ids, d.ReportID)
	}
	if got := strings.Join(ids, " "); got != "1 survived close-1 close-2 9" || len(after) != 1 {
		t.Errorf("got %s", got)
	}
}

func TestOlderCodeHasNeitherLostNorOutlivedAFix(t *testing.T) {
	gone := map[string]string{"": "theirs"}
	for name, c := range map[string]struct {
		commit, fixedIn string
		fixed           bool
		trees           map[string]string
		want            advisory.Relation
	}{
		"older than their flaw":         {"newer", "", false, gone, advisory.Possible},
		"older than their fix":          {"newer", "newer", true, gone, advisory.Possible},
		"after their fix":               {"newer", "then", true, gone, advisory.SurvivesFix},
		"before a fix that has no name": {"newer", "", true, nil, advisory.Possible},
		"after a fix that has no name":  {"then", "", true, nil, advisory.Returned},
	} {
		theirs := earlier("", "CWE-22")
		theirs.Commit, theirs.FixedIn, theirs.Fixed = c.commit, c.fixedIn, c.fixed
		if got, _ := report("ours theirs", c.trees).Compare(t.Context(), []similar.Candidate{theirs}); len(got) != 1 || got[0].Relation != c.want {
			t.Errorf("%s: got %+v, want %q", name, got, c.want)
		}
	}
}
