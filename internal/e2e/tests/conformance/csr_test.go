package conformance

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"math/big"
)

const (
	csrs = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	csr  = `{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: %s},
 spec: {signerName: %s, usages: [client auth], request: %s}, status: {conditions: [%s]}}`
)

var signingKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func encodePEM(kind string, der []byte) string {
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func certificateRequest() string {
	return encodePEM("CERTIFICATE REQUEST", must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, signingKey)))
}

func signingRequest(s *session) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate := encodePEM("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, signingKey.Public(), signingKey)))

	const approved = "{type: Approved, status: 'True'}"
	s.only = []string{"metadata.generation", "metadata.resourceVersion", "spec.signerName", "status"}
	s.post(csrs, csr, "$NS", "example.com/a", certificateRequest(), approved)
	s.patch(csrs+"/$NS", mergePatch, "{spec: {signerName: example.com/b}, status: {conditions: [%s]}}", approved)
	s.patch(csrs+"/$NS/status", mergePatch, "{status: {conditions: [%s]}}", approved)
	s.patch(csrs+"/$NS/approval", mergePatch, "{status: {conditions: [%s], certificate: %s}}", approved, certificate)
	s.patch(csrs+"/$NS/status", mergePatch, "{status: {certificate: %s}}", certificate)
	s.patch(csrs+"/$NS/status", mergePatch, "{status: {certificate: null}}")
	s.patch(csrs+"/$NS/status", mergePatch, "{status: {conditions: [{type: Failed, status: 'True'}]}}")
}
