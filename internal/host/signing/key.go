package signing

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"triagebox/internal/durable"
	"triagebox/internal/flock"
	"triagebox/internal/text"
)

// The host's key pair in state_dir, as PEM.
const (
	PrivateKeyFile = "dossier.key"
	PublicKeyFile  = "dossier.pub"
)

// LoadKey returns the host's signing key. It makes the key on first use and keeps PublicKeyFile beside
// it up to date. It never replaces a key that it can't use.
func LoadKey(stateDir string) (ed25519.PrivateKey, error) { return keepKey(stateDir, false) }

// RotateKey replaces the signing key, even a damaged one. The old public key stays, as dossier-ID.pub.
func RotateKey(stateDir string) (ed25519.PrivateKey, error) { return keepKey(stateDir, true) }

// keepKey holds a lock, so that racing processes get one key, and the published key is the one that signs.
func keepKey(stateDir string, rotate bool) (ed25519.PrivateKey, error) {
	if err := os.MkdirAll(stateDir, 0o755); err != nil {
		return nil, fmt.Errorf("make state_dir: %w", err)
	}
	// The lock is root's alone: whoever can open a file can hold its lock.
	lock, err := os.OpenFile(filepath.Join(stateDir, "dossier.lock"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err == nil {
		defer flock.Release(lock)
		err = flock.Lock(lock, flock.Exclusive)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the signing key, which takes root: %w", err)
	}
	key, err := ReadKey(stateDir)
	if err == nil {
		if err := publish(stateDir, publicHalf(key)); err != nil || !rotate {
			return key, err
		}
	} else if !rotate && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if key, err = createKey(filepath.Join(stateDir, PrivateKeyFile)); err != nil {
		return nil, fmt.Errorf("make the signing key in state_dir: %w", err)
	}
	return key, publish(stateDir, publicHalf(key))
}

// PEMBlocks reads a key file, however an editor or a mail client saved it.
func PEMBlocks(data []byte) (blocks []*pem.Block) {
	decoded, err := text.Decode(data)
	if err != nil {
		return nil
	}
	var rest []byte
	for line := range strings.Lines(strings.ReplaceAll(decoded, "-----BEGIN", "\n-----BEGIN")) { // joined files may lack a line end
		rest = append(append(rest, strings.TrimSpace(line)...), '\n')
	}
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks
}

// KeyID is the key's fingerprint as OpenSSH writes it, which is also what DSSE libraries expect.
func KeyID(key ed25519.PublicKey) string {
	sum := sha256.Sum256(append([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"), key...))
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

func publicHalf(key ed25519.PrivateKey) ed25519.PublicKey {
	return ed25519.PublicKey(key[ed25519.SeedSize:])
}

// ReadKey reads the signing key, and changes nothing.
func ReadKey(stateDir string) (ed25519.PrivateKey, error) {
	const remedy = "or run `sudo triagebox key rotate` for a new key"
	path := filepath.Join(stateDir, PrivateKeyFile)
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("other users have access to the signing key: run chmod 600 %s, %s", path, remedy)
	}
	data, err := io.ReadAll(f)
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	for _, block := range PEMBlocks(data) {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("the signing key %s is not an Ed25519 private key in PEM: restore it from a backup, %s", path, remedy)
}

func createKey(path string) (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, durable.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil)
}

// publish first sets aside any other key that it finds, which earlier dossiers still need.
func publish(stateDir string, key ed25519.PublicKey) error {
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return err
	}
	path, want := filepath.Join(stateDir, PublicKeyFile), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	have, _ := os.ReadFile(path)
	if bytes.Equal(have, want) {
		return nil
	}
	readable := func(f *os.File) error { return f.Chmod(0o644) }
	if len(PEMBlocks(have)) > 0 {
		err = durable.WriteFile(filepath.Join(stateDir, fmt.Sprintf("dossier-%.6x.pub", sha256.Sum256(have))), have, readable)
	}
	if err == nil {
		err = durable.WriteFile(path, want, readable)
	}
	if err != nil {
		return fmt.Errorf("write the public key in state_dir: %w", err)
	}
	return nil
}
