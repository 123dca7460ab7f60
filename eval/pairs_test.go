package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestCopiesAndIdentifiersAreLeftOut(t *testing.T) {
	const original = "The parser in shop before 1.2 reads past the end of a short packet."
	if !isCopy("Overread\n\n"+strings.ToUpper(original)+" Upgrade now.", original) || isCopy("A short packet makes the shop's parser read past its end.", original) {
		t.Error("a copy and a rewording are not told apart")
	}
	if got := identifiers.ReplaceAllString("a CVE-2020-1234 GHSA-2222-3333-4444 https://b.test/c 0123456789abcdef 1.2", ""); got != "a     1.2" {
		t.Errorf("got %q", got)
	}
}

func TestPlaceholdersAreLeftOut(t *testing.T) {
	for text, want := range map[string]bool{
		"":                                 true,
		"Type a description here":          true,
		"** REJECT ** Use another number.": true,
		"** DISPUTED ** Shop leaks keys.":  false,
		"Shop before 1.2 leaks keys.":      false,
	} {
		if isPlaceholder(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func TestAnAdvisorysFieldsStayApart(t *testing.T) {
	_, got, err := readJSON(`{"description": "Weak cookie", "overview": "It can be guessed."}`)
	if err != nil || got != "Weak cookie\n\nIt can be guessed." {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestUnseenProjectsShareNoNameOrCVEWithTuning(t *testing.T) {
	const even, odd, oddAndRead, oddAndShared = "mail", "shop", "chat", "bank"
	got := split(map[project][]entry{
		{debianDatabase, even}:          {{cve: "1"}},
		{debianDatabase, odd}:           {{cve: "2"}},
		{almaDatabase, odd}:             {{cve: "2"}},
		{exploitedDatabase, oddAndRead}: {{cve: "3"}},
		{debianDatabase, oddAndRead}:    {{cve: "4"}},
		{debianDatabase, oddAndShared}:  {{cve: "5"}, {cve: "4"}},
	})
	want := map[project]string{
		{debianDatabase, even}: partTuning, {exploitedDatabase, oddAndRead}: partTuning, {debianDatabase, oddAndRead}: partTuning,
		{debianDatabase, odd}: partUnseen, {almaDatabase, odd}: partUnseen,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestAddedDatabasesOnlyAddUnseenProjects(t *testing.T) {
	const even, oddAndRead, oddAndShared = "mail", "chat", "bank"
	old, added := project{exploitedDatabase, oddAndRead}, project{ubuntuDatabase, even}
	got := split(map[project][]entry{
		old:                            {{cve: "1"}},
		added:                          {{cve: "2"}},
		{ubuntuDatabase, oddAndRead}:   {{cve: "3"}},
		{gentooDatabase, oddAndShared}: {{cve: "4"}, {cve: "1"}},
		{debianDatabase, "shop"}:       {{cve: "3"}},
	})
	if !maps.Equal(got, map[project]string{old: partTuning, added: partUnseen, {debianDatabase, "shop"}: partUnseen}) {
		t.Errorf("got %v", got)
	}
	for _, database := range addedDatabases {
		if p := (project{database, even}); inTurn(old, p) >= 0 || inTurn(p, old) <= 0 {
			t.Errorf("%s could take a pair from %s", p, old)
		}
	}
}

func TestNoticesGiveAnEntryForEachFlaw(t *testing.T) {
	const (
		first, second = "([CVE-2012-0001](http://a.test/1))", "([CVE-2012-0002](http://a.test/2))"
		ubuntu        = "\n### shop-1.2 flaws\n### Details\n%s\n### Update\nDo so.\n### References\n%s"
		gentoo        = `<title>Leak</title><package name="www/shop"/>A store.<description>%s</description><impact></impact><references>%s`
		freeBSD       = "<vuln ><topic>shop2 -- leak</topic>Old ones.<description>%s</description><references>%s"
	)
	for _, c := range []struct {
		layout       layout
		notice, want string
	}{
		{ubuntuNotices, fmt.Sprintf(ubuntu, "Keys leak since USN-1-1. "+first+"\n\nIt hangs.", first), "shop 2012-0001 Keys leak since ."},
		{ubuntuNotices, fmt.Sprintf(ubuntu, "Keys leak. "+first+"\n\nTwo more. "+first+second, first+second), "shop 2012-0001 Keys leak. ([)"},
		{gentooNotices, fmt.Sprintf(gentoo, "<p>Keys leak in &lt; 2.</p>", first), "shop 2012-0001 Leak Keys leak in < 2."},
		{gentooNotices, fmt.Sprintf(gentoo, "<p>Please review the CVE below.</p>", first), ""},
		{gentooNotices, fmt.Sprintf(gentoo, "<li>It hangs (CAN-2012-0002).</li><li>Unlike CVE-2012-0001, it is slow.</li>", first+second), "shop 2012-0002 It hangs ()."},
		{freeBSDNotices, fmt.Sprintf(freeBSD+freeBSD, "Keys do.", first, "<p>CVE-2012-0001</p><p>CVE-2012-0002: It hangs.</p>", first+second),
			"shop 2012-0001 shop2 -- leak Keys do. shop 2012-0002 It hangs."},
		{prestaNotices, "---\ntitle: \"Leak\"\n---\nKeys leak.\n## Summary\n**CVE ID**: CVE-2012-0001\n**Product**: shop\n## Description\nAll do.\n## Patch",
			"shop 2012-0001 Leak Keys leak. All do."},
		{botanNotices, "\n* 2012-01-02 (CVE-2012-0001): Leak\n\n  Keys leak.\n\n2011\n^^^^\n\n* 2011-01-02: Hang\n", "botan 2012-0001 Leak Keys leak."},
		{couchDBNotices, "\nCVE-2012-0001: Leak\n====\n\nDescription\n====\n\nKeys leak.\n\nMitigation\n====\nUpgrade.", "couchdb 2012-0001 Leak Keys leak."},
	} {
		var got []string
		err := c.layout.read(fstest.MapFS{strings.Replace(c.layout.files, "*", "a", 1): {Data: []byte(c.notice)}}, func(name string, e entry) {
			got = append(got, strings.Fields(name+" "+e.cve+" "+e.text)...)
		})
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("got %q, %v, want %q", strings.Join(got, " "), err, c.want)
		}
	}
}

func TestAnUpdateGivesAnEntryForEachFlaw(t *testing.T) {
	const debian = "webwml/english/security/2012/"
	tree := fstest.MapFS{
		debian + "dsa-1.data": {Data: []byte("<define-tag packages>shop-1.2</define-tag> CAN-2004-1")},
		debian + "dsa-1.wml":  {Data: []byte("<define-tag moreinfo><p>Keys leak.</p><p>We recommend that you upgrade.</p>")},
		debian + "dsa-2.data": {Data: []byte("<define-tag packages>shop</define-tag> CVE-2012-2 CVE-2012-3 CVE-2012-4")},
		debian + "dsa-2.wml":  {Data: []byte("<define-tag moreinfo><ul><li>CVE-2012-2 <p>It hangs.</p><li>CVE-2012-3, CVE-2012-4 Two more.</ul>")},
		"advisories/9/1.json": {Data: []byte(`{"details": "Fixes:\n* mail: weak cookie (CVE-2024-5)\n* mail: slow start (BZ#6)"}`)},
	}
	var got []string
	add := func(name string, e entry) { got = append(got, name+" "+e.cve+" "+e.text) }
	if err := errors.Join(readDebian(tree, add), readAlma(tree, add)); err != nil ||
		!slices.Equal(got, []string{"shop 2004-1 Keys leak.", "shop 2012-2 It hangs.", "mail 2024-5 mail: weak cookie"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestDuplicates(t *testing.T) {
	queue := []entry{{"1", "Path traversal in the download handler"}, {"2", "Weak session cookie"}, {"3", "Path traversal in the upload handler"}}
	var out strings.Builder
	err := measureDuplicates([]pair{
		{project{"a", "shop"}, partUnseen, entry{"1", "The download handler allows path traversal"}, queue},
		{project{"a", "shop"}, partUnseen, entry{"2", "Logins can be guessed"}, queue},
		{project{ubuntuDatabase, "mail"}, partUnseen, entry{"4", "A session cookie is weak"}, []entry{{"4", "Weak session cookies"}}},
	}, &out)
	wantIn(t, strings.Join(strings.Fields(out.String()+fmt.Sprint(err)), " "), "unseen 2 3 2/3 (67%) 2/3 (67%) 1/3 (33%) 1/3 (33%)",
		"unseen, a 1 3 1/2 (50%) 1/2 (50%) 1/2 (50%) 0/2 (0%)", "unseen and added 1 1 1/1 (100%)", "under 90%")
}

func TestAPairCountsOnlyIfItsOwnTextIsListed(t *testing.T) {
	for _, c := range []struct {
		place  rank
		listed string
		want   int
	}{{1, "another", 0}, {2, "own", 1}} {
		o := outcome{pair: pair{entry: entry{cve: "own"}}, place: c.place, listed: []string{c.listed}}
		if got := writeRow(new(strings.Builder), "", []outcome{o}); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
