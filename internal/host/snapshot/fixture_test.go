package snapshot_test

import (
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/policy"
)

type files = testgitlab.Files

func origin(gl *testgitlab.Server, p *testgitlab.Project, others ...*testgitlab.Project) snapshot.Origin {
	return snapshot.Origin{BaseURL: gl.URL, Project: p.Path, Token: gl.Job(p, others...).Token, Connection: policy.Connection{CAFile: gl.CAFile}}
}

func try(t testing.TB, o snapshot.Origin, s policy.Source) (string, snapshot.Info, error) {
	t.Helper()
	dest, scratch := t.TempDir(), t.TempDir()
	info, err := (&snapshot.Repository{Origin: o, Rules: s, Owner: os.Geteuid(), Scratch: scratch}).Take(t.Context(), dest)
	if left, _ := os.ReadDir(scratch); len(left) > 0 && o.Dir == "" {
		t.Errorf("the scratch directory still holds %v", left)
	}
	return dest, info, err
}

func take(t testing.TB, o snapshot.Origin, s policy.Source) (string, snapshot.Info) {
	t.Helper()
	dest, info, err := try(t, o, s)
	if err != nil {
		t.Fatal(err)
	}
	return dest, info
}

func read(t *testing.T, dir string) files {
	t.Helper()
	got, fsys := files{}, os.DirFS(dir)
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := fs.ReadLink(fsys, name); err == nil {
			got[name] = testgitlab.Symlink(target)
			return nil
		}
		data, err := fs.ReadFile(fsys, name)
		got[name] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func wantFiles(t *testing.T, dir string, want files) {
	t.Helper()
	if got := read(t, dir); !maps.Equal(got, want) {
		t.Errorf("the snapshot holds\n%.60q, want\n%.60q", got, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func wantNotice(t *testing.T, info snapshot.Info, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(info.Notices, "\n"), text) {
		t.Errorf("got the notices %q, want one with %q", info.Notices, text)
	}
}
