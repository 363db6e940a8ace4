package main

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"
)

const clockSkew = 5 * time.Minute // how far certificates are backdated

// An authority is a CA that can sign.
type authority struct {
	cert          *x509.Certificate
	key           crypto.Signer
	intermediates []*x509.Certificate // from cert towards the root; empty if cert is a root
	expiry        time.Time           // the earliest expiry in cert's chain
}

// loadAuthority returns the CA in the files that can sign now, and whose chain lasts longest.
func loadAuthority(certFile, keyFile string, now time.Time) (*authority, error) {
	certs, err := readCertificates(certFile)
	if err != nil {
		return nil, fmt.Errorf("-ca-cert: %w", err)
	}
	key, err := readKey(keyFile)
	if err != nil {
		return nil, fmt.Errorf("-ca-key: %w", err)
	}
	// A renewed CA or issuer may share the file with its old certificate, so the current
	// ones are tried first, and of those the one that lasts longest.
	isCurrent := func(cert *x509.Certificate) bool { return !now.Before(cert.NotBefore) && now.Before(cert.NotAfter) }
	current := slices.DeleteFunc(slices.Clone(certs), func(cert *x509.Certificate) bool { return !isCurrent(cert) })
	slices.SortStableFunc(current, func(a, b *x509.Certificate) int { return b.NotAfter.Compare(a.NotAfter) })
	certs = slices.Concat(current, slices.DeleteFunc(certs, isCurrent))

	var best *authority
	err = fmt.Errorf("-ca-key: the key in %s matches no certificate in %s", keyFile, certFile)
	for _, cert := range certs {
		public, ok := cert.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		if !ok || !public.Equal(key.Public()) {
			continue
		}
		ca := &authority{cert: cert, key: key, expiry: cert.NotAfter}
		ca.followChain(certs)
		switch problem := ca.check(now); {
		case problem != nil:
			err = fmt.Errorf("-ca-cert: %s: %w", certFile, problem)
		case best == nil, isCurrent(cert) && ca.expiry.After(best.expiry): // An issuer may expire before its CA.
			best = ca
		}
	}
	if best == nil {
		return nil, err
	}
	return best, nil
}

// followChain finds the CA's issuers among certs, in whatever order they are.
func (ca *authority) followChain(certs []*x509.Certificate) {
	for cert := ca.cert; !slices.Contains(ca.intermediates, cert); {
		if cert.NotAfter.Before(ca.expiry) {
			ca.expiry = cert.NotAfter
		}
		if slices.Equal(cert.RawSubject, cert.RawIssuer) {
			return // A root is left out, since verifiers have it already.
		}
		ca.intermediates = append(ca.intermediates, cert)
		i := slices.IndexFunc(certs, func(issuer *x509.Certificate) bool { return cert.CheckSignatureFrom(issuer) == nil })
		if i < 0 {
			return
		}
		cert = certs[i]
	}
}

// check says why the CA cannot sign at the given time, if it cannot.
func (ca *authority) check(now time.Time) error {
	switch {
	case !ca.cert.IsCA:
		return errors.New("the certificate is not a CA's: it lacks the basic constraint CA:TRUE")
	case ca.cert.KeyUsage != 0 && ca.cert.KeyUsage&x509.KeyUsageCertSign == 0:
		return errors.New("the CA's key usage does not allow signing certificates")
	case now.Add(clockSkew).Before(ca.cert.NotBefore):
		return fmt.Errorf("the CA is not valid until %s", ca.cert.NotBefore.Format(time.RFC3339))
	case !now.Before(ca.expiry):
		return fmt.Errorf("the CA expired at %s", ca.expiry.Format(time.RFC3339))
	}
	return nil
}

// issue returns a certificate that lasts for at most lifetime, and its intermediates, as
// PEM. The error is a *refusalError if the fault is the request's, and no retry can help.
func (ca *authority) issue(spec certv1.CertificateSigningRequestSpec, now time.Time, lifetime time.Duration) ([]byte, error) {
	cert, err := template(spec)
	if err != nil {
		return nil, err
	}
	if spec.ExpirationSeconds != nil {
		lifetime = min(lifetime, time.Duration(*spec.ExpirationSeconds)*time.Second)
	}
	cert.NotBefore = now.Add(-clockSkew)
	cert.NotAfter = now.Add(min(lifetime, ca.expiry.Sub(now)))

	der, err := x509.CreateCertificate(rand.Reader, cert, ca.cert, cert.PublicKey, ca.key)
	if err != nil {
		return nil, fmt.Errorf("sign: %w", err)
	}
	// A certificate's names are parsed more strictly than a request's, and the API server stores only a
	// certificate that parses.
	if cert, err = x509.ParseCertificate(der); err != nil {
		return nil, refuse("InvalidRequest", "spec.request has a name that no certificate may have: %v", err)
	}
	return certutil.EncodeCertificates(append([]*x509.Certificate{cert}, ca.intermediates...)...)
}
