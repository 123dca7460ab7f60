package snapshot_test

import (
	"encoding/hex"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/policy"
)

func TestMalformedTreesWriteNothingOutside(t *testing.T) {
	gl := testgitlab.New(t)
	p, outside := gl.Project("team/app"), t.TempDir()
	object := func(kind, content string) string {
		return p.GitInput([]byte(content), "hash-object", "-w", "--literally", "--stdin", "-t", kind)
	}
	entry := func(mode, name, id string) string {
		raw, _ := hex.DecodeString(id)
		return mode + " " + name + "\x00" + string(raw)
	}
	blob, link := object("blob", "x"), object("blob", outside)
	dir := object("tree", entry("100644", "escaped", blob))
	checkOut := func(tree string) (string, error) {
		o := origin(gl, p)
		o.Commit = p.Git("commit-tree", "-m", "x", object("tree", tree))
		dest, _, err := try(t, o, policy.Source{})
		wantFiles(t, outside, files{})
		return dest, err
	}
	for tree, want := range map[string]string{
		entry("40000", "..", dir):                                                       "unsafe path",
		entry("100644", "../"+filepath.Base(outside)+"/x", blob):                        "unsafe path",
		entry("120000", "a", link) + entry("100644", "a/escaped", blob):                 "unsafe path",
		entry("120000", "a", link) + entry("40000", "a", dir):                           "file exists",
		entry("120000", "a", object("blob", outside+"/x")) + entry("100644", "a", blob): "file exists",
	} {
		_, err := checkOut(tree)
		wantError(t, err, want)
	}
	dest, err := checkOut(entry("40000", ".git", dir) + entry("100644", "ok", blob))
	if err != nil {
		t.Fatal(err)
	}
	wantFiles(t, dest, files{"ok": "x"})
}

func TestAPathThatIsTooLongSpoilsOnlyItself(t *testing.T) {
	gl := testgitlab.New(t)
	p := gl.Project("team/app")
	deep := strings.Repeat("directory/", 300) + "file"
	p.Commit(files{"ok": "x", deep: "x", strings.Repeat("n", 256): "x", strings.Repeat("other-directory/", 300) + "file": "x"})
	dest, info := take(t, origin(gl, p), policy.Source{})
	wantFiles(t, dest, files{"ok": "x", deep: "x"})
	wantNotice(t, info, "too long were left out: nnn")

	p.Commit(files{strings.Repeat("other-directory/", 600) + "file": "x"})
	_, _, err := try(t, origin(gl, p), policy.Source{})
	wantError(t, err, "nests directories too deep")
}

func TestTheDigestCoversWhatTheSandboxSees(t *testing.T) {
	gl := testgitlab.New(t)
	p := gl.Project("team/app")
	digest := func(change files) string {
		p.Commit(change)
		_, info := take(t, origin(gl, p), policy.Source{Exclude: []string{".env"}})
		return info.TreeDigest
	}
	if first := digest(files{"a": "1"}); first != digest(files{".env": "secret"}) || first == digest(files{"a": "2"}) {
		t.Error("an excluded file changed the digest, or another did not")
	}
}
