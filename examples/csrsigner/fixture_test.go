package main

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"
)

const (
	signerName = "example.com/reconq" // as in rbac.yaml
	day        = 24 * time.Hour
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey() crypto.Signer {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	return must(key, err)
}

// A testCA is a certificate and its key.
type testCA struct {
	*x509.Certificate
	key crypto.Signer
}

// newCA returns a CA that lasts 1,000 days unless changed. With no parent it is a root.
func newCA(name string, key crypto.Signer, parent *testCA, changes ...func(*x509.Certificate)) *testCA {
	ca := &testCA{key: key, Certificate: &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-day),
		NotAfter:              time.Now().Add(1000 * day),
		IsCA:                  true,
		BasicConstraintsValid: true,
	}}
	for _, change := range changes {
		change(ca.Certificate)
	}
	if parent == nil {
		parent = ca
	}
	ca.Certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, ca.Certificate, parent.Certificate, key.Public(), parent.key))))
	return ca
}

func lasting(d time.Duration) func(*x509.Certificate) {
	return func(c *x509.Certificate) { c.NotAfter = time.Now().Add(d) }
}

// options saves the CA, after any others, and returns options that name its files.
func (ca *testCA) options(t *testing.T, others ...*x509.Certificate) *options {
	t.Helper()
	dir := t.TempDir()
	o := &options{signerName, filepath.Join(dir, "ca.crt"), filepath.Join(dir, "ca.key"), 365 * day}
	ca.save(t, o, others...)
	return o
}

func (ca *testCA) save(t *testing.T, o *options, others ...*x509.Certificate) {
	t.Helper()
	for path, data := range map[string][]byte{
		o.caCert: must(certutil.EncodeCertificates(append(others, ca.Certificate)...)),
		o.caKey:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(ca.key))}),
	} {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// verify returns the first certificate of a chain, which must lead to the CA.
func (ca *testCA) verify(t *testing.T, chainPEM []byte) *x509.Certificate {
	t.Helper()
	chain, err := certutil.ParseCertsPEM(chainPEM)
	if err != nil {
		t.Fatal(err)
	}
	opts := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	opts.Roots.AddCert(ca.Certificate)
	opts.Intermediates.AppendCertsFromPEM(chainPEM)
	if _, err := chain[0].Verify(opts); err != nil {
		t.Fatal(err)
	}
	return chain[0]
}

// newSpec asks for a server certificate for CN=web, unless changed.
func newSpec(key crypto.Signer, changes ...func(*x509.CertificateRequest)) certv1.CertificateSigningRequestSpec {
	req := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "web"}}
	for _, change := range changes {
		change(req)
	}
	return certv1.CertificateSigningRequestSpec{
		SignerName: signerName,
		Request:    must(certutil.MakeCSRFromTemplate(key, req)),
		Usages:     []certv1.KeyUsage{certv1.UsageDigitalSignature, certv1.UsageServerAuth},
	}
}
