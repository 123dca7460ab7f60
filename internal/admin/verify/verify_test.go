package verify

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode"

	"triagebox/internal/audit"
	"triagebox/internal/courier/page"
	"triagebox/internal/dossier"
	"triagebox/internal/host/signing"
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

func sample() dossier.Predicate {
	return dossier.Predicate{
		Version: dossier.Version, Job: "k3v9", Outcome: dossier.OutcomeCompleted, Verdict: "likely", Pipeline: &dossier.Pipeline{JobID: 9},
		Checks: []audit.Check{{ID: "files.probe", Status: audit.Passed, Facts: []audit.Fact{{Name: "rule", Value: "DROP"}}}},
	}
}

// seal signs dir with the key of the host whose state_dir is named.
func seal(t testing.TB, dir, host string) {
	t.Helper()
	key, err := signing.LoadKey(host)
	must(t, err)
	must(t, signing.Seal(dir, sample(), key, page.Draw))
}

func sealed(t testing.TB, host string) string {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, "audit.jsonl", "{}\n{}\n{}\n")
	write(t, dir, "advisory.md", "# Likely\n")
	write(t, dir, "extra/junit.xml", "<testsuites/>")
	seal(t, dir, host)
	return dir
}

func TestVerifyReturnsWhatWasSealed(t *testing.T) {
	host := t.TempDir()
	dir := sealed(t, host)
	seal(t, dir, host)
	got, err := Results(dir, filepath.Join(host, signing.PublicKeyFile))
	must(t, err)
	if !reflect.DeepEqual(got.Predicate, sample()) {
		t.Errorf("got %+v", got)
	}
}

func TestVerifyNamesWhatDiffers(t *testing.T) {
	host := t.TempDir()
	replace := func(dir string, with func(string) error) {
		must(t, os.Remove(filepath.Join(dir, "advisory.md")))
		must(t, with(filepath.Join(dir, "advisory.md")))
	}
	for want, tamper := range map[string]func(dir string){
		"changed  advisory.md: SHA-256":                  func(dir string) { write(t, dir, "advisory.md", "# likely\n") },
		"changed  extra/junit.xml: 1 bytes, signed with": func(dir string) { write(t, dir, "extra/junit.xml", "x") },
		"changed  audit.jsonl: 2 lines, signed with 3":   func(dir string) { write(t, dir, "audit.jsonl", "{}\n{}\n") },
		"changed  dossier.html":                          func(dir string) { write(t, dir, dossier.PageFile, read(t, dir, dossier.PageFile)+" ") },
		"missing  advisory.md":                           func(dir string) { must(t, os.Remove(filepath.Join(dir, "advisory.md"))) },
		"added    extra/dossier.json":                    func(dir string) { write(t, dir, "extra/dossier.json", "") },
		"added    a b":                                   func(dir string) { write(t, dir, "a\n\x1b[2Kb", "") },
		"advisory.md: it is no longer a regular file": func(dir string) {
			replace(dir, func(path string) error { return syscall.Mkfifo(path, 0o600) })
		},
		"changed  advisory.md: it is no longer": func(dir string) {
			other := sealed(t, host)
			replace(dir, func(path string) error { return os.Symlink(filepath.Join(other, "advisory.md"), path) })
		},
		"has no dossier.json":          func(dir string) { must(t, os.Remove(filepath.Join(dir, dossier.EnvelopeFile))) },
		"was not signed with this key": func(dir string) { seal(t, dir, t.TempDir()) },
	} {
		dir := sealed(t, host)
		tamper(dir)
		if _, err := Results(dir, host); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func envelopeAndKeys(t testing.TB) ([]byte, []ed25519.PublicKey) {
	t.Helper()
	host, dir := t.TempDir(), t.TempDir()
	seal(t, dir, host)
	keys, err := readKeys([]string{host})
	must(t, err)
	return []byte(read(t, dir, dossier.EnvelopeFile)), keys
}

func TestEveryByteOfTheEnvelopeCounts(t *testing.T) {
	envelope, keys := envelopeAndKeys(t)
	for i := range envelope {
		for _, bit := range []byte{1, 0x20} { // the second changes a letter's case
			envelope[i] ^= bit
			if _, _, err := openEnvelope(envelope, keys); err == nil {
				t.Errorf("byte %d can be changed to %q", i, envelope[i])
			}
			envelope[i] ^= bit
		}
	}
}

// FuzzVerify splices bytes into a signed envelope. Only the signed bytes may verify, and no message may
// carry a control character to the terminal.
func FuzzVerify(f *testing.F) {
	signed, keys := envelopeAndKeys(f)
	f.Add(uint16(0), uint16(0), []byte(nil))
	f.Add(uint16(1), uint16(0), []byte(`"payload":"e30=",`))
	f.Add(uint16(0), uint16(65535), []byte(`{"payload":"","signatures":[{"keyid":"\u001b[2K","sig":""}]}`))
	f.Fuzz(func(t *testing.T, at, cut uint16, insert []byte) {
		from := min(int(at), len(signed))
		data := slices.Concat(signed[:from], insert, signed[min(from+int(cut), len(signed)):])
		_, _, err := openEnvelope(data, keys)
		if (err == nil) != bytes.Equal(data, signed) || err != nil && strings.ContainsFunc(err.Error(), unicode.IsControl) {
			t.Errorf("%q gave %v", data, err)
		}
	})
}

func TestEarlierDossiersVerifyAfterEveryWayToANewKey(t *testing.T) {
	host := t.TempDir()
	rotate := func() {
		_, err := signing.RotateKey(host)
		must(t, err)
	}
	dirs := []string{sealed(t, host)}
	for _, renew := range []func(){
		rotate,
		func() { must(t, os.Remove(filepath.Join(host, signing.PrivateKeyFile))) },
		func() { write(t, host, signing.PrivateKeyFile, ""); rotate() },
		func() { must(t, os.Remove(filepath.Join(host, signing.PublicKeyFile))); rotate() },
	} {
		renew()
		dirs = append(dirs, sealed(t, host))
	}
	signers := map[string]bool{}
	for i, dir := range dirs {
		signed, err := Results(dir, host)
		must(t, err)
		signers[signed.KeyID] = true
		if _, err := Results(dir, filepath.Join(host, signing.PublicKeyFile)); (err == nil) != (i == len(dirs)-1) {
			t.Errorf("dossier %d with the newest key alone: %v", i, err)
		}
	}
	if len(signers) != len(dirs) {
		t.Errorf("signed by %v", signers)
	}
}

func TestKeyFiles(t *testing.T) {
	host, other, copies := t.TempDir(), t.TempDir(), t.TempDir()
	dir := sealed(t, host)
	sealed(t, other)
	clean, unrelated := read(t, host, signing.PublicKeyFile), read(t, other, signing.PublicKeyFile)
	for name, saved := range map[string]string{
		"windows": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"utf16":   "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"pasted":  "The key:\n\n    " + strings.ReplaceAll(strings.TrimSpace(clean), "\n", " \n    "),
		"joined":  strings.TrimSpace(unrelated) + clean,
	} {
		write(t, copies, name, saved)
		if _, err := Results(dir, other, filepath.Join(copies, name)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for want, paths := range map[string][]string{
		"name the public key": nil,
		"is a private key":    {filepath.Join(host, signing.PrivateKeyFile)},
		"holds no *.pub":      {copies},
		"holds no PEM key":    {filepath.Join(dir, "advisory.md")},
		"no such file":        {host, filepath.Join(host, "absent.pub")},
	} {
		if _, err := Results(dir, paths...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
