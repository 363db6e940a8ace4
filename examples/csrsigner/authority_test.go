package main

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"math"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	certv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"
)

var (
	rsaKey  = sync.OnceValue(func() crypto.Signer { return must(rsa.GenerateKey(rand.Reader, 2048)) })
	weakKey = sync.OnceValue(func() crypto.Signer { return must(rsa.GenerateKey(rand.Reader, 1024)) })
)

func issue(o *options, spec certv1.CertificateSigningRequestSpec) ([]byte, error) {
	return must(loadAuthority(o.caCert, o.caKey, time.Now())).issue(spec, time.Now(), o.maxLifetime)
}

func TestEachKindOfCASignsEachKindOfKey(t *testing.T) {
	keys := map[string]crypto.Signer{"RSA": rsaKey(), "ECDSA": must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), "Ed25519": newKey()}
	for caKind, caKey := range keys {
		ca := newCA("ca", caKey, nil)
		for kind, key := range keys {
			t.Run(caKind+" signs "+kind, func(t *testing.T) {
				cert := ca.verify(t, must(issue(ca.options(t), newSpec(key))))
				if !slices.Equal(cert.RawSubjectPublicKeyInfo, must(x509.MarshalPKIXPublicKey(key.Public()))) {
					t.Error("the certificate is for another key")
				}
			})
		}
	}
}

func TestACertificateHasTheNamesAndUsagesAskedForButIsNoCA(t *testing.T) {
	basicConstraints := asn1.ObjectIdentifier{2, 5, 29, 19}
	spec := newSpec(newKey(), func(r *x509.CertificateRequest) {
		r.Subject.Organization = []string{"shop"}
		r.DNSNames = []string{"web.test"}
		r.IPAddresses = []net.IP{net.IPv6loopback}
		r.EmailAddresses = []string{"web@example.com"}
		r.URIs = []*url.URL{must(url.Parse("spiffe://test/web"))}
		r.ExtraExtensions = []pkix.Extension{{Id: basicConstraints, Value: must(asn1.Marshal(struct{ CA bool }{true}))}}
	})
	spec.Usages = append(spec.Usages, certv1.UsageKeyAgreement, certv1.UsageClientAuth)
	ca := newCA("ca", newKey(), nil)
	c := ca.verify(t, must(issue(ca.options(t), spec)))

	got := []any{c.Subject.String(), c.DNSNames, c.IPAddresses, c.EmailAddresses, c.URIs[0].String(), c.KeyUsage, c.ExtKeyUsage, c.IsCA}
	want := []any{
		"CN=web,O=shop", []string{"web.test"}, []net.IP{net.IPv6loopback}, []string{"web@example.com"}, "spiffe://test/web",
		x509.KeyUsageDigitalSignature | x509.KeyUsageKeyAgreement,
		[]x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		false,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestExpiryIsAsAskedButNeverPassesTheLimitOrTheCAs(t *testing.T) {
	for name, c := range map[string]struct {
		seconds  *int32
		ca, want time.Duration
	}{
		"as asked":               {new(int32(600)), day, 10 * time.Minute},
		"a year by default":      {nil, 1000 * day, 365 * day},
		"the default, cut short": {nil, day, day},
		"20 years, cut short":    {new(int32(20 * 365 * 24 * 3600)), 10000 * day, 365 * day},
		"the most, cut short":    {new(int32(math.MaxInt32)), 100 * day, 100 * day},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ca, spec := newCA("ca", newKey(), nil, lasting(c.ca)), newSpec(newKey())
				spec.ExpirationSeconds = c.seconds
				if got := time.Until(ca.verify(t, must(issue(ca.options(t), spec))).NotAfter); got != c.want {
					t.Errorf("valid for %v, want %v", got, c.want)
				}
			})
		})
	}
}

