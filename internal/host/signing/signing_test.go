package signing

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"triagebox/internal/dossier"
	"triagebox/internal/testenv"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(data)
}

func write(t testing.TB, dir, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
}

func testKey() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte(strings.Repeat("a", ed25519.SeedSize)))
}

func noPage(dossier.Page, io.Reader) ([]byte, error) { return nil, errors.New("no <courier>") }

func sealed(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, "advisory.md", "# Likely\n")
	must(t, Seal(dir, dossier.Predicate{}, testKey(), noPage))
	return dir
}

func TestSealedResultsAreOnDisk(t *testing.T) {
	dir := sealed(t)
	for _, name := range []string{"advisory.md", dossier.PageFile, dossier.EnvelopeFile} {
		testenv.OnDisk(t, filepath.Join(dir, name))
	}
}

func TestAPageThatCantBeDrawnCostsNoDossier(t *testing.T) {
	wantText(t, read(t, sealed(t), dossier.PageFile), "could not be drawn: no &lt;courier&gt;")
}

func TestAnEnvelopeThatWasCutShortIsNoSeal(t *testing.T) {
	dir := t.TempDir()
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	const room = 1 << 20 // the limit is the whole process's, so it leaves room for the test's own log
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: limit.Max}))
	err := Seal(dir, dossier.Predicate{Summary: strings.Repeat("x", room)}, testKey(), noPage)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if _, statErr := os.Stat(filepath.Join(dir, dossier.EnvelopeFile)); err == nil || statErr == nil {
		t.Fatalf("with no room, Seal returned %v, and looking for the envelope %v", err, statErr)
	}
	must(t, Seal(dir, dossier.Predicate{}, testKey(), noPage))
	var envelope struct{ Payload []byte }
	must(t, json.Unmarshal([]byte(read(t, dir, dossier.EnvelopeFile)), &envelope))
	if left, _ := os.ReadDir(dir); len(left) != 2 || strings.Contains(string(envelope.Payload), partFile) {
		t.Errorf("the second try left %v, and signed %s", left, envelope.Payload)
	}
}

func TestSealRefusesALink(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink("elsewhere", filepath.Join(dir, "advisory.md")))
	if err := Seal(dir, dossier.Predicate{}, testKey(), noPage); err == nil || !strings.Contains(err.Error(), "advisory.md") {
		t.Errorf("got %v", err)
	}
}

// libraryVerifier has no key id of its own, so the library derives the one that it expects.
type libraryVerifier struct{ key ed25519.PublicKey }

func (libraryVerifier) KeyID() (string, error)     { return "", nil }
func (v libraryVerifier) Public() crypto.PublicKey { return v.key }
func (v libraryVerifier) Verify(_ context.Context, data, sig []byte) error {
	if !ed25519.Verify(v.key, data, sig) {
		return errors.New("bad signature")
	}
	return nil
}

func TestTheReferenceLibraryAcceptsTheEnvelope(t *testing.T) {
	var envelope dsse.Envelope
	must(t, json.Unmarshal([]byte(read(t, sealed(t), dossier.EnvelopeFile)), &envelope))
	verifier, err := dsse.NewEnvelopeVerifier(libraryVerifier{publicHalf(testKey())})
	must(t, err)
	_, err = verifier.Verify(t.Context(), &envelope)
	must(t, err)
	payload, err := envelope.DecodeB64Payload()
	must(t, err)
	wantText(t, string(payload), `"_type":"https://in-toto.io/Statement/v1"`, `{"name":"dossier.html","digest":{"sha256":"`)
}

func TestRacingJobsGetOneKey(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	keys := make([]ed25519.PrivateKey, 8)
	var wg sync.WaitGroup
	for i := range keys {
		wg.Go(func() {
			var err error
			if keys[i], err = LoadKey(dir); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	public, err := x509.ParsePKIXPublicKey(PEMBlocks([]byte(read(t, dir, PublicKeyFile)))[0].Bytes)
	must(t, err)
	for _, key := range keys {
		if !publicHalf(key).Equal(public) {
			t.Fatal("a job signed with a key other than the published one")
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 3 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestKeyFiles(t *testing.T) {
	dir := t.TempDir()
	_, err := LoadKey(dir)
	must(t, err)
	clean := read(t, dir, PublicKeyFile)
	write(t, dir, PublicKeyFile, "stale")
	_, err = LoadKey(dir)
	must(t, err)
	wantText(t, read(t, dir, PublicKeyFile), clean)

	for _, damaged := range []string{"", "damaged"} {
		write(t, dir, PrivateKeyFile, damaged)
		_, err = LoadKey(dir)
		wantText(t, errorText(err), "restore it", "key rotate")
		if read(t, dir, PrivateKeyFile) != damaged || read(t, dir, PublicKeyFile) != clean {
			t.Errorf("the key %q was replaced", damaged)
		}
	}
	must(t, os.Chmod(filepath.Join(dir, PrivateKeyFile), 0o644))
	_, err = LoadKey(dir)
	wantText(t, errorText(err), "chmod 600")
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from %.300q", want, got)
		}
	}
}
