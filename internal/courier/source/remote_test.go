package source

import (
	"os"
	"path/filepath"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/upstream"
)

func TestGitTrustsTheSystemsRootsBesideAPrivateCA(t *testing.T) {
	gl, elsewhere := testgitlab.New(t), testgitlab.New(t)
	project := gl.Project("team/app")
	want := project.Commit(testgitlab.Files{"a": "x"})
	ca, err := os.ReadFile(elsewhere.CAFile)
	if err != nil {
		t.Fatal(err)
	}
	origin := couriermsg.Remote{BaseURL: gl.URL, Project: project.Path, Token: gl.Job(project).Token, Settings: upstream.Settings{CA: ca}}
	for systems, trusted := range map[string]bool{filepath.Dir(gl.CAFile): true, t.TempDir(): false} {
		r, err := newRemote(origin, 0, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		r.settings = append(r.settings, setting{"http.sslCAPath", systems})
		if got, _, err := r.resolve(t.Context(), project.Path, "HEAD"); (got == want) != trusted {
			t.Errorf("with the roots in %s it gave %q and %v", systems, got, err)
		}
	}
}
