package main

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

const statusResource = "certificatesigningrequests/status"

func (o *options) story(ctx context.Context, d *demo.Demo) error {
	_, edKey, err1 := ed25519.GenerateKey(rand.Reader)
	rsaKey, err2 := rsa.GenerateKey(rand.Reader, minRSABits)
	ecKey, err3 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ca, err4 := o.generateCA(d.Dir)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	if err := d.Start(ctx); err != nil {
		return err
	}
	signerName, _, _ := strings.Cut(o.signerNames, ",")
	d.Say("The signer %s runs on an in-process API server, with a new CA.", signerName)
	u := user{d, d.Kube.CertificatesV1().CertificateSigningRequests(), signerName, ca}

	if err := u.obtain(ctx, "web", rsaKey); err != nil {
		return err
	}
	if err := u.obtain(ctx, "db", ecKey); err != nil {
		return err
	}

	d.Say("The server will fail the next write of a certificate.")
	if _, err := d.Server.Fail(apiserver.Fault{Resource: statusResource, Times: 1}); err != nil {
		return err
	}
	if err := u.obtain(ctx, "cache", edKey); err != nil {
		return err
	}
	failed := "patch " + statusResource + " cache: 500"
	if !slices.Contains(d.TakeWrites(), failed) {
		return errors.New("no write failed")
	}
	d.Say("  its first write failed (%s), and the queue retried it", failed)

	if err := u.askForCA(ctx, "rogue", edKey); err != nil || !d.StaysUp {
		return err
	}
	d.Say("The server will fail every write to the next request.")
	if _, err := d.Server.Fail(apiserver.Fault{Resource: statusResource, Name: "stuck"}); err != nil {
		return err
	}
	return u.submit(ctx, "stuck", edKey, certv1.UsageServerAuth)
}

// generateCA writes a new CA into dir, and points the options at it.
func (o *options) generateCA(dir string) (*x509.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert, err1 := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "demo CA"}, key)
	keyPEM, err2 := keyutil.MarshalPrivateKeyToPEM(key)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})
	o.caCert, o.caKey = filepath.Join(dir, "ca.crt"), filepath.Join(dir, "ca.key")
	return cert, errors.Join(certutil.WriteCert(o.caCert, certPEM), keyutil.WriteKey(o.caKey, keyPEM))
}

// A user asks for certificates, and approves them too.
type user struct {
	*demo.Demo
	requests   certclient.CertificateSigningRequestInterface
	signerName string
	ca         *x509.Certificate
}

func (u user) submit(ctx context.Context, name string, key crypto.Signer, usage certv1.KeyUsage) error {
	requestPEM, err := certutil.MakeCSR(key, &pkix.Name{CommonName: name}, []string{name + ".example.com"}, nil)
	if err != nil {
		return err
	}
	csr, err := u.requests.Create(ctx, &request{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: certv1.CertificateSigningRequestSpec{
			SignerName:        u.signerName,
			Request:           requestPEM,
			Usages:            []certv1.KeyUsage{certv1.UsageDigitalSignature, usage},
			ExpirationSeconds: new(int32(time.Hour.Seconds())),
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	u.Say("%s: requested for %q, and approved", name, usage)
	csr.Status.Conditions = []certv1.CertificateSigningRequestCondition{{Type: certv1.CertificateApproved, Status: corev1.ConditionTrue}}
	_, err = u.requests.UpdateApproval(ctx, name, csr, metav1.UpdateOptions{})
	return err
}

// answer submits a request, and returns it once the signer has dealt with it.
func (u user) answer(ctx context.Context, name string, key crypto.Signer, usage certv1.KeyUsage) (csr *request, err error) {
	if err := u.submit(ctx, name, key, usage); err != nil {
		return nil, err
	}
	err = u.Await(ctx, name+" is answered", func() (err error) {
		if csr, err = u.requests.Get(ctx, name, metav1.GetOptions{}); err == nil && awaitsSigning(csr) {
			return errors.New("it is still waiting")
		}
		return err
	})
	return csr, err
}

func (u user) obtain(ctx context.Context, name string, key crypto.Signer) error {
	csr, err := u.answer(ctx, name, key, certv1.UsageServerAuth)
	if err != nil {
		return err
	}
	certs, err := certutil.ParseCertsPEM(csr.Status.Certificate)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	cert, roots := certs[0], x509.NewCertPool()
	roots.AddCert(u.ca)
	if _, err := cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: name + ".example.com"}); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	u.Say("%s: signed for its %v key, valid for %v; the chain to %q verifies",
		name, cert.PublicKeyAlgorithm, time.Until(cert.NotAfter).Round(time.Minute), cert.Issuer.CommonName)
	return nil
}

func (u user) askForCA(ctx context.Context, name string, key crypto.Signer) error {
	csr, err := u.answer(ctx, name, key, certv1.UsageCertSign)
	if err != nil {
		return err
	}
	if !has(csr, certv1.CertificateFailed) {
		return fmt.Errorf("%s: was not refused", name)
	}
	u.Say("%s: refused: %s", name, csr.Status.Conditions[len(csr.Status.Conditions)-1].Message)
	return nil
}
