package submission

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"triagebox/internal/advisory"
)

func TestAbsences(t *testing.T) {
	for absence, want := range map[string]string{
		`"text":"renderResults"`:               "",
		`"text":"nam"`:                         "",
		`"text":"exit 0","path":"windows.txt"`: "",
		`"text":"app/gone.sh"`:                 "",
		`"text":"[core]"`:                      "",
		`"text":"name"`:                        `in "app/read.sh"`,
		`"text":"exit   0","path":"app/"`:      `in "app/read.sh"`,
		`"text":"read.sh"`:                     "is in the source",
		`"text":"abc","path":"gone"`:           "put its path in text",
		`"text":"abc","path":"door"`:           "not a regular file",
		`"text":"x"`:                           "at least 3",
	} {
		if err := NewReceiver(source(), "7").Submit(with(`"absences":[{` + absence + `}]`)); want != "" {
			wantError(t, err, want)
		} else if err != nil {
			t.Errorf("%s: %v", absence, err)
		}
	}
}

func TestADependencyIsCitedAsOne(t *testing.T) {
	for path, want := range map[string]string{
		"node_modules/x.js": "", "/work/node_modules/x.js": "", "/usr/lib/x.js": "",
		"node_modules/gone.js": "does not exist", "/src/node_modules/x.js": "does not exist", "/etc/x.js": "source's root", "/usr/../etc/x.js": "source's root",
	} {
		r := NewReceiver(source(), "7")
		r.Dependency = func(_, name string) ([]byte, error) {
			if strings.HasSuffix(name, "/x.js") {
				return []byte("eval(x)\n"), nil
			}
			return nil, fs.ErrNotExist
		}
		err := r.Submit(with(`"locations":[{"path":"` + path + `","line":1,"quote":"eval"},{"path":"app/read.sh","line":1,"dependency":true}]`))
		if want != "" {
			wantError(t, err, want)
		} else if in := r.Accepted(); err != nil || !in.Submission.Locations[0].Dependency || in.Submission.Locations[1].Dependency || in.Checks.Quotations != 1 {
			t.Errorf("%s: %v, %+v", path, err, in)
		}
	}
}

func TestAnOddPathSpoilsOnlyItself(t *testing.T) {
	src, deep := source(), strings.Repeat("directory/", 121)+"f.txt"
	src[deep] = &fstest.MapFile{Data: []byte("x\n")}
	r := NewReceiver(src, "7")
	err := r.Submit(with(fmt.Sprintf(`"unfinished":true,"locations":[{"path":%q,"line":1},{"path":%q,"line":1},{"path":"app/read.sh","line":1}]`,
		deep, strings.Repeat(deep, 4))))
	if err != nil || len(r.Accepted().Submission.Locations) != 2 || r.Accepted().Submission.Locations[0].Path != deep {
		t.Errorf("got %v, %+v", err, r.Accepted())
	}
}

func TestADraftFinalisesNothing(t *testing.T) {
	r := NewReceiver(source(), "7")
	for range maxSentBack + 1 {
		_, _, err := r.Draft(with(`"locations":[{"path":"gone","line":1}]`))
		wantError(t, err, "does not exist")
	}
	if _, left, err := r.Draft([]byte(minimal)); err != nil || left != MaxDrafts-1 || r.Final() {
		t.Errorf("got %d, %v", left, err)
	}
	wantError(t, r.Submit(with(`"locations":[{"path":"gone","line":1}]`)), "does not exist")
	if err := r.Submit([]byte(minimal)); err != nil {
		t.Fatal(err)
	}
	_, _, err := r.Draft([]byte(minimal))
	wantError(t, err, advisory.ErrFinal.Error())
}
