// Package upstream reads the files that a connection of the policy names. The Settings that Load returns can be
// handed to a process that may not read them.
package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// Settings is a policy.Connection with its files read. It holds secrets: the client key, and any
// password in Proxy.
type Settings struct {
	Proxy   string   `json:"proxy,omitzero"`
	NoProxy []string `json:"no_proxy,omitzero"`
	// CA holds PEM certificates that are trusted beside the system's.
	CA         []byte `json:"ca,omitzero"`
	ClientCert []byte `json:"client_cert,omitzero"`
	ClientKey  []byte `json:"client_key,omitzero"`
}

// Load reads and checks the files that the connection names.
func Load(c policy.Connection) (Settings, error) {
	s := Settings{Proxy: c.Proxy, NoProxy: c.NoProxy}
	for _, file := range []struct {
		key, path string
		into      *[]byte
	}{
		{"ca_file", c.CAFile, &s.CA},
		{"client_cert_file", c.ClientCertFile, &s.ClientCert},
		{"client_key_file", c.ClientKeyFile, &s.ClientKey},
	} {
		if file.path == "" {
			continue
		}
		data, err := os.ReadFile(file.path)
		if err != nil {
			return Settings{}, fmt.Errorf("read the policy's %s: %w", file.key, err)
		}
		if len(data) == 0 {
			return Settings{}, fmt.Errorf("the policy's %s, %s, is empty: put PEM text in it", file.key, file.path)
		}
		*file.into = asPEM(data)
	}
	if _, err := s.TLSConfig(); err != nil {
		return Settings{}, err
	}
	return s, nil
}

// TLSConfig reads none of the system's roots: that is slow, and Transport does it only if a server needs them.
func (s Settings) TLSConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(s.CA) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(s.CA) {
			return nil, errors.New("the policy's ca_file holds no certificate: it takes PEM or DER")
		}
	}
	if len(s.ClientCert) == 0 && len(s.ClientKey) == 0 {
		return config, nil
	}
	pair, err := tls.X509KeyPair(s.ClientCert, s.ClientKey)
	if err != nil {
		return nil, fmt.Errorf("the policy's client_cert_file and client_key_file are not a PEM certificate and its unencrypted key: %w", err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// asPEM accepts the forms in which Windows saves a certificate: DER, and PEM in any of its encodings.
func asPEM(data []byte) []byte {
	if cert, err := x509.ParseCertificate(data); err == nil {
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})
	}
	if decoded, err := text.Decode(data); err == nil {
		return []byte(decoded)
	}
	return data
}
