package dossier

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// The types that an envelope and its statement declare.
const (
	PayloadType   = "application/vnd.in-toto+json"
	StatementType = "https://in-toto.io/Statement/v1"
	PredicateType = "urn:triagebox:dossier:v1"
)

// Statement is what the host signs.
type Statement struct {
	Type          string    `json:"_type"`
	Subject       []Subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     Predicate `json:"predicate"`
}

// Subject is an in-toto resource descriptor for one result file.
type Subject struct {
	Name   string `json:"name"`
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
	Extent Extent `json:"annotations"`
}

// Extent lets `verify` say how a file changed, and not only that it did.
type Extent struct {
	Size  int64 `json:"size"`
	Lines int64 `json:"lines"`
}

func (e *Extent) Write(p []byte) (int, error) {
	e.Size += int64(len(p))
	e.Lines += int64(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

// Describe lists all that lies under root, but for directories and the envelope. Whatever is not a
// regular file is never opened, and gets no digest.
func Describe(root *os.Root) ([]Subject, error) {
	var subjects []Subject
	err := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == EnvelopeFile {
			return err
		}
		s := Subject{Name: name}
		if entry.Type().IsRegular() {
			err = s.Measure(root)
		}
		subjects = append(subjects, s)
		return err
	})
	return subjects, err
}

// Measure fills in the digest and the extent of the file with that name.
func (s *Subject) Measure(root *os.Root) error {
	f, err := OpenRegular(root, s.Name)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(hash, &s.Extent), f); err != nil {
		return err
	}
	s.Digest.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return nil
}

// OpenRegular doesn't wait on a FIFO, which an unpacked archive may hold.
func OpenRegular(root *os.Root, name string) (*os.File, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return f, nil
}

// Page is what dossier.html shows, beside the audit log.
type Page struct {
	Predicate
	Files []Subject
	KeyID string
}
