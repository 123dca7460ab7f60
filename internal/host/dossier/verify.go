package dossier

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

	"triagebox/internal/text"
)

const (
	maxEnvelopeSize = 64 << 20
	maxQuoted       = 200 // of a file name or key id that nobody vouches for
)

// Verify checks that key signed the envelope in dir, and that dir holds exactly the signed files.
// It says nothing about what the predicate states: a failed job's dossier verifies too.
func Verify(dir string, key ed25519.PublicKey) (*Predicate, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("open the results: %w", err)
	}
	defer root.Close()
	data, err := readEnvelope(root)
	if err != nil {
		return nil, err
	}
	signed, err := openEnvelope(data, key)
	if err != nil {
		return nil, err
	}
	found, err := describe(root)
	if err != nil {
		return nil, fmt.Errorf("read the results: %w", err)
	}
	if differences := compare(signed.Subject, found); len(differences) > 0 {
		return nil, errors.New("the signature is good, but the files are not the ones that were signed:\n  " + strings.Join(differences, "\n  "))
	}
	return &signed.Predicate, nil
}

func readEnvelope(root *os.Root) ([]byte, error) {
	f, err := openRegular(root, EnvelopeFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s: name the directory that holds a job's results", root.Name(), EnvelopeFile)
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxEnvelopeSize))
}

// openEnvelope parses the payload only after its signature has been checked.
func openEnvelope(data []byte, key ed25519.PublicKey) (*statement, error) {
	if len(key) != ed25519.PublicKeySize {
		return nil, errors.New("the key is not an Ed25519 public key")
	}
	var envelope dsse.Envelope
	if err := json.Unmarshal(data, &envelope); err != nil || len(envelope.Signatures) != 1 {
		return nil, fmt.Errorf("%s is damaged: it is not a DSSE envelope with one signature", EnvelopeFile)
	}
	payload, payloadErr := envelope.DecodeB64Payload()
	signature, signatureErr := base64.StdEncoding.DecodeString(envelope.Signatures[0].Sig)
	if payloadErr != nil || signatureErr != nil {
		return nil, fmt.Errorf("%s is damaged: its payload or signature is not base64", EnvelopeFile)
	}
	if !ed25519.Verify(key, dsse.PAE(payloadType, payload), signature) {
		if claimed := envelope.Signatures[0].KeyID; claimed != KeyID(key) {
			return nil, fmt.Errorf("%s was not signed with this key: it names %s, and the key given is %s. Each host has its own %s",
				EnvelopeFile, text.Line(claimed, maxQuoted), KeyID(key), PublicKeyFile)
		}
		return nil, fmt.Errorf("%s was changed after signing: its signature doesn't match its payload", EnvelopeFile)
	}
	if want, err := encodeEnvelope(payload, signature, key); err != nil || !bytes.Equal(data, want) {
		return nil, fmt.Errorf("%s was changed after signing: its payload is intact, but not the text around it", EnvelopeFile)
	}

	var s statement
	if err := json.Unmarshal(payload, &s); err != nil {
		return nil, fmt.Errorf("%s holds a statement that this triagebox can't read: %w", EnvelopeFile, err)
	}
	if s.Type != statementType || s.PredicateType != predicateType || s.Predicate.Version != Version {
		return nil, fmt.Errorf("%s holds a %q, version %d: verify it with the release that wrote it", EnvelopeFile, s.PredicateType, s.Predicate.Version)
	}
	return &s, nil
}

// compare returns a line for each file that is not as it was signed.
func compare(signed, found []subject) (differences []string) {
	unseen := make(map[string]subject, len(signed))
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

func explain(want, have subject) string {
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
