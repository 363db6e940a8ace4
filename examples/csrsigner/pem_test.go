package main

import (
	"bytes"
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	certutil "k8s.io/client-go/util/cert"
)

func block(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func pkcs8(key any) string { return block("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))) }

var (
	ecKey = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	edKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	der   = must(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, edKey.Public(), edKey))
	cert  = block("CERTIFICATE", der)
)

func TestCertificatesAreReadHoweverTheFileWasSaved(t *testing.T) {
	two := cert + cert
	for name, content := range map[string]string{
		"plain":                             two,
		"CRLF":                              strings.ReplaceAll(two, "\n", "\r\n"),
		"CR":                                strings.ReplaceAll(two, "\n", "\r"),
		"two marked files, joined":          "\ufeff" + cert + "\ufeff" + cert,
		"UTF-16":                            must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two)),
		"indented, as in YAML":              "  " + strings.ReplaceAll(two, "\n", " \n  "),
		"joined with no line break":         strings.TrimSpace(cert) + strings.TrimSpace(cert),
		"with text and a key":               "# Soci\xe9t\xe9\n" + cert + block("EC PARAMETERS", []byte{6}) + block("EC PRIVATE KEY", der) + "subject=CN=x\n" + cert + "the end\n",
		"one more, commented out":           cert + "#" + strings.ReplaceAll(cert, "\n", "\n#") + "\n" + cert,
		"one more, with # before its BEGIN": cert + "#" + cert + cert,
		"padded to the limit":               two + strings.Repeat("\n", maxPEMBytes-len(two)),
	} {
		certs, err := readCertificates(file(t, content))
		if got := string(must(certutil.EncodeCertificates(certs...))); err != nil || got != two {
			t.Errorf("%s: got %v and:\n%s", name, err, got)
		}
	}
}

func TestNoPartOfABadFileIsUsedAndItsFaultIsNamed(t *testing.T) {
	const damaged = "ca.pem is damaged or cut short: want whole PEM blocks"
	lines := strings.SplitAfter(cert, "\n")
	faults := map[string]string{
		"":                                       "ca.pem: no PEM block of type CERTIFICATE",
		string(der):                              "ca.pem: no PEM block of type CERTIFICATE",
		block("PRIVATE KEY", der):                "ca.pem: no PEM block of type CERTIFICATE",
		cert + block("PKCS7", der):               `ca.pem: block 2 is of type "PKCS7": want PEM blocks of type CERTIFICATE`,
		block("TRUSTED CERTIFICATE", der) + cert: `block 1 is of type "TRUSTED CERTIFICATE"`,
		cert + lines[0] + lines[1] + strings.Join(lines[3:], ""): "ca.pem: block 2: x509:",
		strings.Replace(cert, "\n", "\n!", 1) + cert:             damaged,
		strings.Join(lines[1:], "") + cert:                       damaged,
		cert + strings.Repeat("\n", maxPEMBytes):                 "ca.pem is larger than the limit of 1 MiB",
	}
	for n := 1; n < len(cert)-1; n++ {
		faults[cert+cert[:n]] = damaged
	}
	for content, want := range faults {
		if got, err := readCertificates(file(t, content)); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q, for:\n%.2000q", err, want, content)
		}
	}
}

func TestEachUsualFormOfKeyIsRead(t *testing.T) {
	rsaKey := weakKey().(*rsa.PrivateKey)
	for name, c := range map[string]struct {
		content string
		want    interface{ Equal(crypto.PrivateKey) bool }
	}{
		"PKCS #1 RSA":                {block("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)), rsaKey},
		"PKCS #8 RSA":                {pkcs8(rsaKey), rsaKey},
		"SEC 1 after its parameters": {block("EC PARAMETERS", []byte{6}) + block("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(ecKey))), ecKey},
		"Ed25519 after a cert":       {cert + pkcs8(edKey), edKey},
	} {
		t.Run(name, func(t *testing.T) {
			if key, err := readKey(file(t, c.content)); err != nil || !c.want.Equal(key) {
				t.Errorf("got a %T and %v", key, err)
			}
		})
	}
}

func TestABadKeyFileIsRefusedWithTheWantedForm(t *testing.T) {
	legacy := &pem.Block{Type: "RSA PRIVATE KEY", Headers: map[string]string{"DEK-Info": "AES-128-CBC,00"}, Bytes: der}
	for name, content := range map[string]string{
		"only a certificate":     cert,
		"two keys":               pkcs8(edKey) + pkcs8(ecKey),
		"encrypted":              block("ENCRYPTED PRIVATE KEY", der),
		"encrypted, the old way": string(pem.EncodeToMemory(legacy)),
		"for SSH":                block("OPENSSH PRIVATE KEY", der),
		"one that cannot sign":   pkcs8(must(ecdh.X25519().GenerateKey(rand.Reader))),
	} {
		if _, err := readKey(file(t, content)); err == nil || !strings.Contains(err.Error(), "want one RSA, ECDSA or Ed25519 key") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzNoCertificateIsLostInSilence puts any text between two certificates. The file must be refused, or give
// both of them.
func FuzzNoCertificateIsLostInSilence(f *testing.F) {
	for _, text := range []string{"", "# a comment", "\ufeff", cert, cert[:40], cert[40:], block("EC PRIVATE KEY", der), "-----BEGIN CERTIFICATE-----\na: b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		certs, err := readCertificates(file(t, cert+text+"\n"+cert))
		if err == nil && (len(certs) < 2 || !bytes.Equal(certs[0].Raw, der) || !bytes.Equal(certs[len(certs)-1].Raw, der)) {
			t.Fatalf("got:\n%s", must(certutil.EncodeCertificates(certs...)))
		}
	})
}
