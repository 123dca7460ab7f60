// Package verify checks a job's results against their dossier. It needs no rights, policy or network.
package verify

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"triagebox/internal/dossier"
	"triagebox/internal/host/signing"
	"triagebox/internal/text"
)

const (
	maxEnvelopeSize = 64 << 20
	maxQuoted       = 200 // of a file name or key id that nobody vouches for
)

// Signed is a dossier that verified, and the fingerprint of the key that signed it.
type Signed struct {
	dossier.Predicate
	KeyID string
}

// Results checks that one of the keys at keyPaths signed the envelope in dir, and that dir holds exactly
// the signed files. It says nothing about what the predicate states: a failed job's dossier verifies too.
func Results(dir string, keyPaths ...string) (*Signed, error) {
	keys, err := readKeys(keyPaths)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("open the results: %w", err)
	}
	defer root.Close()
	data, err := readEnvelope(root)
	if err != nil {
		return nil, err
	}
	signed, key, err := openEnvelope(data, keys)
	if err != nil {
		return nil, err
	}
	found, err := dossier.Describe(root)
	if err != nil {
		return nil, fmt.Errorf("read the results: %w", err)
	}
	if differences := compare(signed.Subject, found); len(differences) > 0 {
		return nil, errors.New("the signature is good, but the files are not the ones that were signed:\n  " + strings.Join(differences, "\n  "))
	}
	return &Signed{signed.Predicate, signing.KeyID(key)}, nil
}

func readEnvelope(root *os.Root) ([]byte, error) {
	f, err := dossier.OpenRegular(root, dossier.EnvelopeFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s: name the directory that holds a job's results", root.Name(), dossier.EnvelopeFile)
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxEnvelopeSize))
}

// openEnvelope parses the payload only after its signature has been checked.
func openEnvelope(data []byte, keys []ed25519.PublicKey) (*dossier.Statement, ed25519.PublicKey, error) {
	var envelope dsse.Envelope
	if err := json.Unmarshal(data, &envelope); err != nil || len(envelope.Signatures) != 1 {
		return nil, nil, fmt.Errorf("%s is damaged: it is not a DSSE envelope with one signature", dossier.EnvelopeFile)
	}
	payload, payloadErr := envelope.DecodeB64Payload()
	signature, signatureErr := base64.StdEncoding.DecodeString(envelope.Signatures[0].Sig)
	if payloadErr != nil || signatureErr != nil {
		return nil, nil, fmt.Errorf("%s is damaged: its payload or signature is not base64", dossier.EnvelopeFile)
	}
	message := dsse.PAE(dossier.PayloadType, payload)
	i := slices.IndexFunc(keys, func(key ed25519.PublicKey) bool { return ed25519.Verify(key, message, signature) })
	if i < 0 {
		return nil, nil, unsigned(envelope.Signatures[0].KeyID, keys)
	}
	if want, err := signing.EncodeEnvelope(payload, signature, keys[i]); err != nil || !bytes.Equal(data, want) {
		return nil, nil, fmt.Errorf("%s was changed after signing: its payload is intact, but not the text around it", dossier.EnvelopeFile)
	}

	var s dossier.Statement
	if err := json.Unmarshal(payload, &s); err != nil {
		return nil, nil, fmt.Errorf("%s holds a statement that this triagebox can't read: %w", dossier.EnvelopeFile, err)
	}
	if s.Type != dossier.StatementType || s.PredicateType != dossier.PredicateType || s.Predicate.Version != dossier.Version {
		return nil, nil, fmt.Errorf("%s holds a %q, version %d: verify it with the release that wrote it", dossier.EnvelopeFile, s.PredicateType, s.Predicate.Version)
	}
	return &s, keys[i], nil
}

// unsigned says why no key fits a signature that claims to be from the named one.
func unsigned(claimed string, keys []ed25519.PublicKey) error {
	var given []string
	for _, key := range keys {
		given = append(given, signing.KeyID(key))
	}
	if slices.Contains(given, claimed) {
		return fmt.Errorf("%s was changed after signing: its signature doesn't match its payload", dossier.EnvelopeFile)
	}
	return fmt.Errorf("%s was not signed with this key: it names %s, and you gave %s. Each host has its own %s, and keeps its earlier keys beside it",
		dossier.EnvelopeFile, text.Line(claimed, maxQuoted), strings.Join(given, ", "), signing.PublicKeyFile)
}

// compare returns a line for each file that is not as it was signed.
func compare(signed, found []dossier.Subject) (differences []string) {
	unseen := make(map[string]dossier.Subject, len(signed))
	for _, s := range signed {
		unseen[s.Name] = s
	}
	note := func(change, name, detail string) {
		differences = append(differences, fmt.Sprintf("%-8s %s: %s", change, text.Line(name, maxQuoted), detail))
	}
	for _, have := range found {
		want, ok := unseen[have.Name]
		delete(unseen, have.Name)
		switch {
		case !ok:
			note("added", have.Name, "the dossier doesn't list it")
		case have.Digest != want.Digest:
			note("changed", have.Name, explain(want, have))
		}
	}
	for name := range unseen {
		note("missing", name, "the dossier lists it")
	}
	slices.Sort(differences)
	return differences
}

func explain(want, have dossier.Subject) string {
	switch {
	case have.Digest.SHA256 == "":
		return "it is no longer a regular file"
	case have.Extent.Lines != want.Extent.Lines:
		return fmt.Sprintf("%d lines, signed with %d", have.Extent.Lines, want.Extent.Lines)
	case have.Extent.Size != want.Extent.Size:
		return fmt.Sprintf("%d bytes, signed with %d", have.Extent.Size, want.Extent.Size)
	default:
		return fmt.Sprintf("SHA-256 %.16s, signed with %.16s", have.Digest.SHA256, want.Digest.SHA256)
	}
}
