// Package signing keeps the host's key, and seals a job's results with it.
package signing

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/dossier"
	"triagebox/internal/durable"
	"triagebox/internal/host/errand"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

// Seal writes PageFile in dir, then EnvelopeFile, which signs the predicate and every other file in
// dir. It returns once all are on disk. Nothing may be written there afterwards, unless Seal is called again.
func Seal(dir string, p dossier.Predicate, key ed25519.PrivateKey, draw Draw) error {
	if len(key) != ed25519.PrivateKeySize {
		return errors.New("there is no signing key")
	}
	p.Version, p.Started, p.Ended = dossier.Version, p.Started.UTC(), p.Ended.UTC()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	for _, name := range []string{dossier.EnvelopeFile, partFile, dossier.PageFile} {
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	subjects, err := dossier.Describe(root)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(subjects, func(s dossier.Subject) bool { return s.Digest.SHA256 == "" }); i >= 0 {
		return fmt.Errorf("%s in %s is not a regular file: use an empty directory for the results", subjects[i].Name, dir)
	}
	page, err := writePage(root, dossier.Page{Predicate: p, Files: subjects, KeyID: KeyID(publicHalf(key))}, draw)
	if err != nil {
		return err
	}

	payload, err := json.Marshal(dossier.Statement{Type: dossier.StatementType, Subject: append(subjects, page), PredicateType: dossier.PredicateType, Predicate: p})
	if err != nil {
		return err
	}
	envelope, err := EncodeEnvelope(payload, ed25519.Sign(key, dsse.PAE(dossier.PayloadType, payload)), publicHalf(key))
	if err != nil {
		return err
	}
	if err := root.WriteFile(partFile, envelope, 0o644); err != nil {
		return err
	}
	names := []string{partFile, dossier.PageFile, ".."}
	for _, s := range subjects {
		names = append(names, s.Name)
	}
	if err := durable.Sync(dir, names...); err != nil { // a seal must not outlast a power cut that its files don't
		return err
	}
	return errors.Join(root.Rename(partFile, dossier.EnvelopeFile), durable.Sync(dir, "."))
}

// partFile is the envelope until it is whole. One that a full disk cut short must not pass for a seal.
const partFile = dossier.EnvelopeFile + ".part"

// Draw makes a dossier's page. The audit log holds text that the sandbox chose.
type Draw func(p dossier.Page, auditLog io.Reader) ([]byte, error)

// InCourier is the Draw of a job. It tells log of a failure, which Seal gets past.
func InCourier(log func(string)) Draw {
	return func(p dossier.Page, auditLog io.Reader) ([]byte, error) {
		ctx, cancel := context.WithTimeoutCause(context.Background(), 15*time.Second, errors.New("that took over 15 seconds"))
		defer cancel()
		page, err := errand.Run(ctx, couriermsg.DrawPage, errand.Options{Job: p.Job, In: auditLog}, p)
		if err != nil {
			log(fmt.Sprintf("%s could not be drawn: %v. The dossier is whole: read it with `triagebox verify`", dossier.PageFile, err))
		}
		return page, err
	}
}

// writePage never lets a page that can't be drawn cost the dossier.
func writePage(root *os.Root, p dossier.Page, draw Draw) (dossier.Subject, error) {
	var log io.Reader = strings.NewReader("") // the job may have failed before its first record
	if f, err := dossier.OpenRegular(root, dossier.AuditFile); err == nil {
		defer f.Close()
		log = f
	}
	page, err := draw(p, log)
	if err != nil {
		page = fmt.Appendf(nil, "<!doctype html><title>Dossier</title><p>This page could not be drawn: %s. Run triagebox verify to read the dossier.\n", html.EscapeString(err.Error()))
	}
	s := dossier.Subject{Name: dossier.PageFile}
	if err = root.WriteFile(dossier.PageFile, page, 0o644); err == nil {
		err = s.Measure(root)
	}
	return s, err
}

// EncodeEnvelope is the only form of the envelope that `verify` accepts. DSSE leaves the key id and the
// JSON around the payload unsigned, so fixing the form is what makes each of their bytes count.
func EncodeEnvelope(payload, signature []byte, key ed25519.PublicKey) ([]byte, error) {
	data, err := json.Marshal(dsse.Envelope{
		PayloadType: dossier.PayloadType,
		Payload:     base64.StdEncoding.EncodeToString(payload),
		Signatures:  []dsse.Signature{{KeyID: KeyID(key), Sig: base64.StdEncoding.EncodeToString(signature)}},
	})
	return append(data, '\n'), err
}
