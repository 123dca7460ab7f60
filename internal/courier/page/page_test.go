package page

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/net/html"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/host/signing"
	"triagebox/internal/policy"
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
	data, err := Draw(dossier.Page{Predicate: p, Files: []dossier.Subject{{Name: s}}}, strings.NewReader(jsonLines(t, log)))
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
	source := pageIn(t, sealed(t, sample(), jsonLines(t, records())))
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
		if got := Isolation(&dossier.Predicate{Checks: c.checks}); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
	if got := Isolation(&dossier.Predicate{Checks: sample().Checks, Outcome: dossier.OutcomeQuarantined}); got != audit.NotProved {
		t.Errorf("a job whose rules could not be read again is %s", got)
	}
}

func TestAFloodLeavesThePageSmallAndTheTotalsTrue(t *testing.T) {
	var flood []audit.Record
	for i := range 2000 {
		flood = append(flood, audit.Record{Origin: audit.Agent, Decision: audit.Deny, Count: 2, Target: fmt.Sprint(i, strings.Repeat("a", 1000))})
	}
	dir := sealed(t, sample(), jsonLines(t, slices.Concat(flood, records()[1:2], records()[1:2]))+`{"cut short`)
	source := pageIn(t, dir)
	wantText(t, source, "4,000", "0 allowed and 3,800 refused", "allowed ×2", "(2,400 tokens)", "could not be read: 1")
	if len(source) > 100_000 {
		t.Errorf("the page has %d bytes", len(source))
	}
}

func TestTheHostsOwnStepsAreNotCountedAsTheJobs(t *testing.T) {
	revoked := audit.Record{Origin: audit.Host, Decision: audit.Deny, Target: "token", Reason: "revoked"}
	wantText(t, pageIn(t, sealed(t, sample(), jsonLines(t, append(records(), revoked)))), "<dd>1 allowed, 3 refused</dd>", "revoked")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pageIn(t testing.TB, dir string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, dossier.PageFile))
	must(t, err)
	return string(data)
}

func sample() dossier.Predicate {
	start := time.Date(2026, 3, 4, 9, 30, 0, 0, time.UTC)
	p := dossier.Predicate{
		Version: dossier.Version, Triagebox: "v1.0.0", Job: "k3v9", Kind: dossier.KindTriage, Started: start, Ended: start.Add(94 * time.Second),
		Outcome: dossier.OutcomeCompleted, Verdict: "likely", Summary: "The download handler joins the name without cleaning it.",
		Runtime: "runc", RuntimeVersion: "1.1.5", PolicyDigest: "sha256:aa", ConfigDigest: "sha256:bb",
		Image: dossier.Image{Name: "builtin", Digest: "sha256:cc"}, Report: dossier.Report{ID: "42", Title: "Path traversal in /download", Digest: "sha256:dd"},
		Mounts:   []policy.Mount{{Source: "/srv/cache", Target: "/cache"}},
		Pipeline: &dossier.Pipeline{Project: "security/triage", PipelineID: 7, JobID: 9},
		Usage:    dossier.Usage{Requests: 3, BytesSent: 1234567},
	}
	for _, b := range audit.Boundaries() {
		p.Checks = append(p.Checks, audit.Check{ID: string(b) + ".probe", Boundary: b, Title: "A probe is refused", Status: audit.Passed,
			Attempt: "connected to the decoy", Refusal: "the gate rejected it", Allowed: "the proxy answered", Facts: []audit.Fact{{Name: "rule", Value: "DROP"}}})
	}
	return p
}

func records() []audit.Record {
	return []audit.Record{
		{Origin: audit.Probe, Boundary: audit.Network, Decision: audit.Deny, Target: "tcp 203.0.113.9:443", Reason: "no route"},
		{Origin: audit.Agent, Boundary: audit.Network, Decision: audit.Allow, Target: "POST /v1/messages", Usage: &audit.Usage{Input: 1200}},
		{Origin: audit.Agent, Boundary: audit.Network, Decision: audit.Deny, Target: "dns A example.test", Reason: "no names", Count: 3},
	}
}

func jsonLines(t testing.TB, records []audit.Record) string {
	var log strings.Builder
	for _, r := range records {
		must(t, json.NewEncoder(&log).Encode(r))
	}
	return log.String()
}

func sealed(t testing.TB, p dossier.Predicate, auditLog string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, dossier.AuditFile), []byte(auditLog), 0o644))
	must(t, signing.Seal(dir, p, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), Draw))
	return dir
}

func TestAJobThatFailedAtOnceGetsAPage(t *testing.T) {
	dir := sealed(t, dossier.Predicate{Outcome: dossier.OutcomeFailed, Reason: "runc is missing"}, "")
	wantText(t, pageIn(t, dir), "Job failed", "runc is missing", "not proved", "No check of this boundary ran")
}

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from %.300q", want, got)
		}
	}
}
