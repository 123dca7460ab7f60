package verify

import (
	"encoding/json"
	"os"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"triagebox/internal/dossier"
)

// Whole returns what the dossier in parent's directory name states if that holds exactly its files, and else nil. It checks no
// signature, so it only tells finished results from those that were cut short.
func Whole(parent *os.Root, name string) *dossier.Predicate {
	root, err := parent.OpenRoot(name + "/.") // with the dot, a FIFO of that name fails and doesn't block
	if err != nil {
		return nil
	}
	defer root.Close()
	var envelope dsse.Envelope
	if data, err := readEnvelope(root); err != nil || json.Unmarshal(data, &envelope) != nil {
		return nil
	}
	var s dossier.Statement
	if payload, err := envelope.DecodeB64Payload(); err != nil || json.Unmarshal(payload, &s) != nil {
		return nil
	}
	if found, err := dossier.Describe(root); err != nil || len(compare(s.Subject, found)) > 0 {
		return nil
	}
	return &s.Predicate
}
