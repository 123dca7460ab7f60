package dossier

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/html"

	"triagebox/internal/audit"
)

// fill puts s in every string that v holds.
func fill(v reflect.Value, s string) {
	switch v.Kind() {
	case reflect.String:
		if v.CanSet() && v.Type() == reflect.TypeFor[string]() {
			v.SetString(s)
		}
	case reflect.Pointer:
		fill(v.Elem(), s)
	case reflect.Slice:
		for i := range v.Len() {
			fill(v.Index(i), s)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				fill(v.Field(i), s)
			}
		}
	}
}

// pageWith returns the page's text, and its markup as a browser would parse it.
func pageWith(t testing.TB, s string) (text, markup string) {
	p, log := sample(), records()
	fill(reflect.ValueOf(&p), s)
	p.Report.URL = "https://gitlab.example.com/a/b/-/issues/7" // the host builds it
	fill(reflect.ValueOf(log), s)
	timeline, err := scanTimeline(strings.NewReader(jsonLines(t, log)))
	must(t, err)
	data, err := render(page{Predicate: &p, Timeline: timeline, Files: []Subject{{Name: s}}})
	must(t, err)
	doc, err := html.Parse(strings.NewReader(string(data)))
	must(t, err)
	var words, tags strings.Builder
	for n := range doc.Descendants() {
		if n.Type == html.TextNode {
			words.WriteString(n.Data)
		} else {
			fmt.Fprintln(&tags, n.Data, n.Attr)
		}
	}
	return words.String(), tags.String()
}

func FuzzHostileTextStaysText(f *testing.F) {
	for _, seed := range []string{
		`</title></code></td><script>alert(1)</script>`, `"><img src=//example.test onerror=x>`, "<!--", "{{.KeyID}}",
		"safe\u202egnp.exe\u2066\u200b\U000e0041", "\x00\x1b[2K\r\xff\u2028",
	} {
		f.Add(seed)
	}
	_, want := pageWith(f, "plain")
	f.Fuzz(func(t *testing.T, s string) {
		text, markup := pageWith(t, "x"+s)
		if markup != want {
			t.Errorf("the text changed the markup:\n%s", markup)
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\x1b\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u200b\u200f") {
			t.Error("a hidden character reached the page")
		}
	})
}

func TestHiddenCharactersAreSpelledOut(t *testing.T) {
	text, _ := pageWith(t, "<b>\u202e日本語 עברית")
	wantText(t, text, "<b>[U+202E]日本語 עברית")
}

func TestPageLoadsNothing(t *testing.T) {
	source := read(t, sealed(t, sample(), records()), PageFile)
	_, style, _ := strings.Cut(source, "<style>")
	style, _, _ = strings.Cut(style, "</style>")
	sum := sha256.Sum256([]byte(style))
	wantText(t, html.UnescapeString(source), "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"'")
	for _, banned := range []string{"<script", "src=", "url(", "@import", `href="h`, "style="} {
		if strings.Contains(source, banned) {
			t.Errorf("the page holds %s", banned)
		}
	}
	wantText(t, source, `big passed">proved`, "7 of 7 checks passed", "refused ×3", "1,234,567", "(1,200 tokens)", "/srv/cache")
}

func TestIsolationIsProvedOnlyByEveryBoundary(t *testing.T) {
	with := func(s audit.Status) []audit.Check {
		return append(sample().Checks, audit.Check{Boundary: audit.Files, Status: s})
	}
	for i, c := range []struct {
		checks []audit.Check
		want   audit.Status
	}{
		{with(audit.Passed), audit.Passed}, {with(audit.Failed), audit.Failed}, {with(audit.NotProved), audit.NotProved}, {with(""), audit.NotProved},
		{sample().Checks[1:], audit.NotProved}, {nil, audit.NotProved},
	} {
		if got := (&Predicate{Checks: c.checks}).Isolation(); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
	if got := (&Predicate{Checks: sample().Checks, Outcome: OutcomeQuarantined}).Isolation(); got != audit.NotProved {
		t.Errorf("a job whose rules could not be read again is %s", got)
	}
}

func TestAFloodLeavesThePageSmallAndTheTotalsTrue(t *testing.T) {
	var flood []audit.Record
	for i := range 2000 {
		flood = append(flood, audit.Record{Origin: audit.Agent, Decision: audit.Deny, Count: 2, Target: fmt.Sprint(i, strings.Repeat("a", 1000))})
	}
	dir := t.TempDir()
	write(t, dir, auditFile, jsonLines(t, slices.Concat(flood, records()[1:2], records()[1:2]))+`{"cut short`)
	must(t, Seal(dir, sample(), keyFrom("a")))
	source := read(t, dir, PageFile)
	wantText(t, source, "4,000", "0 allowed and 3,800 refused", "allowed ×2", "(2,400 tokens)", "could not be read: 1")
	if len(source) > 100_000 {
		t.Errorf("the page has %d bytes", len(source))
	}
}

func TestTheHostsOwnStepsAreNotCountedAsTheJobs(t *testing.T) {
	revoked := audit.Record{Origin: audit.Host, Decision: audit.Deny, Target: "token", Reason: "revoked"}
	wantText(t, read(t, sealed(t, sample(), append(records(), revoked)), PageFile), "<dd>1 allowed, 3 refused</dd>", "revoked")
}
