package dossier

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"triagebox/internal/durable"
	"triagebox/internal/text"
)

// The host's key pair in state_dir, as PEM.
const (
	PrivateKeyFile = "dossier.key"
	PublicKeyFile  = "dossier.pub"
)

// LoadKey returns the host's signing key. It makes the key on first use and keeps PublicKeyFile
// beside it up to date. Processes that race to make the key all get the same one.
func LoadKey(stateDir string) (ed25519.PrivateKey, error) {
	path := filepath.Join(stateDir, PrivateKeyFile)
	key, err := readPrivateKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := createKey(path); err != nil {
			return nil, fmt.Errorf("make the signing key in state_dir: %w", err)
		}
		key, err = readPrivateKey(path)
	}
	if err != nil {
		return nil, err
	}
	if err := publish(filepath.Join(stateDir, PublicKeyFile), publicHalf(key)); err != nil {
		return nil, fmt.Errorf("write the public key in state_dir: %w", err)
	}
	return key, nil
}

// ReadPublicKey reads a copy of a host's PublicKeyFile, however an editor or a mail client saved it.
func ReadPublicKey(path string) (ed25519.PublicKey, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the public key: %w", err)
	}
	const advice = "use a copy of " + PublicKeyFile + " from the state_dir of the host that ran the job"
	block := firstPEM(data)
	if block == nil {
		return nil, fmt.Errorf("%s holds no PEM key: %s", path, advice)
	}
	if block.Type == "PRIVATE KEY" {
		return nil, fmt.Errorf("%s is a private key, which should never leave its host: %s", path, advice)
	}
	parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
	key, ok := parsed.(ed25519.PublicKey)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s is not an Ed25519 public key: %s", path, advice)
	}
	return key, nil
}

func firstPEM(data []byte) *pem.Block {
	decoded, err := text.Decode(data)
	if err != nil {
		return nil
	}
	var trimmed []byte
	for line := range bytes.Lines([]byte(decoded)) {
		trimmed = append(append(trimmed, bytes.TrimSpace(line)...), '\n')
	}
	block, _ := pem.Decode(trimmed)
	return block
}

// KeyID is the key's fingerprint as OpenSSH writes it, which is also what DSSE libraries expect.
func KeyID(key ed25519.PublicKey) string {
	sum := sha256.Sum256(append([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"), key...))
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

func publicHalf(key ed25519.PrivateKey) ed25519.PublicKey {
	return ed25519.PublicKey(key[ed25519.SeedSize:])
}

func readPrivateKey(path string) (ed25519.PrivateKey, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	if info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("other users have access to the signing key: run chmod 600 %s, or delete it to get a new key", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	if block := firstPEM(data); block != nil {
		parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok && err == nil {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is not an Ed25519 private key in PEM: restore it from a backup, or delete it to get a new key", path)
}

func createKey(path string) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// The key of a process that got there first stays.
	err = durable.Create(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func publish(path string, key ed25519.PublicKey) error {
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return err
	}
	want := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	if have, err := os.ReadFile(path); err == nil && bytes.Equal(have, want) {
		return nil
	}
	return durable.WriteFile(path, want, func(f *os.File) error { return f.Chmod(0o644) })
}
