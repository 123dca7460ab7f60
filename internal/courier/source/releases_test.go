package source

import (
	"slices"
	"strings"
	"testing"
)

func TestReleasesComeNewestFirst(t *testing.T) {
	want := strings.Fields("stable/next v2025-01-02 v2024-12-31 stable/17-10-ee stable/17-9-ee v3 v3-rc4 stable/2.x v2.0.0 stable/1.10 v1.10.1 v1.10 v1.10-rc10 v1.10-rc2 v1.10-beta.1 refs/heads/v1.9 v1.9 vanilla")
	all := refs{"refs/heads/main": "id", "refs/remotes/origin/HEAD": "id", "refs/remotes/origin/stable/next": "stale", "refs/remotes/fork/v9": "id", "refs/merge-requests/1/head": "id"}
	for _, name := range want {
		switch {
		case name == "stable/2.x":
			all[originPrefix+name] = "id"
		case strings.Contains(name, "/"):
			all[branchPrefix+strings.TrimPrefix(name, branchPrefix)] = "id"
		default:
			all[tagPrefix+name] = "id"
		}
	}
	var got []string
	for _, r := range matchReleases(all, []string{"v*", "stable/*", "HEAD"}) {
		if got = append(got, r.Ref); r.Commit != "id" {
			t.Errorf("%s is at %s", r.Ref, r.Commit)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
