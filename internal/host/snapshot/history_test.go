package snapshot_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/gitref"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/policy"
)

// dated makes a commit on each of three days, and returns their ids. The first has the tag v1 from that
// day, and the tag v1-again from the last.
func dated(p *testgitlab.Project) (ids []string) {
	var script strings.Builder
	for day := 1; day <= 3; day++ {
		fmt.Fprintf(&script, "commit refs/heads/main\nmark :%d\ncommitter T <t@example.com> %d +0000\ndata 0\n", day, day*86400)
		fmt.Fprintf(&script, "M 100644 inline day%d\ndata 0\nM 100644 inline old.key\ndata 0\n", day)
	}
	// v1 is a tag of a tag.
	script.WriteString("tag inner\nmark :9\nfrom :1\ntagger T <t@example.com> 86400 +0000\ndata 0\n")
	script.WriteString("tag v1\nfrom :9\ntagger T <t@example.com> 86400 +0000\ndata 0\n")
	script.WriteString("tag v1-again\nfrom :1\ntagger T <t@example.com> 259200 +0000\ndata 0\n")
	script.WriteString("reset refs/tags/v3\nfrom :3\n\nreset refs/heads/stable\nfrom :3\n")
	p.GitInput([]byte(script.String()), "fast-import", "--quiet")
	return strings.Fields(p.Git("rev-list", "--reverse", "main"))
}

func TestReleasesHistoryAndADateThatHidesWhatCameLater(t *testing.T) {
	gl := testgitlab.New(t)
	p := gl.Project("team/app")
	ids := dated(p)
	for name, o := range map[string]snapshot.Origin{"remote": origin(gl, p), "local": {Dir: p.Git("rev-parse", "--absolute-git-dir")}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o.Before = time.Unix(2*86400+5, 0)
			rules := policy.Source{Releases: []string{"v*", "stable"}, Exclude: []string{"*.key"}}
			r := &snapshot.Repository{Origin: o, Rules: rules, Owner: os.Geteuid(), Scratch: t.TempDir(), Trees: t.TempDir()}
			dest := t.TempDir()
			if info, err := r.Take(t.Context(), dest); err != nil || info.Commit != ids[1] {
				t.Fatalf("took %+v: %v", info, err)
			}
			wantFiles(t, dest, files{"day1": "", "day2": ""})
			if got, err := r.Releases(t.Context()); !slices.Equal(got, []gitref.Named{{Ref: "stable", Commit: ids[1]}, {Ref: "v1", Commit: ids[0]}}) {
				t.Errorf("listed %v: %v", got, err)
			}
			var list strings.Builder
			err := r.History(t.Context(), gitref.Query{Tips: ids[2:], Since: ids[0], Paths: []string{"day2", "*"}}, &list)
			if want := ids[1] + " " + ids[0] + "\n"; list.String() != want {
				t.Errorf("the history is %q, want %q: %v", list.String(), want, err)
			}
			tree, err := r.Tree(t.Context(), ids[0], false)
			if err != nil {
				t.Fatal(err)
			}
			wantFiles(t, tree.Dir, files{"day1": ""})
			_, err = r.Tree(t.Context(), strings.Repeat("1", 40), false)
			if _, gone := os.Stat(tree.Dir); gone == nil || !errors.Is(err, couriermsg.ErrNoRef) {
				t.Errorf("the tree that was not kept: %v; an unknown commit: %v", gone, err)
			}
		})
	}
}
