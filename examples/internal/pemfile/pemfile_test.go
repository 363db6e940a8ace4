package pemfile_test

import (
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

	"github.com/reconq/reconq/examples/internal/pemfile"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func block(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func pkcs8(key any) string { return block("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))) }

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var (
	ecKey = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	edKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	der   = must(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, edKey.Public(), edKey))
	cert  = block("CERTIFICATE", der)
)

func TestCertificatesAreReadHoweverTheFileWasSaved(t *testing.T) {
	two := cert + cert
	for name, content := range map[string]string{
		"plain":                     two,
		"CRLF":                      strings.ReplaceAll(two, "\n", "\r\n"),
		"CR":                        strings.ReplaceAll(two, "\n", "\r"),
		"a byte-order mark":         "\ufeff" + two,
		"two marked files, joined":  "\ufeff" + cert + "\ufeff" + cert,
		"UTF-16LE":                  must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two)),
		"UTF-16BE":                  must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(two)),
		"indented, as in YAML":      "  " + strings.ReplaceAll(two, "\n", " \n  "),
		"joined with no line break": strings.TrimSpace(cert) + strings.TrimSpace(cert),
		"with comments and a key":   "# Soci\xe9t\xe9\n" + cert + pkcs8(ecKey) + "subject=CN=x\n" + cert + "the end\n",
		"padded to the limit":       two + strings.Repeat("\n", pemfile.MaxSize-len(two)),
	} {
		t.Run(name, func(t *testing.T) {
			certs, err := pemfile.Certificates(file(t, content))
			if got := string(pemfile.Encode(certs...)); err != nil || got != two {
				t.Errorf("got %v and:\n%s", err, got)
			}
		})
	}
}

func TestABadCertificateFileIsNamedWithItsFault(t *testing.T) {
	_, headless, _ := strings.Cut(cert, "\n")
	for name, c := range map[string]struct{ content, want string }{
		"empty":                     {"", "ca.pem: no PEM block of type CERTIFICATE"},
		"DER":                       {string(der), "ca.pem: no PEM block"},
		"only a key":                {pkcs8(ecKey), "ca.pem: no PEM block"},
		"only a request":            {block("CERTIFICATE REQUEST", der), "ca.pem: no PEM block"},
		"cut short":                 {cert + cert[:100], "the PEM block is damaged or cut short"},
		"damaged before a good one": {"\n\n" + strings.Replace(cert, "\n", "\n!", 1) + cert, "ca.pem:3: the PEM block is damaged"},
		"a lost first line":         {cert + headless, "an END line has no BEGIN line"},
		"not a certificate":         {"#\n" + block("CERTIFICATE", []byte("junk")), "ca.pem:2: CERTIFICATE block: x509:"},
		"too large":                 {cert + strings.Repeat("\n", pemfile.MaxSize), "ca.pem: larger than the limit of 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := pemfile.Certificates(file(t, c.content)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestPrivateKeyReadsEachUsualForm(t *testing.T) {
	rsaKey := must(rsa.GenerateKey(rand.Reader, 1024))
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
			if key, err := pemfile.PrivateKey(file(t, c.content)); err != nil || !c.want.Equal(key) {
				t.Errorf("got a %T and %v", key, err)
			}
		})
	}
}

func TestABadKeyFileIsNamedWithItsFault(t *testing.T) {
	legacy := &pem.Block{Type: "RSA PRIVATE KEY", Headers: map[string]string{"DEK-Info": "AES-128-CBC,00"}, Bytes: der}
	for name, c := range map[string]struct{ content, want string }{
		"only a certificate":     {cert, "ca.pem: no PEM block of type PRIVATE KEY"},
		"two keys":               {pkcs8(edKey) + pkcs8(ecKey), "ca.pem:4: a second private key"},
		"encrypted":              {block("ENCRYPTED PRIVATE KEY", der), "ca.pem:1: the key is encrypted"},
		"encrypted, the old way": {string(pem.EncodeToMemory(legacy)), "ca.pem:1: the key is encrypted"},
		"for SSH":                {block("OPENSSH PRIVATE KEY", der), "OPENSSH PRIVATE KEY block is not a valid"},
		"one that cannot sign":   {pkcs8(must(ecdh.X25519().GenerateKey(rand.Reader))), "not a valid RSA, ECDSA or Ed25519 key"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := pemfile.PrivateKey(file(t, c.content)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func FuzzCertificatesSurviveARoundTrip(f *testing.F) {
	f.Add(cert)
	f.Add("\ufeff# note\r\n" + pkcs8(edKey) + cert)
	f.Fuzz(func(t *testing.T, content string) {
		certs, err := pemfile.Certificates(file(t, content))
		if err != nil {
			return
		}
		plain := string(pemfile.Encode(certs...))
		again, err := pemfile.Certificates(file(t, plain))
		if err != nil || string(pemfile.Encode(again...)) != plain {
			t.Errorf("read back %d of %d certificates: %v", len(again), len(certs), err)
		}
	})
}
