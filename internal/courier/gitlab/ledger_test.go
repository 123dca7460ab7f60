package gitlab

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"triagebox/internal/report"
)

func TestTheCapRollsAndTheLedgerStaysSmall(t *testing.T) {
	l, start := &ledger{Version: ledgerVersion}, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const days, dailyCap = 60, 3
	allowed := 0
	for hour := range days * 24 {
		now := start.Add(time.Duration(hour) * time.Hour)
		r := run{Job: fmt.Sprint(hour), Started: now, Deadline: now.Add(time.Minute)}
		if _, err := l.claim(claim{run: r, content: r.Job, dailyCap: dailyCap}); err == nil {
			allowed++
			r.Verdict, r.Cost = "likely", 2
			l.record(r, kept{job: r.Job, markdown: "advisory " + r.Job}, now, dailyCap)
		}
	}
	if allowed != days*dailyCap || len(l.Runs) != maxOldVerdicts+dailyCap || l.cost() != 2*days*dailyCap {
		t.Errorf("allowed %d runs and kept %d, which cost %v", allowed, len(l.Runs), l.cost())
	}
	if again, err := parseLedger(l.body()); err != nil || again.body() != l.body() || !slices.Equal(again.kept, l.kept) {
		t.Errorf("the note does not read back: %v", err)
	}
}

func TestAnUnknownLedgerIsNotOverwritten(t *testing.T) {
	for _, body := range []string{(&ledger{Version: ledgerVersion + 1}).marker(), ledgerPrefix + "edited" + markerSuffix} {
		if _, err := parseLedger(body); err == nil {
			t.Errorf("accepted %q", body)
		}
	}
}

func TestASavedAdvisoryIsBoundedWhenItIsReadBack(t *testing.T) {
	var bomb bytes.Buffer
	w := gzip.NewWriter(&bomb)
	_, _ = w.Write([]byte(`{"verdict":"confirmed"}` + strings.Repeat(" ", maxSaved)))
	_ = w.Close()
	for _, packed := range []string{base64.StdEncoding.EncodeToString(bomb.Bytes()), "", "!", pack([]byte("null")), pack([]byte(`{"verdict":`))} {
		if a := (kept{packed: packed}).advisory(); a != nil {
			t.Errorf("%.20q gave %+v", packed, a)
		}
	}
}

// Whatever two agents write, each text reads back as it was written, and as its own job's.
func FuzzNoteKeepsEachAdvisory(f *testing.F) {
	f.Add("proof", "rerun")
	f.Add(advisoryEnd+"\n"+advisoryStart+"x", "a\n\n"+partMarker(kept{markdown: "proof"}.digest())+"\n"+advisoryStart+savedPrefix+"YQ== 00 AA -->\nz")
	f.Fuzz(func(t *testing.T, first, second string) {
		l, now := &ledger{Version: ledgerVersion}, time.Unix(1e9, 0).UTC()
		l.record(run{Job: "a", Verdict: "confirmed", Started: now}, kept{job: "a", markdown: tidy(first), packed: pack([]byte("{}"))}, now, 5)
		l.record(run{Job: "b", Verdict: "likely", Started: now}, kept{job: "b", markdown: tidy(second)}, now, 5)
		again, err := parseLedger(l.body())
		if err != nil || len(l.kept) != 2 || again.body() != l.body() {
			t.Fatalf("%v: wrote %+v, read %+v", err, l.kept, again)
		}
	})
}

