package verify

import (
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"triagebox/internal/host/signing"
)

const advice = "use a copy of " + signing.PublicKeyFile + " from the state_dir of the host that ran the job"

// readKeys reads each file, and each *.pub in each directory.
func readKeys(paths []string) (keys []ed25519.PublicKey, err error) {
	if len(paths) == 0 {
		return nil, errors.New("name the public key with --key: it is " + signing.PublicKeyFile + " in the state_dir of the host that ran the job")
	}
	for _, path := range paths {
		files, err := keyFiles(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			found, err := readKeyFile(file)
			if err != nil {
				return nil, err
			}
			keys = append(keys, found...)
		}
	}
	return keys, nil
}

func keyFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // reading it gives the error
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fmt.Errorf("read the public keys: %w", err)
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".pub") && !strings.HasPrefix(name, ".") {
			files = append(files, filepath.Join(path, name))
		}
	}
	if files == nil {
		return nil, fmt.Errorf("%s holds no *.pub file: %s", path, advice)
	}
	return files, nil
}

// readKeyFile reads every key in a file, however an editor or a mail client saved it.
func readKeyFile(path string) (keys []ed25519.PublicKey, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the public key: %w", err)
	}
	blocks := signing.PEMBlocks(data)
	if len(blocks) == 0 {
		return nil, fmt.Errorf("%s holds no PEM key: %s", path, advice)
	}
	for _, block := range blocks {
		if block.Type == "PRIVATE KEY" {
			return nil, fmt.Errorf("%s is a private key, which should never leave its host: %s", path, advice)
		}
		parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
		key, ok := parsed.(ed25519.PublicKey)
		if err != nil || !ok {
			return nil, fmt.Errorf("%s is not an Ed25519 public key: %s", path, advice)
		}
		keys = append(keys, key)
	}
	return keys, nil
}
