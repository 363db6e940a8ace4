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

func (o *options) story(ctx context.Context, d *demo.Demo) {
	_, edKey, err1 := ed25519.GenerateKey(rand.Reader)
	rsaKey, err2 := rsa.GenerateKey(rand.Reader, minRSABits)
	ecKey, err3 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	d.Check(errors.Join(err1, err2, err3))
	signerName, _, _ := strings.Cut(o.signerNames, ",")
	u := user{d, d.Kube.CertificatesV1().CertificateSigningRequests(), signerName, o.generateCA(d)}

	d.Start(ctx)
	d.Say("The signer %s runs on an in-process API server, with a new CA.", signerName)
	u.obtain(ctx, "web", rsaKey)
	u.obtain(ctx, "db", ecKey)

	d.Say("The server will fail the next write of a certificate.")
	d.Fail(apiserver.Fault{Resource: statusResource, Times: 1})
	u.obtain(ctx, "cache", edKey)
	failed := "patch " + statusResource + " cache: 500"
	if !slices.Contains(d.TakeWrites(), failed) {
		d.Check(errors.New("no write failed"))
	}
	d.Say("  its first write failed (%s), and the queue retried it", failed)

	rogue := u.answer(ctx, "rogue", edKey, certv1.UsageCertSign)
	if !has(rogue, certv1.CertificateFailed) {
		d.Check(errors.New("rogue was not refused"))
	}
	d.Say("rogue: refused: %s", rogue.Status.Conditions[len(rogue.Status.Conditions)-1].Message)

	if d.StaysUp {
		d.Say("The server will fail every write to the next request.")
		d.Fail(apiserver.Fault{Resource: statusResource, Name: "stuck"})
		u.submit(ctx, "stuck", edKey, certv1.UsageServerAuth)
	}
}

// generateCA writes a new CA into the demo's folder, and points the options at it.
func (o *options) generateCA(d *demo.Demo) *x509.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	d.Check(err)
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "demo CA"}, key)
	d.Check(err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	d.Check(err)
	o.caCert, o.caKey = filepath.Join(d.Dir, "ca.crt"), filepath.Join(d.Dir, "ca.key")
	d.Check(certutil.WriteCert(o.caCert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})))
	d.Check(keyutil.WriteKey(o.caKey, keyPEM))
	return cert
}

// A user asks for certificates, and approves them too.
type user struct {
	*demo.Demo
	requests   certclient.CertificateSigningRequestInterface
	signerName string
	ca         *x509.Certificate
}

func (u user) submit(ctx context.Context, name string, key crypto.Signer, usage certv1.KeyUsage) {
	requestPEM, err := certutil.MakeCSR(key, &pkix.Name{CommonName: name}, []string{name + ".example.com"}, nil)
	u.Check(err)
	csr, err := u.requests.Create(ctx, &request{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: certv1.CertificateSigningRequestSpec{
			SignerName:        u.signerName,
			Request:           requestPEM,
			Usages:            []certv1.KeyUsage{certv1.UsageDigitalSignature, usage},
			ExpirationSeconds: new(int32(time.Hour.Seconds())),
		},
	}, metav1.CreateOptions{})
	u.Check(err)
	u.Say("%s: requested for %q, and approved", name, usage)
	csr.Status.Conditions = []certv1.CertificateSigningRequestCondition{{Type: certv1.CertificateApproved, Status: corev1.ConditionTrue}}
	u.Must(u.requests.UpdateApproval(ctx, name, csr, metav1.UpdateOptions{}))
}

// answer submits a request, and returns it once the signer has dealt with it.
func (u user) answer(ctx context.Context, name string, key crypto.Signer, usage certv1.KeyUsage) (csr *request) {
	u.submit(ctx, name, key, usage)
	u.Await(ctx, name+" is answered", func() (err error) {
		if csr, err = u.requests.Get(ctx, name, metav1.GetOptions{}); err == nil && awaitsSigning(csr) {
			return errors.New("it is still waiting")
		}
		return err
	})
	return csr
}

func (u user) obtain(ctx context.Context, name string, key crypto.Signer) {
	certs, err := certutil.ParseCertsPEM(u.answer(ctx, name, key, certv1.UsageServerAuth).Status.Certificate)
	u.Check(err)
	cert, roots := certs[0], x509.NewCertPool()
	roots.AddCert(u.ca)
	u.Must(cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: name + ".example.com"}))
	u.Say("%s: signed for its %v key, valid for %v; the chain to %q verifies",
		name, cert.PublicKeyAlgorithm, time.Until(cert.NotAfter).Round(time.Minute), cert.Issuer.CommonName)
}
