package dossier

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

// Seal writes PageFile in dir, then EnvelopeFile, which signs the predicate and every other file in
// dir. Nothing may be written there afterwards, unless Seal is called again.
func Seal(dir string, p Predicate, key ed25519.PrivateKey) error {
	if err := seal(dir, p, key); err != nil {
		return fmt.Errorf("seal the dossier: %w", err)
	}
	return nil
}

func seal(dir string, p Predicate, key ed25519.PrivateKey) error {
	if len(key) != ed25519.PrivateKeySize {
		return errors.New("there is no signing key")
	}
	p.Version, p.Started, p.Ended = Version, p.Started.UTC(), p.Ended.UTC()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	for _, name := range []string{EnvelopeFile, PageFile} {
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	subjects, err := Describe(root)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(subjects, func(s Subject) bool { return s.Digest.SHA256 == "" }); i >= 0 {
		return fmt.Errorf("%s in %s is not a regular file: use an empty directory for the results", subjects[i].Name, dir)
	}
	page, err := writePage(root, &p, subjects, KeyID(publicHalf(key)))
	if err != nil {
		return err
	}

	payload, err := json.Marshal(Statement{StatementType, append(subjects, page), PredicateType, p})
	if err != nil {
		return err
	}
	envelope, err := EncodeEnvelope(payload, ed25519.Sign(key, dsse.PAE(PayloadType, payload)), publicHalf(key))
	if err != nil {
		return err
	}
	return root.WriteFile(EnvelopeFile, envelope, 0o644)
}

func writePage(root *os.Root, p *Predicate, files []Subject, keyID string) (Subject, error) {
	s := Subject{Name: PageFile}
	log, err := readTimeline(root)
	if err != nil {
		return s, err
	}
	html, err := render(page{Predicate: p, Timeline: log, Files: files, KeyID: keyID})
	if err != nil {
		return s, err
	}
	if err := root.WriteFile(PageFile, html, 0o644); err != nil {
		return s, err
	}
	err = s.measure(root)
	return s, err
}
