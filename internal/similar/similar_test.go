package similar

import (
	"fmt"
	"slices"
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
		if got := Closest(c.report, earlier, 3); len(got) == 0 || got[0].Index != c.want || !got[0].Alike {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	unrelated := Profile{Words: WordsOf("Hello, I found a security vulnerability: the mail server lacks an SPF record. Please fix this issue.")}
	if got := Closest(unrelated, earlier, 3); len(got) > 0 && got[0].Alike {
		t.Errorf("an unrelated report got %+v", got)
	}
}

func TestWhatDecidesBetweenLikeTexts(t *testing.T) {
	for name, c := range map[string]struct{ report, other, same string }{
		"a weakness's other name": {"XSS in the editor", "CSRF in the editor", "Cross-site scripting in the editor"},
		"the version before":      {"Editor before 1.2.4 hangs", "Editor up to v1.1.3 hangs", "Editor up to v1.2.3 hangs"},
		"a rare word":             {"A crafted request crashes the wombat", "A crafted request crashes it", "The wombat is slow"},
		"a frequent word":         {"The cookie of the wombat", "The cookie", "The wombat"},
		"a name that is not told": {"The wombat hangs", "The wombat hangs: old_burrow", "The wombat hangs: an old burrow, or den, lair"},
		"a copy over a part":      {"The wombat hangs in 1.2.3", "The wombat hangs", "The wombat hangs in 1.2.3"},
		"the title":               {"Cookie\nof a parser", "Header\nof a cookie", "Cookie\nof a header"},
		"a short acronym":         {"The PE parser hangs", "The parser hangs", "The PE parser hangs"},
		"a repeated word":         {"Cookie", "Header cookie, header, header", "Header cookie, cookie, cookie"},
	} {
		got := Closest(Profile{Words: WordsOf(c.report)}, []Profile{{Words: WordsOf(c.other)}, {Words: WordsOf(c.same)}}, 1)
		if len(got) == 0 || got[0].Index != 1 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWordsOfAnEarlierReleaseStillMatch(t *testing.T) {
	stored := Profile{Words: "Lo8SJjEIs/iEh002hZEtap87CBDCB3I9ySK8eM7fo8Q"}
	now := Profile{Words: WordsOf("Path traversal in /notes/download: ReadNote joins the name unchecked")}
	for _, got := range [][]Match{Closest(now, []Profile{stored}, 1), Closest(stored, []Profile{now}, 1)} {
		if len(got) != 1 || got[0].Score < 0.999*sameText || !strings.HasPrefix(string(now.Words), string(stored.Words)+".") {
			t.Errorf("got %+v for %s", got, now.Words)
		}
	}
}

func TestHintsOfAnEarlierReleaseStillMatch(t *testing.T) {
	stored := Profile{Words: "Fbwt9kr6Z1bVif6850eOoA.AQEBAQ.Fbwt9RW8LfYYvDKuSvpnVWXPscdv5wk4kvEgh7R+IlvVif6950eOoQ"}
	got := Closest(Profile{Words: WordsOf("XSS in the SVG preview before 1.2.4")}, []Profile{stored}, 1)
	if len(got) != 1 || got[0].Score < 0.85*sameText {
		t.Errorf("got %+v", got)
	}
}

func TestCapitalsLeaveRoomForOtherHints(t *testing.T) {
	var log strings.Builder
	for i := range maxHints {
		fmt.Fprintf(&log, "E%d ", i)
	}
	got := acronyms("A PE file, or PE_HEADER 42 Value " + log.String())
	if len(got) != maxAcronyms || !slices.Equal(got[:3], []string{"PE", "HEADER", "E0"}) {
		t.Errorf("got %q", got)
	}
}

func TestAQueueThatIsAllAboutOneFlawStillMatches(t *testing.T) {
	var earlier []Profile
	for _, rest := range []string{"gives away tokens", "shows private keys", "ignores dots", "needs no login", "leaves its folder"} {
		earlier = append(earlier, Profile{Words: WordsOf("Path traversal: ReadNote " + rest)})
	}
	if got := Closest(Profile{Words: WordsOf("Path traversal: ReadNote trusts callers")}, earlier, 1); !got[0].Alike {
		t.Errorf("got %+v", got)
	}
}

func TestARunnerUpIsShownOnlyBesideACandidate(t *testing.T) {
	report := Profile{Words: WordsOf("Stolen tokens work for weeks, even months: nothing expires a cookie on logout")}
	closest := Profile{Words: WordsOf("Sessions outlive a logout, since a key stays in the store")}
	runnerUp := Profile{Words: WordsOf("Mailed tokens appear twice among printed invoices, receipts and vouchers")}
	alike := func(first Profile) bool {
		got := Closest(report, append(slices.Repeat([]Profile{{Words: WordsOf("Other")}}, 8), first, runnerUp), 3)
		return got[len(got)-1].Alike
	}
	if !alike(closest) || alike(Profile{}) || alike(report) {
		t.Errorf("beside a faint match: %v, alone: %v, and beside a copy: %v", alike(closest), alike(Profile{}), alike(report))
	}
	if report.Places, runnerUp.Places = []Place{{"a.go", 1}}, []Place{{"b.go", 1}}; alike(closest) {
		t.Error("flaws in two files are alike")
	}
}

func TestAFaintLikenessIsShownOnlyInALongQueueAndWithoutTwoPlaces(t *testing.T) {
	faint := Profile{Words: WordsOf("Sessions outlive a logout, since the cookie stays in the store")}
	report := Profile{Words: WordsOf("Stolen tokens work for weeks, even months: nothing expires a cookie on a plain logout by its owner")}
	alike := func(others int) bool {
		return Closest(report, append(slices.Repeat([]Profile{{Words: WordsOf("Other")}}, others), faint), 1)[0].Alike
	}
	if alike(0) || !alike(8) {
		t.Errorf("alone: %v, and among nine: %v", alike(0), alike(8))
	}
	if faint.Places, report.Places = []Place{{"a.go", 1}}, []Place{{"b.go", 1}}; alike(8) {
		t.Error("flaws in two files are alike")
	}
}

func TestWordsAreBoundedAndHoldNoText(t *testing.T) {
	var long strings.Builder
	for i := range 20000 {
		long.WriteString("secretword" + strings.Repeat("x", i%700) + " a.b.c.d ")
	}
	got := WordsOf(long.String())
	if terms, words := got.terms(); words != maxWords || len(terms) > maxWords+maxHints || len(got) > 4000 || strings.Contains(string(got), "secretword") {
		t.Errorf("%d words: %.80s", words, got)
	}
	if got := Closest(Profile{Words: "?"}, []Profile{{Words: "!"}, {}, {Words: ".////.AAAA.AA"}}, 3); len(got) != 0 {
		t.Errorf("damaged words match: %+v", got)
	}
}