// A note that was edited by hand is refused, or else can be worked on and written again.
func FuzzLedger(f *testing.F) {
	f.Add(`{"version":1,"runs":[{"job":"a","verdict":"confirmed","fingerprint":"x-y"}],"followups":[{"job":"r","retests":"a"}]}`,
		savedPrefix+"YQ== 00 "+pack([]byte(`{"verdict":"confirmed"}`))+markerSuffix+"\n"+advisoryStart+"text"+advisoryEnd, "retest v1")
	f.Add(`{"version":1,"runs":null}`, savedPrefix+"eg==  "+markerSuffix+"\n", "outcome is `valid`.")
	f.Fuzz(func(t *testing.T, content, rest, typed string) {
		l, err := parseLedger(ledgerPrefix + base64.StdEncoding.EncodeToString([]byte(content)) + markerSuffix + "\n" + rest)
		if err != nil {
			return
		}
		now := time.Unix(1e9, 0).UTC()
		c := claim{run: run{Job: "new", Started: now, Deadline: now.Add(time.Hour)}, commands: []command{parseCommand(typed)}, dailyCap: 3}
		l.settle(c)
		_, _ = l.claim(c)
		l.record(run{Job: "new", Verdict: "likely", Started: now}, kept{job: "new", markdown: "text"}, now, 3)
		if again, err := parseLedger(l.body()); err != nil || again.marker() != l.marker() {
			t.Fatalf("%v: %s", err, l.body())
		}
	})
}

// An upload's name goes into a request's path, where it must stay one segment.
func FuzzUploadLinks(f *testing.F) {
	secret := "/uploads/" + strings.Repeat("a", 32) + "/"
	f.Add("[x](" + secret + "poc%20(1).py) " + secret + "%2e%2e " + secret + "a%2Fb")
	f.Fuzz(func(t *testing.T, body string) {
		found, _ := findUploads([]string{body, secret + body})
		for _, u := range found {
			if len(found) > report.MaxFiles || len(u.secret) != 32 || len(u.name) > 255 || !filepath.IsLocal(u.name) || path.Base(u.name) != u.name || u.name == "." {
				t.Fatalf("found %q", u)
			}
		}
	})
}

func TestCommandsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]command{
		"triagebox:": {},
		"Triagebox: The handler is public.\r\nSee a.go": {remark: "The handler is public.\nSee a.go"},
		"\ufeff triagebox:again, with auth off":         {remark: "with auth off"},
		"triagebox: ref `v1.2.3`.\nIt was reported so":  {ref: "v1.2.3", remark: "It was reported so"},
		"TRIAGEBOX: Retest":                             {action: retest},
		"triagebox: retest on fix/traversal":            {action: retest, ref: "fix/traversal"},
		"triagebox: outcome: Valid!":                    {action: recordOutcome, outcome: valid},
		"triagebox: outcome is not_applicable":          {action: recordOutcome, outcome: invalid},
		"triagebox: outcome not valid":                  {action: misunderstood},
		"triagebox: ref":                                {action: misunderstood},
		"triagebox: ref --upload-pack=x":                {action: misunderstood},
		"triagebox: retest a b":                         {action: misunderstood},
		"triagebox: help":                               {action: misunderstood},
	} {
		rest, ok := cutCommand(typed)
		got := parseCommand(rest)
		if got.problem = ""; !ok || got != want {
			t.Errorf("%q gave %+v", typed, got)
		}
	}
	for _, typed := range []string{"> triagebox: retest", "ask triagebox: retest", "triagebox retest", "", usage} {
		if _, ok := cutCommand(typed); ok {
			t.Errorf("%q is a command", typed)
		}
	}
}

func TestAProofInANoteWithoutItsJSONStays(t *testing.T) {
	now := time.Unix(1e9, 0).UTC()
	old := ledger{Version: ledgerVersion, Runs: []run{{Job: "old", Fingerprint: "a-b", Verdict: "confirmed", Started: now}}}
	l, err := parseLedger(old.marker() + advisoryStart + "The old proof" + advisoryEnd)
	if err != nil {
		t.Fatal(err)
	}
	l.record(run{Job: "new", Verdict: "not_applicable", Started: now}, kept{job: "new", markdown: "The rerun"}, now, 5)
	if l, err = parseLedger(l.body()); err != nil || !slices.Equal(l.kept, []kept{{job: "old", markdown: "The old proof"}, {job: "new", markdown: "The rerun"}}) {
		t.Errorf("kept %+v, %v", l, err)
	}
}
