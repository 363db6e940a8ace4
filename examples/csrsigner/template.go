package main

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	certv1 "k8s.io/api/certificates/v1"
)

const minRSABits = 2048

// A refusalError says why a request can never be signed.
type refusalError struct{ reason, message string }

func (e *refusalError) Error() string { return e.message }

func refuse(reason, format string, args ...any) error {
	return &refusalError{reason, fmt.Sprintf(format, args...)}
}

// template returns the certificate that spec asks for, without its dates. Of the
// request's extensions it takes only the alternative names, so that no other can
// grant what the approver did not see in the usages.
func template(spec certv1.CertificateSigningRequestSpec) (*x509.Certificate, error) {
	req, err := parseRequest(spec.Request)
	if err != nil {
		return nil, err
	}
	cert := &x509.Certificate{
		PublicKey:             req.PublicKey,
		RawSubject:            req.RawSubject,
		DNSNames:              req.DNSNames,
		IPAddresses:           req.IPAddresses,
		EmailAddresses:        req.EmailAddresses,
		URIs:                  req.URIs,
		BasicConstraintsValid: true, // The certificate then says CA:FALSE.
	}
	for _, usage := range spec.Usages {
		if bit, ok := keyUsages[usage]; ok {
			cert.KeyUsage |= bit
		} else if extended, ok := extendedUsages[usage]; ok {
			cert.ExtKeyUsage = append(cert.ExtKeyUsage, extended)
		} else {
			return nil, refuse("UnsupportedUsage", "this signer does not grant the usage %q", usage)
		}
	}
	return cert, nil
}

func parseRequest(data []byte) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(data)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return nil, refuse("InvalidRequest", "spec.request is not a PEM block of type CERTIFICATE REQUEST")
	}
	req, err := x509.ParseCertificateRequest(block.Bytes)
	if err == nil {
		err = req.CheckSignature()
	}
	if err != nil {
		return nil, refuse("InvalidRequest", "spec.request: %v", err)
	}
	if len(req.Subject.Names)+len(req.DNSNames)+len(req.IPAddresses)+len(req.EmailAddresses)+len(req.URIs) == 0 {
		return nil, refuse("InvalidRequest", "spec.request has neither a subject nor an alternative name")
	}
	if key, ok := req.PublicKey.(*rsa.PublicKey); ok && key.N.BitLen() < minRSABits {
		return nil, refuse("WeakKey", "the RSA key has %d bits, and needs at least %d", key.N.BitLen(), minRSABits)
	}
	return req, nil
}

// keyUsages leaves out "cert sign" and "crl sign", which are a CA's.
var keyUsages = map[certv1.KeyUsage]x509.KeyUsage{
	certv1.UsageSigning:           x509.KeyUsageDigitalSignature,
	certv1.UsageDigitalSignature:  x509.KeyUsageDigitalSignature,
	certv1.UsageContentCommitment: x509.KeyUsageContentCommitment,
	certv1.UsageKeyEncipherment:   x509.KeyUsageKeyEncipherment,
	certv1.UsageKeyAgreement:      x509.KeyUsageKeyAgreement,
	certv1.UsageDataEncipherment:  x509.KeyUsageDataEncipherment,
	certv1.UsageEncipherOnly:      x509.KeyUsageEncipherOnly,
	certv1.UsageDecipherOnly:      x509.KeyUsageDecipherOnly,
}

var extendedUsages = map[certv1.KeyUsage]x509.ExtKeyUsage{
	certv1.UsageAny:             x509.ExtKeyUsageAny,
	certv1.UsageServerAuth:      x509.ExtKeyUsageServerAuth,
	certv1.UsageClientAuth:      x509.ExtKeyUsageClientAuth,
	certv1.UsageCodeSigning:     x509.ExtKeyUsageCodeSigning,
	certv1.UsageEmailProtection: x509.ExtKeyUsageEmailProtection,
	certv1.UsageSMIME:           x509.ExtKeyUsageEmailProtection,
	certv1.UsageIPsecEndSystem:  x509.ExtKeyUsageIPSECEndSystem,
	certv1.UsageIPsecTunnel:     x509.ExtKeyUsageIPSECTunnel,
	certv1.UsageIPsecUser:       x509.ExtKeyUsageIPSECUser,
	certv1.UsageTimestamping:    x509.ExtKeyUsageTimeStamping,
	certv1.UsageOCSPSigning:     x509.ExtKeyUsageOCSPSigning,
	certv1.UsageMicrosoftSGC:    x509.ExtKeyUsageMicrosoftServerGatedCrypto,
	certv1.UsageNetscapeSGC:     x509.ExtKeyUsageNetscapeServerGatedCrypto,
}
