package batch

import (
	"crypto/ed25519"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/internal/dossier"
	"triagebox/internal/host/job"
	"triagebox/internal/host/signing"
	"triagebox/internal/testenv"
	"triagebox/internal/worker/listmsg"
)

// countOpens returns a function that says how often the file has been opened since.
func countOpens(t *testing.T, name string) func() int {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err == nil {
		t.Cleanup(func() { unix.Close(fd) })
		_, err = unix.InotifyAddWatch(fd, name, unix.IN_OPEN|unix.IN_CLOSE) // the kernel would join two opens in a row
	}
	if err != nil {
		t.Fatal(err)
	}
	return func() int {
		n, _ := unix.Read(fd, make([]byte, 4096))
		return n / unix.SizeofInotifyEvent / 2
	}
}

func TestEarlierResultsAreHashedOnce(t *testing.T) {
	out := t.TempDir()
	dir, advisory := filepath.Join(out, "a"), filepath.Join(out, "a", "advisory.md")
	p := dossier.Predicate{Outcome: dossier.OutcomeCompleted, Job: "first"}
	p.Report.ID, p.Report.Input = "a", &dossier.Input{File: "/a.md", Digest: "same"}
	noPage := func(dossier.Page, io.Reader) ([]byte, error) { return nil, nil }
	err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(advisory, nil, 0o600), signing.Seal(dir, p, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), noPage))
	b, openErr := Open(Options{Job: job.Description{Policy: testenv.Policy(t, "")}, Out: out, Log: io.Discard})
	if err := errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	defer b.Close()

	opens := countOpens(t, advisory)
	jobs, err := b.plan([]*File{{Path: "/a.md", Findings: []listmsg.Listed{{ID: "a", Digest: "same"}}}})
	results, runErr := b.Run(t.Context(), jobs)
	if n := opens(); errors.Join(err, runErr) != nil || n != 1 || results[0].Dossier.Job != "first" {
		t.Errorf("it was opened %d times: %+v, %v, %v", n, results, err, runErr)
	}
}