func TestAnIntermediateSendsItsChainAndExpiresWithIt(t *testing.T) {
	root := newCA("root", newKey(), nil, lasting(day))
	middle := newCA("middle", newKey(), root)
	stranger := newCA("stranger", newKey(), nil, lasting(time.Hour))
	o := newCA("issuing", newKey(), middle).options(t, root.Certificate, stranger.Certificate, middle.Certificate)

	chain := must(issue(o, newSpec(newKey())))
	if got := root.verify(t, chain).NotAfter; !got.Equal(root.NotAfter) {
		t.Errorf("expires at %v, want the root's %v", got, root.NotAfter)
	}
	var names []string
	for _, cert := range must(certutil.ParseCertsPEM(chain)) {
		names = append(names, cert.Subject.CommonName)
	}
	if want := []string{"web", "issuing", "middle"}; !slices.Equal(names, want) {
		t.Errorf("the chain is %q, want %q", names, want)
	}
}

func TestARequestThatCanNeverBeSignedIsRefused(t *testing.T) {
	type spec = certv1.CertificateSigningRequestSpec
	o := newCA("ca", newKey(), nil).options(t)
	for name, c := range map[string]struct {
		change func(*spec)
		reason string
	}{
		"not PEM": {func(s *spec) { s.Request = []byte("hello") }, "InvalidRequest"},
		"a bad signature": {func(s *spec) {
			block, _ := pem.Decode(s.Request)
			block.Bytes[len(block.Bytes)-1] ^= 1
			s.Request = pem.EncodeToMemory(block)
		}, "InvalidRequest"},
		"no name":           {func(s *spec) { *s = newSpec(newKey(), func(r *x509.CertificateRequest) { r.Subject = pkix.Name{} }) }, "InvalidRequest"},
		"a short RSA key":   {func(s *spec) { *s = newSpec(weakKey()) }, "WeakKey"},
		"signing others":    {func(s *spec) { s.Usages = append(s.Usages, certv1.UsageCertSign) }, "UnsupportedUsage"},
		"signing CRLs":      {func(s *spec) { s.Usages = append(s.Usages, certv1.UsageCRLSign) }, "UnsupportedUsage"},
		"a usage of no use": {func(s *spec) { s.Usages = append(s.Usages, "telepathy") }, "UnsupportedUsage"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpec(newKey())
			c.change(&s)
			_, err := issue(o, s)
			if refused, ok := errors.AsType[*refusalError](err); !ok || refused.reason != c.reason {
				t.Errorf("got %#v, want a refusal for %s", err, c.reason)
			}
		})
	}
}

func TestTheCurrentCertificatesSignThoughOldOnesComeFirst(t *testing.T) {
	rootKey, key := newKey(), newKey()
	root := newCA("root", rootKey, nil)
	early := func(c *x509.Certificate) { c.NotBefore = time.Now().Add(day) }
	o := newCA("issuing", key, root).options(t,
		newCA("root", rootKey, nil, lasting(-time.Hour)).Certificate,
		newCA("issuing", key, root, lasting(-time.Hour)).Certificate,
		newCA("issuing", key, root, early).Certificate,
		root.Certificate)
	if got := time.Until(root.verify(t, must(issue(o, newSpec(newKey())))).NotAfter); got < 364*day {
		t.Errorf("valid for %v, want a year", got)
	}
}

func TestOfSeveralValidCertificatesTheOneThatLastsLongestSigns(t *testing.T) {
	rootKey, key := newKey(), newKey()
	root, dying := newCA("root", rootKey, nil), newCA("dying", newKey(), nil, lasting(time.Hour))
	for name, earlier := range map[string][]*x509.Certificate{
		"the CA's old certificate":     {newCA("issuing", key, root, lasting(time.Hour)).Certificate},
		"its issuer's old certificate": {newCA("root", rootKey, nil, lasting(time.Hour)).Certificate},
		"one from an expiring issuer":  {newCA("issuing", key, dying, lasting(2000*day)).Certificate, dying.Certificate},
	} {
		o := newCA("issuing", key, root).options(t, append(earlier, root.Certificate)...)
		if got := time.Until(root.verify(t, must(issue(o, newSpec(newKey())))).NotAfter); got < 364*day {
			t.Errorf("after %s, a certificate is valid for %v, want a year", name, got)
		}
	}
}

