package similar

import (
	"strings"
	"testing"
)

func TestTheSameFlawComesFirst(t *testing.T) {
	earlier := []Profile{
		{Words: WordsOf("Stored XSS: the search page shows the query without escaping it")},
		{Words: WordsOf("Path traversal in /notes/download: ReadNote joins the name unchecked"), Places: []Place{{"notes/store.go", 21}}, CWE: []string{"CWE-22"}},
		{Words: WordsOf("The admin token is compared in variable time"), Places: []Place{{"notes/auth.go", 12}}, CWE: []string{"CWE-208"}},
		{Words: WordsOf("検索ページで任意のスクリプトが実行されます")},
	}
	for name, c := range map[string]struct {
		report Profile
		want   int
	}{
		"other words":          {Profile{Words: WordsOf("Directory traversals: downloading a note with ../ in its name reads other files")}, 1},
		"another language":     {Profile{Words: WordsOf("ReadNoteは/notes/downloadの名前を確認しません")}, 1},
		"only the place":       {Profile{Words: WordsOf("Zeitmessung verrät das Geheimnis"), Places: []Place{{"notes/auth.go", 14}}}, 2},
		"a script with no gap": {Profile{Words: WordsOf("任意のスクリプトを検索ページで実行できる")}, 3},
	} {
		if got := Closest(c.report, earlier, 3); len(got) == 0 || got[0].Index != c.want || got[0].Score < Close {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	unrelated := Profile{Words: WordsOf("Hello, I found a security vulnerability: the mail server lacks an SPF record. Please fix this issue.")}
	if got := Closest(unrelated, earlier, 3); len(got) > 0 && got[0].Score >= Close {
		t.Errorf("an unrelated report got %+v", got)
	}
}

func TestWordsAreBoundedAndHoldNoText(t *testing.T) {
	var long strings.Builder
	for i := range 20000 {
		long.WriteString("secretword" + strings.Repeat("x", i%700) + " a.b.c.d ")
	}
	if got := WordsOf(long.String()); len(got.hashes()) != maxWords || strings.Contains(string(got), "secretword") {
		t.Errorf("%d words: %.80s", len(got.hashes()), got)
	}
	if got := Closest(Profile{Words: "?"}, []Profile{{Words: "!"}, {}}, 3); len(got) != 0 {
		t.Errorf("damaged words match: %+v", got)
	}
}
