package main

import (
	"fmt"
	"strings"
	"testing"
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

func TestDuplicates(t *testing.T) {
	queue := []entry{{"1", "Path traversal in the download handler"}, {"2", "Weak session cookie"}, {"3", "Path traversal in the upload handler"}}
	var out strings.Builder
	err := measureDuplicates([]pair{
		{project{"a", "shop"}, partUnseen, entry{"1", "The download handler allows path traversal"}, queue},
		{project{"a", "shop"}, partUnseen, entry{"2", "Logins can be guessed"}, queue},
		{project{"b", "mail"}, partUnseen, entry{"4", "A session cookie is weak"}, []entry{{"4", "Weak session cookies"}}},
	}, &out)
	wantIn(t, strings.Join(strings.Fields(out.String()+fmt.Sprint(err)), " "), "unseen 2 3 2/3 (67%) 2/3 (67%) 1/3 (33%) 1/3 (33%)",
		"unseen, a 1 3 1/2 (50%) 1/2 (50%) 1/2 (50%) 0/2 (0%)", "unseen, b 1 1 1/1 (100%)", "under 90%")
}