func TestAnUnusableCAIsAClearErrorAtStart(t *testing.T) {
	with := func(changes ...func(*x509.Certificate)) *options {
		return newCA("ca", newKey(), nil, changes...).options(t)
	}
	good := with()
	for want, o := range map[string]*options{
		"-ca-cert and -ca-key are required":        {signerName, "", good.caKey, day},
		"absent: no such file":                     {signerName, good.caCert, good.caKey + "absent", day},
		"ca.key: no PEM block of type CERTIFICATE": {signerName, good.caKey, good.caCert, day},
		"matches no certificate":                   {signerName, good.caCert, with().caKey, day},
		"-signer-name: Invalid value":              {"example.com/a,b=c", good.caCert, good.caKey, day},
		"-max-lifetime 1s":                         {signerName, good.caCert, good.caKey, time.Second},
		"is not a CA's":                            with(func(c *x509.Certificate) { c.IsCA = false }),
		"does not allow signing":                   with(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCRLSign }),
		"not valid until":                          with(func(c *x509.Certificate) { c.NotBefore = time.Now().Add(day) }),
		"the CA expired at":                        with(lasting(-time.Hour)),
	} {
		if err := o.setup(nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzARequestIsRefusedOrGetsNoMoreThanItMay signs any contents of a request again, so that the fuzzer gets
// past the check of the signature. An error that is no refusal would be retried for ever.
func FuzzARequestIsRefusedOrGetsNoMoreThanItMay(f *testing.F) {
	type signedRequest struct {
		Contents, Algorithm asn1.RawValue
		Signature           asn1.BitString
	}
	var request signedRequest
	for _, change := range []func(*x509.CertificateRequest){
		func(r *x509.CertificateRequest) {
			r.DNSNames, r.EmailAddresses = []string{"web.example.com"}, []string{"a@example.com"}
			r.IPAddresses, r.URIs = []net.IP{net.IPv6loopback}, []*url.URL{{Scheme: "spiffe", Host: "example.com", Path: "/web"}}
		},
		func(r *x509.CertificateRequest) {
			isCA := must(asn1.Marshal(struct{ IsCA bool }{true}))
			r.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 19}, Value: isCA}}
		},
	} {
		seed, _ := pem.Decode(newSpec(edKey, change).Request)
		must(asn1.Unmarshal(seed.Bytes, &request))
		f.Add(request.Contents.FullBytes, string(certv1.UsageServerAuth))
		f.Add(request.Contents.FullBytes, string(certv1.UsageCertSign))
	}
	root := newCA("ca", newKey(), nil)
	ca := &authority{cert: root.Certificate, key: root.key, expiry: root.NotAfter}

	f.Fuzz(func(t *testing.T, contents []byte, usage string) {
		signature := asn1.BitString{Bytes: ed25519.Sign(edKey, contents), BitLength: 8 * ed25519.SignatureSize}
		signed := must(asn1.Marshal(signedRequest{asn1.RawValue{FullBytes: contents}, request.Algorithm, signature}))
		spec := certv1.CertificateSigningRequestSpec{Request: []byte(block("CERTIFICATE REQUEST", signed)), Usages: []certv1.KeyUsage{certv1.KeyUsage(usage)}}
		issued, err := ca.issue(spec, time.Now(), time.Hour)
		if errors.As(err, new(*refusalError)) {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
		certs, err := certutil.ParseCertsPEM(issued)
		if err != nil {
			t.Fatalf("the certificate cannot be read: %v", err)
		}
		if got := certs[0]; got.IsCA || got.KeyUsage&(x509.KeyUsageCertSign|x509.KeyUsageCRLSign) != 0 || time.Until(got.NotAfter) > time.Hour {
			t.Fatalf("the certificate is a CA's, or lasts too long:\n%s", issued)
		}
	})
}
