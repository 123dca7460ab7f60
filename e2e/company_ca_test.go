package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"testing"
	"time"
)

// companyCA is a private CA, with the runner's client certificate.
type companyCA struct {
	root, client tls.Certificate
}

func newCompanyCA(t *testing.T) *companyCA {
	t.Helper()
	ca := &companyCA{}
	ca.root = ca.issue(t, x509.Certificate{Subject: pkix.Name{CommonName: "CA " + rand.Text()}, IsCA: true, KeyUsage: x509.KeyUsageCertSign})
	ca.client = ca.issue(t, x509.Certificate{Subject: pkix.Name{CommonName: "runner"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return ca
}

// issue signs the certificate with the root, or with itself if there is none yet.
func (ca *companyCA) issue(t *testing.T, template x509.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Now().Add(-time.Hour), time.Now().Add(time.Hour), true
	signer := ca.root
	if signer.Leaf == nil {
		signer = tls.Certificate{Leaf: &template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, signer.Leaf, key.Public(), signer.PrivateKey)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// connection writes the CA's files to the host, and returns the policy's keys for them.
func (ca *companyCA) connection(h *host, encode func(kind string, der []byte) string) table {
	h.t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(ca.client.PrivateKey)
	must(h.t, err)
	dir := "tls/" + rand.Text()
	return table{
		"ca_file":          h.file(dir+"/ca.crt", encode("CERTIFICATE", ca.root.Leaf.Raw)),
		"client_cert_file": h.file(dir+"/client.crt", encode("CERTIFICATE", ca.client.Leaf.Raw)),
		"client_key_file":  h.file(dir+"/client.key", encode("PRIVATE KEY", key)),
	}
}

func savedAsPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// savedOnWindows gives certificates in DER, and keys with a byte order mark and CRLF.
func savedOnWindows(kind string, der []byte) string {
	if kind == "CERTIFICATE" {
		return string(der)
	}
	return "\uFEFF" + strings.ReplaceAll(savedAsPEM(kind, der), "\n", "\r\n")
}
