package conformance

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"math/big"
)

func signingRequest(s *session) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	encode := func(kind string, der []byte) string {
		return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	request := encode("CERTIFICATE REQUEST", must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)))
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate := encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))

	const csrs = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	const approved = "{type: Approved, status: 'True'}"
	s.only = []string{"metadata.generation", "metadata.resourceVersion", "spec.signerName", "status"}
	s.post(csrs, `{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: $NS},
 spec: {signerName: example.com/a, usages: [client auth], request: %s}, status: {conditions: [%s]}}`, request, approved)
	s.patch(csrs+"/$NS", mergePatch, "{spec: {signerName: example.com/b}, status: {conditions: [%s]}}", approved)
	s.patch(csrs+"/$NS/status", mergePatch, "{status: {conditions: [%s]}}", approved)
	s.patch(csrs+"/$NS/approval", mergePatch, "{status: {conditions: [%s], certificate: %s}}", approved, certificate)
	s.patch(csrs+"/$NS/status", mergePatch, "{status: {certificate: %s}}", certificate)
	s.patch(csrs+"/$NS/status", mergePatch, "{status: {conditions: [{type: Failed, status: 'True'}]}}")
}
