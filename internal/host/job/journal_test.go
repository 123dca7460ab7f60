package job

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/internal/dossier"
	"triagebox/internal/policyfile"
	"triagebox/internal/testenv"
)

func TestATornSaveSpoilsNoOther(t *testing.T) {
	d := Dir(t.TempDir())
	j := journal{Policy: policyfile.Default()}
	for _, reason := range []string{"first", "second", "third"} {
		j.conclude("failed", reason)
		if err := j.save(d); err != nil {
			t.Fatal(err)
		}
		data, _ := os.ReadFile(d.Path(journalFile))
		if got := lastWholeLine(data); got == nil || got.Predicate.Reason != reason {
			t.Fatalf("after saving %q, got %+v", reason, got)
		}
		if err := os.WriteFile(d.Path(journalFile), append(data, "\n{\"version\":1,\"pol"...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	data, _ := os.ReadFile(d.Path(journalFile))
	if got := lastWholeLine(data); got == nil || got.Predicate.Reason != "third" {
		t.Errorf("got %+v", got)
	}
}

func TestAnEmptyEnvelopeIsNoSeal(t *testing.T) {
	d := NewDir(t.TempDir())
	for _, envelope := range []string{"", "{}"} {
		err := errors.Join(os.MkdirAll(d.Results(), 0o700), os.WriteFile(filepath.Join(d.Results(), dossier.EnvelopeFile), []byte(envelope), 0o600))
		if err != nil || d.Sealed() != (envelope != "") {
			t.Errorf("with the envelope %q, Sealed is %v: %v", envelope, d.Sealed(), err)
		}
	}
}

func TestOnlyWholeRecordsAreKept(t *testing.T) {
	long, name := strings.Repeat("x", 10000), filepath.Join(t.TempDir(), "log")
	for content, want := range map[string]string{"": "", "a\n": "a\n", "a\nb": "a\n", long: "", long + "\n" + long: long + "\n"} {
		if err := errors.Join(os.WriteFile(name, []byte(content), 0o600), dropTornLine(name)); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(name); string(got) != want {
			t.Errorf("%.10q became %.10q", content, got)
		}
	}
}

func TestATornJobRecordSpoilsNoOther(t *testing.T) {
	d := NewDir(t.TempDir())
	name := filepath.Join(d.stateDir(), SummaryFile)
	if err := os.WriteFile(name, []byte("{}\n{\"outc"), 0o600); err != nil {
		t.Fatal(err)
	}
	logSummary(d, dossier.Predicate{Outcome: dossier.OutcomeFailed})
	data, _ := os.ReadFile(name)
	if last, kept := strings.CutPrefix(string(data), "{}\n"); !kept || !json.Valid([]byte(last)) || !strings.Contains(last, `"level":"warning"`) {
		t.Errorf("got %s", data)
	}
}

func TestAJobRecordOutlastsAPowerCut(t *testing.T) {
	d := NewDir(t.TempDir())
	logSummary(d, dossier.Predicate{})
	testenv.OnDisk(t, filepath.Join(d.stateDir(), SummaryFile))
}
